"""One surgery against another, or against many: figures only, and never a grade."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.pipeline.library import (
    Entry,
    attach_cases,
    by_surgeon,
    open_library,
    require_one_vocabulary,
)

MEASURES = ("duration_s", "path_mm", "movements", "off_centre_mm", "pupil_mm")
FEWEST_OTHERS = 5
"""For a percentile."""
QUANTILES = (5, 25, 50, 75, 95)


class Compared(msgspec.Struct, frozen=True):
    value: float | None
    others: int
    """How many of the other surgeries have this measure."""
    median: float | None
    """Of the others; with only one other surgery, its value."""
    quantiles: list[float] | None = None
    percentile: float | None = None
    """The share of the others that lie lower, with ties counting half."""


class StepComparison(msgspec.Struct, frozen=True):
    step: str | None
    """None is the whole surgery."""
    own: bool
    """False if someone else did it, or part of it."""
    measures: dict[str, Compared]


class TrendCase(msgspec.Struct, frozen=True):
    name: str
    date: date | None
    is_subject: bool
    whole: dict[str, float]
    steps: dict[str, dict[str, float]]
    """Only what the surgeon did themselves, as is `whole`."""


class Comparison(msgspec.Struct, frozen=True):
    surgery: str
    others: list[str]
    rows: list[StepComparison]
    trend: list[TrendCase]
    trend_of: str | None
    """The surgeon, if the trend is of one."""
    notes: list[str]


def _values(entry: Entry, step: str | None, own_only: bool = False) -> dict[str, float]:
    period = entry.measures.whole if step is None else entry.measures.steps.get(step)
    if period is None or (own_only and not entry.case.did(step)):
        return {}
    return {name: value for name in MEASURES if (value := getattr(period, name)) is not None}


def _compared(value: float | None, others: list[float], own: bool) -> Compared:
    if len(others) < FEWEST_OTHERS:
        return Compared(value, len(others), round(float(np.median(others)), 2) if others else None)
    quantiles, percentile = np.percentile(others, QUANTILES).round(2).tolist(), None
    if value is not None and own:
        percentile = round(50 * (1 + float(np.sign(value - np.array(others)).mean())), 1)
    return Compared(value, len(others), quantiles[2], quantiles, percentile)


def _step_order(entries: Sequence[Entry]) -> list[str]:
    """By each step's usual place among a surgery's steps; Idle, which is everywhere, last."""
    places: dict[str, list[float]] = {}
    for entry in entries:
        for place, step in enumerate(entry.measures.steps):
            places.setdefault(step, []).append(place / len(entry.measures.steps))
    idle = entries[0].vocabulary.roles.idle_step
    return sorted(places, key=lambda step: (step == idle, np.median(places[step])))


def _trend(subject: Entry, others: Sequence[Entry], steps: Sequence[str]) -> list[TrendCase]:
    surgeon = subject.case.surgeon
    cases = [subject, *(e for e in others if surgeon is None or e.case.is_by(surgeon))]
    if subject.case.date is not None:
        cases = [entry for entry in cases if entry.case.date is not None]
    dated = all(entry.case.date for entry in cases)
    # Padding the numbers puts case9 before case10.
    cases.sort(
        key=lambda e: (dated and e.case.date, re.sub(r"\d+", lambda n: n[0].zfill(12), e.name))
    )
    return [
        TrendCase(
            entry.name,
            entry.case.date if dated else None,
            entry is subject,
            _values(entry, None, surgeon is not None),
            {s: found for s in steps if (found := _values(entry, s, surgeon is not None))},
        )
        for entry in cases
    ]


def _notes(subject: Entry, others: Sequence[Entry]) -> list[str]:
    notes, everyone = [], [subject, *others]
    if 1 < len(others) < FEWEST_OTHERS:
        notes.append(f"Percentiles need {FEWEST_OTHERS} other surgeries; there are {len(others)}.")
    if len(sources := {e.provenance["steps"] for e in everyone if "steps" in e.provenance}) > 1:
        notes.append(f"The steps come from different sources: {'; '.join(sorted(sources))}.")
    if len(models := {entry.model for entry in everyone if entry.model}) > 1:
        notes.append(
            f"These surgeries were analyzed by {len(models)} different models, whose paths and "
            "movements are not comparable. Analyze them again with one."
        )
    gappy = [
        e.name
        for e in everyone
        if (e.measures.not_assessed_s or 0) > 0.05 * (e.measures.total_s or 0)
    ]
    if gappy:
        notes.append(
            f"More than 5 % of the footage could not be assessed, and is not counted, in: "
            f"{', '.join(gappy[:6])}{' and others' * (len(gappy) > 6)}."
        )
    return notes


def open_pair(
    surgery: Path, against: Path, cases: Path | None = None, source_fps: float | None = None
) -> tuple[Entry, list[Entry]]:
    """The surgery, and the others, among which it does not count itself."""
    subject, *more = open_library([surgery], source_fps)
    if more:
        raise CatsgError(f"{surgery}: it holds {len(more) + 1} surgeries; give one of them first")
    others = [
        entry
        for entry in open_library([against], source_fps)
        if (entry.path.resolve(), entry.name) != (subject.path.resolve(), subject.name)
        and not (
            entry.path != against and entry.fingerprint and entry.fingerprint == subject.fingerprint
        )
    ]
    if not others:
        raise CatsgError(f"{against}: it holds no other surgery than {subject.name}")
    require_one_vocabulary([subject, *others])
    attach_cases([subject, *others], [surgery, against], cases)
    if subject.measures.total_s is None:
        raise CatsgError(f"{surgery}: its records have no times; give --source-fps")
    return subject, others


def compare(subject: Entry, others: Sequence[Entry], surgeon: str | None = None) -> Comparison:
    """With `surgeon`, the reference is only what that surgeon did themselves."""
    reference = others if surgeon is None else by_surgeon(others, surgeon)
    steps, rows = _step_order([subject, *reference]), []
    for step in (None, *steps):
        ours, own = _values(subject, step), subject.case.did(step)
        theirs = [_values(entry, step, surgeon is not None) for entry in reference]
        measures = {
            name: _compared(ours.get(name), [v[name] for v in theirs if name in v], own)
            for name in MEASURES
        }
        rows.append(StepComparison(step, own, measures))
    return Comparison(
        surgery=subject.name,
        others=[entry.name for entry in reference],
        rows=rows,
        trend=_trend(subject, others, steps) if len(others) > 1 else [],
        trend_of=subject.case.surgeon,
        notes=_notes(subject, reference),
    )
