"""What ORacle (Özsoy et al., 2024) reads and writes: its question, its memory and its answers."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from catsg.graph.scene_graphs import SceneGraphs, relation_rows
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary

Triplet = tuple[int, int, int]
"""Subject, predicate and object ids."""
SHORT_MEMORY = 5
DROPPED = 0.5


def triplets_of(graphs: SceneGraphs) -> list[list[Triplet]]:
    """Each record's relations, without repeats."""
    found: list[set[Triplet]] = [set() for _ in range(len(graphs))]
    for record, subject, predicate, target, _ in graphs.relations.tolist():
        found[record].add(_ordered(subject, predicate, target))
    return [sorted(triplets) for triplets in found]


def graphs_of(answers: list[list[Triplet]], like: SceneGraphs) -> SceneGraphs:
    """Records at the frames of `like`, whose entities are those that the triplets name."""
    rows = [(record, *triplet) for record, triplets in enumerate(answers) for triplet in triplets]
    record, subject, predicate, target = np.array(rows, np.intp).reshape(-1, 4).T
    graphs = SceneGraphs.blank(like.vocabulary, like.frames, like.times)
    graphs.present[record, subject] = graphs.present[record, target] = True
    relations = relation_rows(record, subject, predicate, target)
    return graphs.replace(relations=relations, name=like.name)


def _ordered(subject: int, predicate: int, target: int) -> Triplet:
    if predicate == CLOSE_TO and target < subject:
        return target, predicate, subject
    return subject, predicate, target


def _spoken(name: str) -> str:
    """A name without the separators of an answer. `Vocabulary.find` ignores punctuation."""
    return re.sub("[,;<>]", " ", name)


def _item(triplet: Triplet, vocabulary: Vocabulary, holds: bool = True) -> str:
    subject, predicate, target = triplet
    verb = ("" if holds else "not ") + vocabulary.predicates[predicate]
    return ",".join(map(_spoken, (vocabulary.objects[subject], vocabulary.objects[target], verb)))


def question(vocabulary: Vocabulary, memory: str = "") -> str:
    return (
        f"Entities: [{', '.join(map(_spoken, vocabulary.objects))}]. "
        f"Predicates: [{', '.join(map(_spoken, vocabulary.predicates))}]. "
        + (f"Memory: {memory} " if memory else "")
        + "Write the scene graph of this frame as subject,object,predicate items."
    )


def write_answer(triplets: Iterable[Triplet], vocabulary: Vocabulary) -> str:
    return f"<SG> {'; '.join(_item(triplet, vocabulary) for triplet in triplets)} </SG>"


class Answer(NamedTuple):
    triplets: list[Triplet]
    items: int
    dropped: int
    """Items that are malformed, or name something unknown."""
    closed: bool
    """Whether both tags are there."""


def parse_answer(text: str, vocabulary: Vocabulary) -> Answer:
    body, closing, _ = text.partition("<SG>")[2].partition("</SG>")
    items = [item.split(",") for item in body.split(";") if item.strip()]
    triplets = []
    for words in items:
        if len(words) == 3:
            subject, target = (vocabulary.find("object", word) for word in words[:2])
            predicate = vocabulary.find("predicate", words[2])
            if subject is not None and target not in (None, subject) and predicate is not None:
                triplets.append(_ordered(subject, predicate, target))
    return Answer(sorted(set(triplets)), len(items), len(items) - len(triplets), bool(closing))


def repeats_itself(text: str) -> bool:
    """Whether an unfinished answer has an item twice. No label does; greedy decoding then loops."""
    items = [item.strip() for item in text.partition("<SG>")[2].split(";")[:-1]]
    return len(set(items)) < len(items)


class Memory:
    """The log of one surgery's semantic relations as they appear and vanish."""

    def __init__(self, vocabulary: Vocabulary, records: Iterable[list[Triplet]] = ()) -> None:
        self.vocabulary = vocabulary
        self.records = 0
        self._holding: set[Triplet] = set()
        self._events: list[tuple[int, bool, Triplet]] = []
        for triplets in records:
            self.add(triplets)

    def add(self, triplets: list[Triplet]) -> None:
        now = {triplet for triplet in triplets if triplet[1] != CLOSE_TO}
        self._events += sorted((self.records, t in now, t) for t in now ^ self._holding)
        self._holding, self.records = now, self.records + 1

    def before(self, record: int, dropout: Generator | None = None) -> str:
        """What the earlier records left: the last five events, and what held before those.

        `dropout` withholds it from half of the samples, and half of its entries from the rest.
        """
        events = self._events[: bisect_left(self._events, (record,))]
        older = dict.fromkeys(triplet for _, holds, triplet in events[:-SHORT_MEMORY] if holds)
        long = [_item(triplet, self.vocabulary) for triplet in older]
        short = [_item(t, self.vocabulary, holds) for _, holds, t in events[-SHORT_MEMORY:]]
        if dropout:
            if dropout.random() < DROPPED:
                return ""
            long, short = ([e for e in log if dropout.random() >= DROPPED] for log in (long, short))
        return f"Long: {'; '.join(long)}. Short: {'; '.join(short)}."
