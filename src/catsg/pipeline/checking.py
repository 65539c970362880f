"""What is wrong or doubtful in a data set, by file and frame."""

import hashlib
from collections.abc import Iterator

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.formats.dataset import Dataset, Surgery
from catsg.formats.surgery import SPLITS
from catsg.graph.scene_graphs import UNDETERMINED, Relations, SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import CLOSE_TO
from catsg.metrics.scores import Array
from catsg.pipeline.statistics import count

ERRORS = ("unreadable", "in two splits")
"""The kinds of finding that make a data set unusable. The release itself has the others."""
GAP = 1.75
"""Records farther apart than so many usual spacings have one missing between them."""
FLICKER_S = 0.5

_Found = Iterator[tuple[str, str, int, int]]
"""Kind, detail, and first and last record."""


class Finding(msgspec.Struct, frozen=True):
    kind: str
    file: str
    detail: str
    frame: int | None = None
    last_frame: int | None = None


def _spans(kind: str, detail: str, records: Array) -> _Found:
    records = np.unique(records)
    for run in np.split(records, np.flatnonzero(np.diff(records) > 1) + 1) if len(records) else ():
        yield kind, detail, run[0], run[-1]


def _by_triplet(kind: str, rows: Relations, graphs: SceneGraphs) -> _Found:
    objects, predicates = graphs.vocabulary.objects, graphs.vocabulary.predicates
    triplets = np.column_stack([rows["subject"], rows["predicate"], rows["object"]])
    for subject, predicate, target in np.unique(triplets, axis=0):
        records = rows["record"][(triplets == (subject, predicate, target)).all(1)]
        detail = f"{objects[subject]}, {predicates[predicate]}, {objects[target]}"
        yield from _spans(kind, detail, records)


def _relations(graphs: SceneGraphs) -> _Found:
    rows = graphs.relations
    record, subject, target = rows["record"], rows["subject"], rows["object"]
    close = rows["predicate"] == CLOSE_TO
    whole = graphs.present[record, subject] & graphs.present[record, target]
    yield from _by_triplet("missing end", rows[~whole], graphs)
    allowed = np.where(close, subject != target, graphs.vocabulary.pair_allowed[subject, target])
    yield from _by_triplet("pair not allowed", rows[~allowed], graphs)
    ends = np.where(close & (subject > target), [target, subject], [subject, target])
    key = np.ravel_multi_index((record, rows["predicate"], *ends), (len(graphs), 256, 256, 256))
    order = key.argsort(kind="stable")
    yield from _by_triplet("duplicate", rows[order[1:][np.diff(key[order]) == 0]], graphs)


def _brief(values: Array, joined: Array, longest: int) -> Iterator[tuple[int, int]]:
    """Runs of at most `longest` records with one and the same other value on both sides."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    first, after = changes[:-1], changes[1:]
    breaks = np.append(0, (~joined).cumsum())
    unbroken = breaks[after] == breaks[first - 1]
    brief = (after - first <= longest) & (values[first - 1] == values[after]) & unbroken
    return zip(first[brief].tolist(), (after[brief] - 1).tolist(), strict=True)


def _course(graphs: SceneGraphs) -> _Found:
    vocabulary, spacing = graphs.vocabulary, np.diff(graphs.frames)
    usual_s = None if graphs.times is None else float(np.median(np.diff(graphs.times)))
    joined = spacing <= GAP * np.median(spacing)
    # Stills lie at no rate, so they have neither gaps nor flicker.
    if (usual_s or 0) > HOLD_S or joined.mean() < 0.7:
        return
    for record in np.flatnonzero(~joined).tolist():
        yield "gap", f"no record for {spacing[record]} frames", record, record + 1
    longest = max(int(FLICKER_S / usual_s), 1) if usual_s else 1
    for index, name in enumerate(vocabulary.objects):
        for first, last in _brief(graphs.present[:, index], joined, longest):
            change = "appears" if graphs.present[first, index] else "vanishes"
            yield "flicker", f"{name} {change}", first, last
    for first, last in _brief(graphs.steps, joined, longest):
        step = graphs.steps[first]
        name = "no step" if step == UNDETERMINED else f"the step {vocabulary.steps[step]}"
        yield "flicker", f"{name} appears", first, last


def _techniques(graphs: SceneGraphs) -> _Found:
    name = graphs.vocabulary.roles.technique_step
    if name is not None:
        elsewhere = ~np.isin(graphs.steps, (graphs.vocabulary.id("step", name), UNDETERMINED))
        records = np.flatnonzero((graphs.techniques != UNDETERMINED) & elsewhere)
        yield from _spans("technique outside its step", f"a technique outside {name}", records)


def _of_surgery(surgery: Surgery) -> list[Finding]:
    graphs = surgery.graphs()
    if not len(graphs):
        return [Finding("empty", str(surgery.path), "no records")]
    found = [
        *_relations(graphs),
        *_techniques(graphs),
        *(_course(graphs) if len(graphs) > 1 else ()),
    ]
    frames = graphs.frames.tolist()
    return [
        Finding(kind, str(surgery.path), detail, frames[first], frames[last])
        for kind, detail, first, last in sorted(found, key=lambda finding: finding[2])
    ]


def _in_two_splits(surgeries: list[Surgery]) -> Iterator[Finding]:
    """The same surgery, or the same labels under another name."""
    first: dict[str | bytes, Surgery] = {}
    for surgery in surgeries:
        graphs = surgery.graphs()
        arrays = (graphs.frames, graphs.present, graphs.steps, graphs.relations, graphs.pos)
        labels = hashlib.sha256(b"".join(a.tobytes() for a in arrays if a is not None)).digest()
        twins = [first.setdefault(key, surgery) for key in (surgery.identity, labels)]
        for twin in [twin for twin in twins if twin.split != surgery.split][:1]:
            same = "is" if twin.identity == surgery.identity else "has the very labels of"
            detail = f"{surgery.name} ({surgery.split}) {same} {twin.name} ({twin.split})"
            yield Finding("in two splits", str(surgery.path), detail)


def _absent_classes(dataset: Dataset, surgeries: list[Surgery]) -> Iterator[Finding]:
    """Of those that the data set has somewhere."""
    whole = count(surgeries, dataset.vocabulary)
    for split in SPLITS:
        if members := [surgery for surgery in surgeries if surgery.split == split]:
            counts = count(members, dataset.vocabulary)
            for kind in ("objects", "relations", "steps", "techniques"):
                for name, found in getattr(counts, kind).items():
                    if getattr(whole, kind)[name] and not found:
                        yield Finding("absent from a split", dataset.name, f"{split} has no {name}")


def check(dataset: Dataset) -> list[Finding]:
    """A file that cannot be read is a finding, so that one run shows all of them."""
    by_file: dict[object, list[Finding]] = {}
    readable = []
    for surgery in dataset.surgeries:
        try:
            by_file[surgery.path, surgery.name] = _of_surgery(surgery)
            readable.append(surgery)
        except CatsgError as error:
            detail = str(error).removeprefix(f"{surgery.path}: ")
            by_file[surgery.path] = [Finding("unreadable", str(surgery.path), detail)]
    findings = [finding for found in by_file.values() for finding in found]
    if in_splits := [surgery for surgery in readable if surgery.split]:
        findings += [*_in_two_splits(in_splits), *_absent_classes(dataset, readable)]
    return findings
