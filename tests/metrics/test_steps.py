from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsg import CATSG, CatsgError, SceneGraphs
from catsg.metrics.steps import edit_score, score_steps, segment_counts

seeded = settings(derandomize=True, deadline=None, max_examples=60)
labellings = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30)


def surgery(steps):
    blank = SceneGraphs.blank(CATSG, np.arange(len(steps)) + 1, None)
    return blank.replace(steps=np.array(steps, np.int16))


def segments(steps):
    return [(step, {n for n, _ in run}) for step, run in groupby(enumerate(steps), lambda p: p[1])]


def test_cholec80_predictions_give_the_reference_values(real_data):
    def read(folder):
        paths = sorted((real_data / "cholec80-predictions" / folder).iterdir())
        return [surgery(np.loadtxt(path, int)[:, 1]) for path in paths]

    scores = score_steps(read("gt-phase"), read("phase"))
    reference = {
        "accuracy": 86.0588,
        "macro_f1": 81.2782,
        "video_accuracy": 86.9414,
        "video_accuracy_std": 9.4375,
        "video_f1": 82.1172,
        "edit": 18.2207,
        "segmental_f1_10": 21.2204,
        "segmental_f1_25": 20.0544,
        "segmental_f1_50": 14.9242,
    }
    assert {name: round(scores[name], 4) for name in reference} == reference
    # The normal approximation: 1.96 * 9.4375 / sqrt(40) to either side.
    assert scores.intervals["video_accuracy"] == pytest.approx((84.02, 89.87), abs=0.4)


@seeded
@given(st.lists(labellings, min_size=1, max_size=3))
def test_frame_scores_equal_counting_with_sets(videos):
    scores = score_steps(*([surgery([p[side] for p in v]) for v in videos] for side in (0, 1)))
    frames = [pair for video in videos for pair in video]
    sets = [
        [{n for n, pair in enumerate(frames) if pair[side] == step} for side in (0, 1)]
        for step in {step for pair in frames for step in pair}
    ]
    assert scores["accuracy"] == pytest.approx(100 * np.mean([a == b for a, b in frames]))
    f1 = np.mean([2 * len(a & b) / (len(a) + len(b)) for a, b in sets])
    assert scores["macro_f1"] == pytest.approx(100 * f1)
    assert scores["jaccard"] == pytest.approx(
        100 * np.mean([len(a & b) / len(a | b) for a, b in sets])
    )


@seeded
@given(labellings)
def test_edit_score_equals_the_textbook_table(frames):
    true, said = np.array(frames).T
    a, b = ([step for step, _ in segments(steps)] for steps in (true, said))
    table = np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1))
    for i, j in np.ndindex(len(a), len(b)):
        replaced = table[i, j] + (a[i] != b[j])
        table[i + 1, j + 1] = min(table[i, j + 1] + 1, table[i + 1, j] + 1, replaced)
    assert edit_score(true, said) == pytest.approx(1 - table[-1, -1] / max(len(a), len(b)))


@seeded
@given(labellings)
def test_segments_match_as_in_a_greedy_loop(frames):
    true, said = np.array(frames).T
    for least, counts in zip((0.1, 0.25, 0.5), segment_counts(true, said).T, strict=True):
        claimed = set()
        for step, ours in segments(said):
            ious = [(s == step) * len(ours & run) / len(ours | run) for s, run in segments(true)]
            if max(ious) >= least:
                claimed.add(np.argmax(ious))
        assert counts.tolist() == [len(claimed), len(segments(true)), len(segments(said))]


def test_cataracts_score_forgives_idle_only_for_the_steps_beside_it():
    truth = surgery([3, 3, 0, 0, 4, 4, 0, 5])
    assert score_steps([truth], [surgery([3, 3, 3, 4, 4, 4, 5, 5])])["cataracts_2020"] == 100
    # Step 3 gains one false frame: F1 of 4/5, 1 and 1.
    scores = score_steps([truth], [surgery([3, 3, 0, 0, 4, 4, 3, 5])])
    assert scores["cataracts_2020"] == pytest.approx(100 * 2.8 / 3)


def test_unlabelled_truth_is_left_out_and_no_answer_is_wrong():
    scores = score_steps([surgery([1, 1, -1, -1])], [surgery([1, -1, 2, 2])])
    assert (scores["accuracy"], scores.frames, list(scores.per_class)) == (50, 2, ["Toric Marking"])


def test_other_frame_numbers_are_refused():
    with pytest.raises(CatsgError, match="different frame numbers"):
        score_steps([surgery([1, 1])], [surgery([1])])
