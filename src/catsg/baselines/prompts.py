"""Scene graphs as text for a language model."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.terminal import say

QUESTION = "Surgical step:"


def describe(graphs: SceneGraphs, record: int, groundings: bool) -> str:
    """One record's entities and relations, in an order that does not depend on the file's."""
    names = [graphs.vocabulary.long_name(name) for name in graphs.vocabulary.objects]
    digits = 2 if graphs.units == "fraction" else 0
    entities = []
    for node in np.flatnonzero(graphs.present[record]):
        text = names[node]
        if groundings and graphs.pos is not None and np.isfinite(graphs.pos[record, node]).all():
            x, y = graphs.pos[record, node]
            text += f" at ({x:.{digits}f}, {y:.{digits}f})"
        if groundings and graphs.size is not None and np.isfinite(graphs.size[record, node]):
            text += f" with size {graphs.size[record, node]:.{2 * digits}f}"
        entities.append(text)
    rows, _ = graphs.relations_of(np.array([record]))
    triplets = sorted(set(graphs.relations[rows][["subject", "predicate", "object"]].tolist()))
    predicates = graphs.vocabulary.predicates
    relations = [f"{names[s]} {predicates[p].lower()} {names[o]}" for s, p, o in triplets]
    listed = "; ".join(entities) or "none"
    return f"Entities: {listed}\n" + (f"Relations: {'; '.join(relations)}\n" if relations else "")


@dataclass
class Prompter:
    """Token ids of the last `window` graphs, oldest first, and the question."""

    encode: Callable[[str], list[int]]
    room: int
    """Tokens that the model's context has beside the longest answer."""
    window: int = 1
    stride_s: float = 3.0
    groundings: bool = False
    shortened: int = 0
    """How many prompts have lost history so far."""

    def __call__(self, graphs: SceneGraphs, record: int) -> tuple[int, ...]:
        frames = self._history(graphs, record)
        frames.append(describe(graphs, record, self.groundings) + QUESTION)
        tokens = self.encode("".join(frames))
        if len(tokens) <= self.room:
            return tuple(tokens)
        first = bisect_left(
            range(len(frames)),
            True,
            key=lambda n: len(self.encode("".join(frames[n:]))) <= self.room,
        )
        if first == len(frames):
            raise CatsgError(
                f"{graphs.name}: frame {graphs.frames[record]} alone takes "
                f"{len(self.encode(frames[-1]))} tokens, and the language model's context has "
                f"room for {self.room} beside the answer"
            )
        if not self.shortened:
            say(
                f"{graphs.name}: the prompt of frame {graphs.frames[record]} has {len(tokens):,} "
                f"tokens, with room for {self.room:,}. Such prompts lose their oldest history"
            )
        self.shortened += 1
        return tuple(self.encode("".join(frames[first:])))

    def _history(self, graphs: SceneGraphs, record: int) -> list[str]:
        if self.window == 1:
            return []
        times = graphs.require_times()
        ago_s = np.arange(self.window - 1, 0, -1) * self.stride_s
        moments = times[record] - ago_s
        earlier = times.searchsorted(moments + 1e-3, "right") - 1
        return [
            f"{seconds:g} s ago. {describe(graphs, past, self.groundings)}"
            for seconds, moment, past in zip(ago_s, moments, earlier, strict=True)
            if past >= 0 and moment - times[past] <= HOLD_S
        ]
