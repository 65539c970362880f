"""What can be measured of one surgery, as a whole and in each step."""

from typing import NamedTuple

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.graph.events import runs
from catsg.graph.eye import against_eye, limbus_circles
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.timebase import end_times
from catsg.measures.motion import Array, Motion, running_median, track_motion
from catsg.measures.visits import visits

LIMBUS_MM = 11.7
FEWEST_RECORDS = 5
SHORTEST_TRACK_S = 1.0
SERIES_POINTS = 600


class InstrumentUse(msgspec.Struct, frozen=True):
    in_view_s: float
    entries: int
    tracked_s: float | None = None
    """For how long the tip was followed over the eye, which is what the rest refers to."""
    path_mm: float | None = None
    speed_mm_s: float | None = None
    movements: int | None = None


class Period(msgspec.Struct, frozen=True, kw_only=True):
    """A whole surgery, or all of its time in one step. None is not enough data."""

    duration_s: float | None = None
    """Assessed footage only."""
    segments: int | None = None
    """How many separate stretches it has."""
    instruments: dict[str, InstrumentUse] = {}
    path_mm: float | None = None
    """Of all instruments together, as is `movements`."""
    movements: int | None = None
    off_centre_mm: float | None = None
    """Median distance of the eye's centre from the picture's."""
    off_centre_p95_mm: float | None = None
    pupil_mm: float | None = None
    """Median diameter."""
    pupil_p5_mm: float | None = None


class Series(msgspec.Struct, frozen=True):
    """Medians over equal stretches of time, each at its middle."""

    time_s: list[float]
    pupil_mm: list[float | None]
    off_centre_mm: list[float | None]


class Measures(msgspec.Struct, frozen=True, kw_only=True):
    limbus_mm: float
    total_s: float | None = None
    """From the first record to the end of the last."""
    not_assessed_s: float | None = None
    """Without an eye in the picture, or without records."""
    idle_s: float | None = None
    whole: Period
    steps: dict[str, Period] = {}
    """In the order in which they first occur."""
    series: Series | None = None


class _Use(NamedTuple):
    in_view: Array
    enters: Array
    motion: Motion


def _quantile(values: Array, share: float, fewest: int = FEWEST_RECORDS) -> float | None:
    known = np.sort(values[np.isfinite(values)])
    if len(known) < fewest:
        return None
    return round(float(np.interp(share * (len(known) - 1), np.arange(len(known)), known)), 2)


def _steady_limbus(graphs: SceneGraphs) -> Array:
    """The eye moves quickly but the zoom does not, so a radius that leaps is a failed fit."""
    circles = np.where(graphs.assessed[:, None], limbus_circles(graphs), np.nan)
    seen = np.flatnonzero(np.isfinite(circles).all(1))
    if len(seen) and graphs.times is not None:
        times = graphs.times[seen]
        for first, last in zip(*runs(np.zeros(len(seen)), times), strict=True):
            radius = circles[seen[first : last + 1], 2]
            steady = running_median(radius, 9)
            sound = abs(radius - steady) < 0.1 * steady
            circles[seen[first : last + 1], 2] = np.where(sound, steady, np.nan)
    return circles


def _pupil_share(graphs: SceneGraphs, circles: Array) -> Array:
    """The pupil's diameter over the limbus's."""
    pupil = graphs.vocabulary.role("object", graphs.vocabulary.roles.pupil)
    if graphs.pupil is not None:
        share = graphs.pupil[:, 2] / circles[:, 2]
    elif pupil is not None and graphs.size is not None:
        parts = graphs.vocabulary.ids("object", graphs.vocabulary.roles.limbus)
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.sqrt(graphs.size[:, pupil] / graphs.size[:, parts].sum(1))
    else:
        share = np.full(len(graphs), np.nan)
    return np.where(graphs.assessed & (share < 1), share, np.nan)


