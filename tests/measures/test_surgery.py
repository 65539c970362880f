import numpy as np
import pytest

from benchmarks.measures import SIZE, from_masks, still_instrument, true_path_mm, unsteady
from catsg import CATSG, SceneGraphs
from catsg.measures.surgery import measure
from catsg.simulator.drawing import Microscope
from catsg.simulator.world import World

KNIFE = CATSG.id("object", "Primary Knife")


def filmed(places, rate_hz=5):
    """A knife's tip at `places`, in limbus radii, while the eye moves and the zoom changes."""
    times = np.arange(len(places)) / rate_hz
    graphs = SceneGraphs.blank(CATSG, np.arange(len(places)) + 1, times)
    centre, radius = 0.5 + 0.5j + 0.05 * np.exp(2j * times), 0.3 + 0.05 * np.sin(times / 20)
    tip = np.full((len(places), len(CATSG.objects), 2), np.nan, np.float32)
    tip[:, KNIFE] = (centre + radius * places).view(float).reshape(-1, 2)
    graphs.present[:, KNIFE] = np.isfinite(places)
    limbus = np.column_stack([centre.real, centre.imag, radius]).astype(np.float32)
    return graphs.replace(tip=tip, limbus=limbus, pupil=limbus * [1, 1, 0.5], aspect_ratio=1.0)


def strokes(count):
    """Of one radius and two seconds each."""
    return np.cos(np.pi * np.arange(10 * count + 1) / 10) / 2 + 0j


def test_strokes_give_their_length_speed_and_number():
    knife = measure(filmed(strokes(6)), limbus_mm=12).whole.instruments["Primary Knife"]
    assert (knife.path_mm, knife.speed_mm_s) == pytest.approx((36, 3), rel=0.01)
    assert (knife.movements, knife.entries, knife.in_view_s) == (6, 1, 12.2)


@pytest.mark.parametrize("rate_hz", [3, 3000 / 1001])
def test_three_records_a_second_give_a_path(rate_hz):
    whole = measure(filmed(strokes(6), rate_hz), limbus_mm=12).whole
    assert whole.path_mm == pytest.approx(36, rel=0.02)


def test_tremor_and_leaps_of_a_mask_are_not_path():
    places = np.random.default_rng(0).normal(0, 0.03, 600).view(complex)
    places[20::40] += 0.7
    assert abs(np.diff(places)).sum() * 5.85 > 140
    assert measure(filmed(places)).whole.path_mm < 3


def test_slow_wandering_is_path_in_exact_masks_but_not_in_a_models():
    graphs = filmed(strokes(6) / 8)
    assert measure(graphs).whole.path_mm == pytest.approx(6 * 5.85 / 8, rel=0.02)
    assert (
        measure(graphs.replace(provenance={"nodes": "model trained on real labels"})).whole.path_mm
        == 0
    )


def test_the_way_between_two_visits_is_not_path_and_a_dropout_is_no_entry():
    places = np.concatenate([np.full(30, -0.5 + 0j), np.full(10, np.nan), np.full(30, 0.5)])
    places[10:12] = np.nan
    knife = measure(filmed(places)).whole.instruments["Primary Knife"]
    assert (knife.path_mm, knife.entries, knife.in_view_s) == (0, 2, 12)


def test_pupil_and_centration_are_in_millimetres_of_the_limbus():
    whole = measure(filmed(strokes(1)), limbus_mm=12).whole
    assert (whole.pupil_mm, whole.off_centre_mm) == pytest.approx((6, 6 * 0.05 / 0.3025), abs=0.02)


def test_footage_that_was_not_assessed_is_not_idle():
    graphs = filmed(np.full(50, np.nan + 0j))
    graphs.steps[:], graphs.steps[10:20], graphs.steps[25:30], graphs.assessed[35:] = 0, 3, 3, False
    found = measure(graphs)
    assert (found.total_s, found.idle_s, found.not_assessed_s) == (10, 4, 3)
    assert (found.steps["Incision"].duration_s, found.steps["Incision"].segments) == (3, 2)


def test_measures_without_enough_data_are_absent():
    graphs = filmed(strokes(6))
    assert measure(graphs).idle_s is None
    assert measure(filmed(strokes(6), rate_hz=1)).whole.path_mm is None
    ungrounded = measure(graphs.replace(tip=None, limbus=None, pupil=None))
    assert (ungrounded.whole.path_mm, ungrounded.whole.pupil_mm, ungrounded.series) == (None,) * 3
    untimed = measure(graphs.replace(times=None)).whole
    assert (untimed.duration_s, untimed.pupil_mm) == (None, pytest.approx(5.85, abs=0.01))
    assert measure(graphs[:0]).total_s is None


def test_path_from_true_masks_matches_the_simulator_whatever_the_microscope_does():
    world = World(7, 100)
    times = world.record_times
    plain = measure(from_masks(Microscope(world, times, SIZE), times)).whole.path_mm
    moved = measure(
        from_masks(unsteady(Microscope(world, times, SIZE), times), times)
    ).whole.path_mm
    still = measure(from_masks(still_instrument(world, times[:50]), times[:50])).whole.path_mm
    assert plain == pytest.approx(true_path_mm(world), rel=0.05)
    assert moved == pytest.approx(plain, rel=0.03)
    assert still < 0.5
