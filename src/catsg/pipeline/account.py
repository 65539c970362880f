"""What the terminal says about one result."""

from pathlib import Path

from catsg.formats.summary import Summary
from catsg.video.damage import clock


def describe_result(folder: Path, summary: Summary) -> str:
    video, technique = summary.video, summary.technique
    length = "" if video.duration_s is None else f" over {clock(video.duration_s)}"
    lines = [f"{summary.name}: {summary.records} records{length}", *_steps(summary)]
    if summary.share_without_eye:
        lines.append(
            f"No eye in {summary.share_without_eye:.1%} of the records; "
            "they have no nodes and no step."
        )
    if technique.name:
        source = summary.provenance.get("technique")
        lines.append(f"Technique: {technique.name} ({technique.probability:.0%}; {source})")
    else:
        lines.append(f"Technique: not determined ({technique.reason})")
    lines += [f"Incomplete: {sentence}" for sentence in video.damage]
    return "\n  ".join([*lines, f"Report: {folder / 'report.html'}"])


def _steps(summary: Summary) -> list[str]:
    steps = summary.measures.get("steps")
    if not steps or "steps" not in summary.provenance:
        untimed = summary.video.duration_s is None
        return [
            "Steps: not determined" + " (the stills have no times; give --source-fps)" * untimed
        ]
    width = max(map(len, steps))
    rows = [f"  {name:{width}} {clock(step['duration_s'] or 0):>7}" for name, step in steps.items()]
    return [f"Time in each step ({summary.provenance['steps']}):", *rows]
