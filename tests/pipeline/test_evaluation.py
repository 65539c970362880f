import json

import numpy as np
import pytest

import catsg
from catsg import CATSG, CatsgError, SceneGraphs, Vocabulary
from catsg.formats.edits import Approve, Outline, Polygon, Step, StepSpan
from catsg.formats.masks import write_mask
from catsg.formats.origin import Origin, write_origin
from catsg.formats.outlines import write_outlines
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.graph.outlines import Outlines, draw_rings
from catsg.graph.scene_graphs import relation_rows
from tests.pipeline.analyzed import CORNEA, KNIFE, result, review, surgery


@pytest.fixture
def truth(tmp_path):
    for name in "ab":
        surgery().save(tmp_path / "truth" / f"{name}.json")
    return tmp_path / "truth"


def test_the_command_prints_and_saves_scores_and_plots(cli, truth, tmp_path):
    surgery().save(tmp_path / "pred" / "a.json")
    surgery().replace(steps=np.zeros(40, np.int16)).save(tmp_path / "pred" / "b.json")
    words = "evaluate", "steps", "--truth", truth, "--pred", tmp_path / "pred"
    assert json.loads(cli(*words, "--json").out)["figures"]["accuracy"] == 75
    assert "50.00 to 100.00" in cli(*words, "-o", tmp_path / "out", "--plots").out
    assert (tmp_path / "out" / "per_video.csv").read_text().splitlines()[2].startswith("b,50.0,")
    assert {p.name for p in (tmp_path / "out").glob("*.png")} == {
        "confusion.png",
        "timelines-1.png",
    }


def test_intervals_in_seconds_are_read_at_the_true_frames(truth, tmp_path):
    (tmp_path / "a.csv").write_text("step,start_s,end_s\nIdle,0,3\nIncision,3,6\nIdle,6,8\n")
    assert catsg.evaluate("steps", truth / "a.json", tmp_path / "a.csv")["accuracy"] == 87.5


def test_a_slower_prediction_is_held_and_that_is_stated(truth, tmp_path):
    surgery()[::4].save(tmp_path / "a.json")
    scores = catsg.evaluate("steps", truth / "a.json", tmp_path / "a.json")
    assert (scores["accuracy"], scores.frames) == (90, 40)
    assert "30 true frames are answered" in " ".join(scores.notes)


def test_a_missing_video_is_refused_unless_partial_or_in_another_split(truth, tmp_path):
    surgery().save(tmp_path / "pred" / "a.json")
    with pytest.raises(CatsgError, match="no prediction for b"):
        catsg.evaluate("relations", truth, tmp_path / "pred")
    assert "b" in catsg.evaluate("relations", truth, tmp_path / "pred", partial=True).notes[0]
    (truth / "splits.json").write_text('{"train": ["b"], "test": ["a"]}')
    assert catsg.evaluate("relations", truth, tmp_path / "pred")["macro_f1"] == 100


def test_a_training_video_is_refused_unless_the_user_insists(truth, tmp_path):
    pred = result(tmp_path / "a", surgery(), trained_on={"steps": ("a",)})
    with pytest.raises(CatsgError, match=r"trained on a \(steps\).*--allow-trained"):
        catsg.evaluate("steps", truth / "a.json", pred)
    assert (
        "TRAINED ON" in catsg.evaluate("steps", truth / "a.json", pred, allow_trained=True).notes[0]
    )
    assert catsg.evaluate("relations", truth / "a.json", pred)["micro_f1"] == 100


def test_recognized_steps_carry_their_training_videos_too(truth, tmp_path):
    for name in "ab":
        surgery().save(tmp_path / "pred" / name / "graphs.json")
        write_origin(tmp_path / "pred" / name, Origin({"steps": ("b",)}, online=True))
    with pytest.raises(CatsgError, match="trained on b"):
        catsg.evaluate("steps", truth, tmp_path / "pred")


def test_approved_surgeries_are_the_truth_for_the_models_own_output(tmp_path):
    spans = (StepSpan("Idle", 1, 20), StepSpan("Incision", 21, 30), StepSpan("Idle", 31, 40))
    review(result(tmp_path / "a", surgery()), Step(spans[0]), Approve(steps=spans))
    review(result(tmp_path / "b", surgery()), Step(spans[0]))
    scores = catsg.evaluate("steps", tmp_path, tmp_path)
    assert (scores["accuracy"], list(scores.per_video)) == (75, ["a"])
    with pytest.raises(CatsgError, match="no labelled relations"):
        catsg.evaluate("relations", tmp_path, tmp_path)


def test_predictions_are_read_in_the_truths_vocabulary(tmp_path):
    vocabulary = Vocabulary((), (), (), ("Dissection", "Closing"))
    graphs = SceneGraphs.blank(vocabulary, [1, 2], None)
    graphs.replace(steps=np.int16([0, 1])).save(tmp_path / "truth" / "a.json")
    graphs.replace(steps=np.int16([1, 1])).save(tmp_path / "pred" / "a.json")
    (tmp_path / "pred" / "vocabulary.json").unlink()
    assert catsg.evaluate("steps", tmp_path / "truth", tmp_path / "pred")["accuracy"] == 50


