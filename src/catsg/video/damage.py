"""Which stretches of a recording could not be read, as sentences for people."""

_SPANS_NAMED = 5


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


class Spans:
    """Stretches of time, told in order. Those less than a second apart become one."""

    def __init__(self, complaint: str) -> None:
        self.complaint = complaint
        self.spans: list[tuple[float, float]] = []

    def add(self, start_s: float, end_s: float) -> None:
        if self.spans and start_s - self.spans[-1][1] < 1:
            earlier = self.spans.pop()
            start_s, end_s = min(start_s, earlier[0]), max(end_s, earlier[1])
        self.spans.append((start_s, end_s))

    def sentences(self) -> list[str]:
        named = [f"from {clock(a)} to {clock(b)}" for a, b in self.spans[:_SPANS_NAMED]]
        if len(self.spans) > _SPANS_NAMED:
            named.append(f"and in {len(self.spans) - _SPANS_NAMED} more places")
        return [f"{self.complaint} {', '.join(named)}."] if named else []