def _uses(graphs: SceneGraphs, circles: Array) -> dict[str, _Use]:
    uses, by_model = {}, graphs.provenance.get("nodes", "").startswith("model")
    for instrument, spans in visits(graphs).items():
        in_view, enters = np.zeros((2, len(graphs)), bool)
        enters[spans[:, 0]] = True
        for first, last in spans:
            in_view[first : last + 1] = True
        places = np.full(len(graphs), np.nan, complex)
        if graphs.tip is not None and graphs.units == "fraction":
            tip = graphs.tip[:, [instrument]]
            x, y = against_eye(tip, graphs, circles)[:, 0].T
            # At the picture's edge, the true tip lies somewhere beyond.
            seen = in_view & graphs.present[:, instrument] & (abs(tip[:, 0] - 0.5) < 0.49).all(1)
            places[seen] = (x + 1j * y)[seen]
        motion = track_motion(graphs.require_times(), places, by_model)
        uses[graphs.vocabulary.objects[instrument]] = _Use(in_view, enters, motion)
    return uses


def _use_during(use: _Use, during: Array, lasts_s: Array, radius_mm: float) -> InstrumentUse:
    seen = round(float(lasts_s[use.in_view & during].sum()), 2), int(use.enters[during].sum())
    path, tracked_s, movements = (float(part[during].sum()) for part in use.motion)
    if tracked_s < SHORTEST_TRACK_S:
        return InstrumentUse(*seen)
    path_mm = path * radius_mm
    return InstrumentUse(
        *seen, round(tracked_s, 2), round(path_mm, 2), round(path_mm / tracked_s, 2), int(movements)
    )


def _series(times: Array, total_s: float, *measured: Array) -> Series | None:
    if not np.isfinite(measured).any():
        return None
    width_s = max(1.0, np.ceil(total_s / SERIES_POINTS))
    starts = np.arange(times[0], times[-1] + 1e-9, width_s)
    cuts = np.searchsorted(times, starts[1:])
    medians = ([_quantile(part, 0.5, 1) for part in np.split(values, cuts)] for values in measured)
    return Series((starts + width_s / 2).round(2).tolist(), *medians)


def measure(graphs: SceneGraphs, limbus_mm: float = LIMBUS_MM) -> Measures:
    """`limbus_mm` is the white-to-white diameter, from which all millimetres come."""
    if not 5 <= limbus_mm <= 20:
        raise CatsgError(f"a limbus of {limbus_mm} mm is not plausible; give its diameter in mm")
    vocabulary, times, radius_mm = graphs.vocabulary, graphs.times, limbus_mm / 2
    circles = _steady_limbus(graphs)
    middle = np.full((len(graphs), 1, 2), 0.5, np.float32)
    off_centre = np.hypot(*against_eye(middle, graphs, circles)[:, 0].T) * radius_mm
    pupil = _pupil_share(graphs, circles) * limbus_mm

    def eye(during: Array) -> Period:
        return Period(
            off_centre_mm=_quantile(off_centre[during], 0.5),
            off_centre_p95_mm=_quantile(off_centre[during], 0.95),
            pupil_mm=_quantile(pupil[during], 0.5),
            pupil_p5_mm=_quantile(pupil[during], 0.05),
        )

    if times is None or not len(graphs):
        return Measures(limbus_mm=limbus_mm, whole=eye(graphs.assessed))
    ends, uses = end_times(times), _uses(graphs, circles)
    lasts_s = ends - times

    def period(during: Array) -> Period:
        used = {
            name: _use_during(use, during, lasts_s, radius_mm)
            for name, use in uses.items()
            if use.in_view[during].any()
        }
        paths = [use.path_mm for use in used.values() if use.path_mm is not None]
        return msgspec.structs.replace(
            eye(during),
            duration_s=round(float(lasts_s[during].sum()), 2) if during.any() else None,
            segments=int(during[runs(during, times)[0]].sum()),
            instruments=used,
            path_mm=round(sum(paths), 2) if paths else None,
            movements=sum(use.movements or 0 for use in used.values()) if paths else None,
        )

    labels = np.where(graphs.assessed, graphs.steps, UNDETERMINED)
    order = dict.fromkeys(labels[labels != UNDETERMINED].tolist())
    idle = vocabulary.role("step", vocabulary.roles.idle_step)
    total_s = float(ends[-1] - times[0])
    return Measures(
        limbus_mm=limbus_mm,
        total_s=round(total_s, 2),
        not_assessed_s=abs(round(total_s - float(lasts_s[graphs.assessed].sum()), 2)),
        idle_s=round(float(lasts_s[labels == idle].sum()), 2)
        if order and idle is not None
        else None,
        whole=period(graphs.assessed),
        steps={vocabulary.steps[step]: period(labels == step) for step in order},
        series=_series(times, total_s, pupil, off_centre),
    )