def test_masks_are_matched_by_frame_number_and_counted_by_class(tmp_path):
    for frame, true, said in ((5, [0, 7], [0, 8]), (9, [0, 0], [0, 0])):
        write_mask(np.uint8([true]), tmp_path / "truth" / "masks" / "a" / f"{frame}.png", CATSG)
        write_mask(np.uint8([said]), tmp_path / "pred" / f"frame{frame:04}.png", CATSG)
    scores = catsg.evaluate("masks", tmp_path / "truth", tmp_path / "pred")
    assert (scores["miou"], scores["miou_cadis17"]) == (50, 100)
    assert [row["frames"] for row in scores.per_class.values()] == [2, 1, 0]


def test_cholec80_files_are_scored_as_they_are(real_data):
    folder = real_data / "cholec80-predictions"
    scores = catsg.evaluate("steps", folder / "gt-phase", folder / "phase")
    assert (round(scores["macro_f1"], 4), round(scores["edit"], 4)) == (81.2782, 18.2207)


def test_confirmed_outlines_are_the_truth_for_the_models_own_masks(tmp_path):
    def pupil(bottom):
        return (0, 0), (31, 0), (31, bottom), (0, bottom)

    scene = ground(draw_rings([(0, np.int16(pupil(15)))], (32, 32)), CATSG)
    folder = result(tmp_path / "a", graphs_from_scenes([scene] * 2, CATSG, [1, 2], [0, 0.2], 1))
    write_outlines(folder, Outlines.from_rings([scene.rings] * 2, (32, 32)))
    redrawn = Outline(2, (32, 32), (Polygon("Pupil", pupil(31)),), confirmed=True)
    review(folder, redrawn, Approve(outlines=True))
    scores = catsg.evaluate("masks", tmp_path, tmp_path)
    assert (scores["miou"], scores.frames) == (50, 1)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_all_tables_of_a_prediction_are_read(truth, tmp_path):
    rows = "".join(f"{frame},Primary Knife,Cutting,Cornea\n" for frame in range(16, 21))
    written(tmp_path / "p/steps/a.csv", "step,start,end\nIncision,2,6\n")
    written(tmp_path / "p/interactions/a.csv", f"frame,subject,predicate,object\n{rows}")
    relations = catsg.evaluate("relations", truth / "a.json", tmp_path / "p")
    assert (relations["semantic_micro_f1"], relations.frames) == (100, 40)
    steps = catsg.evaluate("steps", truth / "a.json", tmp_path / "p")
    assert (steps["accuracy"], "intervals is Idle" in " ".join(steps.notes)) == (100, True)


def test_a_timeline_that_stops_early_is_not_filled_with_idle(truth, tmp_path):
    pred = written(tmp_path / "a.csv", "step,start,end\nIdle,0,2\nIncision,2,4\n")
    with pytest.raises(CatsgError, match="lacks 20 of the 40"):
        catsg.evaluate("steps", truth / "a.json", pred)


def test_a_prediction_of_something_else_is_refused(truth, tmp_path):
    pred = written(tmp_path / "a.csv", "step,start,end\nIncision,2,6\n")
    with pytest.raises(CatsgError, match="predicts no relations"):
        catsg.evaluate("relations", truth / "a.json", pred)


def test_frame_numbers_at_another_rate_are_refused(truth, tmp_path):
    surgery().replace(frames=np.arange(40) * 2 + 1).save(tmp_path / "a.json")
    with pytest.raises(CatsgError, match=r"frame 39 at 3\.8 s, and the truth at 7\.6 s"):
        catsg.evaluate("steps", truth / "a.json", tmp_path / "a.json")


def test_close_to_is_not_scored_on_a_truth_that_has_none(truth, tmp_path):
    rows = np.concatenate([surgery().relations, relation_rows(range(5, 30), CORNEA, 0, KNIFE)])
    surgery().replace(relations=rows).save(tmp_path / "a.json")
    scores = catsg.evaluate("relations", truth / "a.json", tmp_path / "a.json")
    assert (scores["macro_f1"], "did not look for Close to" in " ".join(scores.notes)) == (
        100,
        True,
    )


def test_a_training_video_is_known_by_the_predictions_name_too(truth, tmp_path):
    pred = result(tmp_path / "Video01", surgery(), trained_on={"steps": ("train01",)})
    with pytest.raises(CatsgError, match="trained on"):
        catsg.evaluate("steps", truth / "a.json", pred)


def test_pseudo_masks_as_the_truth_are_named_as_such(tmp_path):
    source = "model trained on real labels"
    surgery().replace(provenance={"nodes": source}).save(tmp_path / "truth/a.json")
    for folder in ("truth/masks/a", "pred"):
        write_mask(np.uint8([[0]]), tmp_path / folder / "1.png", CATSG)
    written(tmp_path / "pred/labelmap.txt", "Pupil")
    scores = catsg.evaluate("masks", tmp_path / "truth", tmp_path / "pred")
    assert f"The truth comes from: {source}." in scores.notes


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_numbered_steps_are_not_guessed_from_the_truths_names(tmp_path, name):
    truth = written(tmp_path / "truth/a.txt", "Frame\tPhase\n0\tPreparation\n1\tClipping\n")
    pred = written(tmp_path / name, "frame,step\n0,0\n1,1\n")
    with pytest.raises(CatsgError, match=r"vocabulary\.json"):
        catsg.evaluate("steps", truth, pred)
    own = {"anatomy": [], "instruments": [], "predicates": [], "steps": ["Preparation", "Clipping"]}
    written(tmp_path / "truth/vocabulary.json", json.dumps(own))
    assert catsg.evaluate("steps", truth, pred)["accuracy"] == 100
