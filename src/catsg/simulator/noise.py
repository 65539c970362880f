"""Simulated graphs as a real segmenter would give them, of a surgeon with a less even pace.

Every kind of fault has its own strength in each stretch of a surgery, from none to severe.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsg.graph.events import runs
from catsg.graph.eye import against_eye
from catsg.graph.scene_graphs import RATE_HZ, SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO
from catsg.simulator.geometry import ASPECT_RATIO
from catsg.simulator.moves import MOTIONS

STRETCH = 40
"""The usual number of records for which a fault stays as it is."""
RENAMED = 0.3
_WIDE = np.array([1 / ASPECT_RATIO, 1], np.float32)


class _Faults:
    def __init__(self, random: np.random.Generator, records: int) -> None:
        self.random, self.records = random, records

    def stretches(self, length: float = STRETCH) -> NDArray[np.intp]:
        return (self.random.random(self.records) < 1 / length).cumsum()

    def lasting(self, *shape: int) -> NDArray[Any]:
        """(records, *shape) normal values that change from stretch to stretch."""
        stretch = self.stretches()
        return self.random.standard_normal((stretch[-1] + 1, *shape), np.float32)[stretch]

    def during(self, share: float, length: float = STRETCH) -> NDArray[np.bool_]:
        stretch = self.stretches(length)
        return (self.random.random(stretch[-1] + 1) < share)[stretch]

    def jitter(self, usual: float, *shape: int) -> NDArray[Any]:
        """(records, *shape), heavy in the tails, and nothing at all in some stretches."""
        level = usual * np.exp(0.8 * self.lasting()) * self.during(0.9)
        return self.random.standard_t(3, (self.records, *shape)) * level.reshape(
            -1, *[1] * len(shape)
        )


def _at_uneven_pace(graphs: SceneGraphs, random: np.random.Generator) -> SceneGraphs:
    """Slower, faster, and at times frozen. What is frozen in mid-move loses its relations."""
    faults = _Faults(random, len(graphs))
    pace = np.exp(0.4 * faults.lasting().clip(-1.8, 1.8)) * ~faults.during(0.12, 20)
    place = pace.cumsum()
    place = place[place <= len(graphs) - 1] if len(graphs) > 2 else np.zeros(1)
    before, after = np.floor(place).astype(int), np.ceil(place).astype(int)
    paced = graphs[after].replace(
        frames=np.arange(len(place)) + 1, times=np.arange(len(place)) / RATE_HZ
    )
    for name in ("tip", "pos", "limbus", "pupil"):
        values = getattr(paced, name)
        back = np.nan_to_num(getattr(graphs, name)[before] - values)
        values += back * (after - place).reshape(-1, *[1] * (values.ndim - 1))
    assert graphs.tip is not None
    on_eye = against_eye(graphs.tip, graphs)
    moving = np.linalg.norm(on_eye[after] - on_eye[after - 1], axis=2) > 0.003
    rows = paced.semantic
    frozen = (pace[rows["record"]] == 0) & moving[rows["record"], rows["subject"]]
    return paced.with_semantic(rows[~frozen])


def _shake(graphs: SceneGraphs, faults: _Faults) -> None:
    tip, pos, size, limbus, pupil = graphs.tip, graphs.pos, graphs.size, graphs.limbus, graphs.pupil
    assert not (tip is None or pos is None or size is None or limbus is None or pupil is None)
    objects, is_instrument = tip.shape[1], graphs.vocabulary.is_instrument[:, None]
    radius = limbus[:, None, 2:] * _WIDE
    shaft = (tip - pos) / _WIDE
    length = np.linalg.norm(shaft, axis=2, keepdims=True) + 1e-6
    # A piece of a thin or clear instrument comes and goes in its mask, and takes the tip with it.
    leap = 0 * shaft
    for spell in (1, 3):
        lost = faults.during(0.15) & faults.during(0.4, spell)
        way = 0.4 * faults.lasting(objects, 2) - shaft / length
        leap += way * 0.15 * np.exp(faults.lasting(objects, 1)) * lost[:, None, None]
    elsewhere = 0.15 * faults.lasting(objects, 2)
    along = shaft / length * faults.jitter(0.008, objects, 1)
    tip += radius * (along + leap + faults.jitter(0.003, objects, 2) + elsewhere)
    pos += radius * np.nan_to_num(leap) / 3
    bend = np.where(is_instrument, 0.15 * np.nan_to_num(length) * _WIDE, 0.3 * radius)
    pos += bend * faults.lasting(objects, 2) + radius * (
        faults.jitter(0.01, objects, 2) + elsewhere
    )
    size *= np.exp(0.6 * faults.lasting(objects) + faults.jitter(0.03, objects).clip(-1, 1))
    for circle in (limbus, pupil):
        unit = np.append(_WIDE, 1) * circle[:, 2:]
        circle += unit * (faults.jitter(0.003, 3).clip(-0.3, 0.3) + 0.04 * faults.lasting(3))
        circle[faults.during(0.03) | faults.during(0.01, 2)] = np.nan
    pupil[:, 2] *= np.exp(-0.2 * abs(faults.lasting()))


def _rename(graphs: SceneGraphs, records: slice, old: int, new: int) -> None:
    for values in (graphs.present, graphs.pos, graphs.size, graphs.box, graphs.tip):
        assert values is not None
        values[records, [old, new]] = values[records, [new, old]]
    first, last = np.searchsorted(graphs.relations["record"], [records.start, records.stop])
    for end in ("subject", "object"):
        names = graphs.relations[end][first:last]
        names[names == old] = new


def _confuse_names(graphs: SceneGraphs, random: np.random.Generator) -> None:
    """Some visits get another instrument's name, throughout or for a moment."""
    instruments = np.flatnonzero(graphs.vocabulary.is_instrument)
    for instrument, shown in zip(instruments, graphs.present[:, instruments].T, strict=True):
        for first, last in zip(*runs(shown, graphs.require_times()), strict=True):
            moment = random.integers(first, last + 1)
            for records in (slice(first, last + 1), slice(moment, moment + random.integers(1, 6))):
                other = random.choice(instruments)
                free = not graphs.present[records, other].any()
                if shown[first] and free and random.random() < RENAMED:
                    _rename(graphs, records, int(instrument), other)


def _usual_deeds(graphs: SceneGraphs) -> NDArray[np.bool_]:
    """(objects, predicates) What stays true under a wrong name: anything moves, few things cut."""
    vocabulary, rows = graphs.vocabulary, graphs.relations
    usual = np.zeros((len(vocabulary.objects), len(vocabulary.predicates)), bool)
    usual[:, [CLOSE_TO, *vocabulary.ids("predicate", MOTIONS)]] = True
    usual[rows["subject"], rows["predicate"]] = True
    return usual


def _invent(graphs: SceneGraphs, random: np.random.Generator) -> None:
    """Glints and folds that are taken for a piece of an instrument."""
    assert not (graphs.tip is None or graphs.pos is None or graphs.size is None)
    for first in np.flatnonzero(random.random(len(graphs)) < 0.01).tolist():
        records = np.arange(first, min(len(graphs), first + random.geometric(0.2)))
        name = random.choice(np.flatnonzero(graphs.vocabulary.is_instrument))
        if not graphs.present[records, name].any():
            place = random.normal(0.5, 0.2, 2) + random.normal(0, 0.004, (len(records), 2))
            graphs.present[records, name], graphs.size[records, name] = True, 0.002
            graphs.pos[records, name] = place
            graphs.tip[records, name] = place + random.normal(0, 0.02, 2)


def as_segmented(graphs: SceneGraphs, random: np.random.Generator) -> SceneGraphs:
    """A faulty copy of simulated graphs, with the true relations of what it still shows."""
    graphs = _at_uneven_pace(graphs, random)
    faults, vocabulary = _Faults(random, len(graphs)), graphs.vocabulary
    usual = _usual_deeds(graphs)
    _confuse_names(graphs, random)
    _invent(graphs, random)
    _shake(graphs, faults)
    missed = random.random(graphs.present.shape) < 0.15 * faults.during(0.15)[:, None]
    graphs.present[missed & vocabulary.is_instrument] = False
    rows = graphs.relations
    shown = graphs.present[rows["record"], rows["subject"]]
    shown &= graphs.present[rows["record"], rows["object"]]
    shown &= usual[rows["subject"], rows["predicate"]]
    apart = faults.lasting(*vocabulary.pair_allowed.shape) > 1.2
    untouched = apart[rows["record"], rows["subject"], rows["object"]] & (
        rows["predicate"] == CLOSE_TO
    )
    dropped = faults.during(0.08) & (random.random(len(graphs)) < 0.45)
    # After a cut, an instrument can be anywhere and doing anything.
    dropped |= faults.during(0.12, 9)
    return graphs.replace(relations=rows[shown & ~untouched])[~dropped]
