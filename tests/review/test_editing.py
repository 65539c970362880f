import json

import numpy as np
import pytest

from catsg import CATSG, CatsgError, load
from catsg.formats.dataset import open_dataset
from catsg.formats.edits import read_edits
from catsg.graph.scene_graphs import UNDETERMINED

KNIFE, PHACO, FORCEPS, PUPIL, IRIS, CORNEA = CATSG.ids(
    "object", ["Primary Knife", "Ph. Handpiece", "Bonn Forceps", "Pupil", "Iris", "Cornea"]
)
IDLE, INCISION = CATSG.ids("step", ["Idle", "Incision"])
SQUARE = [[0.75, 0.125], [0.875, 0.125], [0.875, 0.375], [0.75, 0.375]]


def cutting(case, first, last, **other):
    names = {"subject": "Primary Knife", "predicate": "Cutting", "object": "Cornea"}
    return names | case.span(first, last) | other


def records_of(graphs, predicate):
    rows = graphs.semantic
    return rows["record"][rows["predicate"] == CATSG.id("predicate", predicate)].tolist()


def contacts(graphs, record):
    rows = graphs[record].relations
    return rows[rows["predicate"] == 0][["subject", "object"]].tolist()


def test_edits_leave_the_models_output_alone(case):
    before = (case.folder / "graphs.json").read_bytes()
    case.edit("step", span={"step": "Incision", **case.span(5, 9)})
    result = case.result()
    assert (case.folder / "graphs.json").read_bytes() == before
    assert np.flatnonzero(result.graphs.steps == INCISION).tolist() == list(range(5, 30))
    assert np.flatnonzero(result.model_graphs.steps == INCISION).tolist() == list(range(10, 30))
    assert result.graphs.provenance["steps"] == "model trained on real labels"


def test_an_interaction_is_moved_split_and_half_deleted(case):
    case.edit("interactions", remove=[cutting(case, 12, 19)], add=[cutting(case, 14, 25)])
    halves = [cutting(case, 14, 17), cutting(case, 18, 25)]
    state = case.edit("interactions", remove=[cutting(case, 14, 25)], add=halves)
    assert [tuple(found[1:]) for found in state["interactions"]] == [
        (14, 17, True),
        (18, 25, True),
        (40, 44, False),
    ]
    case.edit("interactions", remove=halves[:1])
    assert records_of(case.result().graphs, "Cutting") == list(range(18, 26))


def test_starting_from_nothing_keeps_only_the_masks_and_can_be_undone(case):
    case.edit("clear")
    graphs = case.result().graphs
    assert (graphs.steps == UNDETERMINED).all() and not len(graphs.semantic)
    assert graphs.present[15, KNIFE] and (CORNEA, KNIFE) in contacts(graphs, 15)
    case.edit("undo")
    assert len(case.result().graphs.semantic) == 13
    case.edit("redo")
    assert not len(case.result().graphs.semantic)


def test_renaming_moves_node_outline_contacts_and_interactions(case):
    case.edit("rename", instrument="Primary Knife", to="Bonn Forceps", **case.span(15, 35))
    result = case.result()
    graphs, rows = result.graphs, result.graphs.semantic
    assert np.flatnonzero(graphs.present[:, FORCEPS]).tolist() == list(range(15, 30))
    assert np.flatnonzero(graphs.present[:, KNIFE]).tolist() == list(range(10, 15))
    assert graphs.pos[20, FORCEPS] == pytest.approx([50 / 256, 80 / 144], abs=1e-3)
    assert rows["record"][rows["subject"] == FORCEPS].tolist() == list(range(15, 20))
    assert (CORNEA, FORCEPS) in contacts(graphs, 20) and (CORNEA, KNIFE) in contacts(graphs, 14)
    assert [result.outlines.mask(record)[80, 10] for record in (14, 15)] == [KNIFE, FORCEPS]


def test_renaming_to_an_instrument_in_view_merges_the_two(case):
    case.edit("draw", frame=case.frames[50], object="Bonn Forceps", mode="add", points=SQUARE)
    apart = case.result().graphs.size[50, [FORCEPS, PHACO]].sum()
    case.edit("rename", instrument="Bonn Forceps", to="Ph. Handpiece", **case.span(50, 50))
    graphs = case.result().graphs
    assert not graphs.present[:, FORCEPS].any()
    assert graphs.size[50, PHACO] == pytest.approx(apart)
    assert graphs.box[50, PHACO] == pytest.approx([140 / 256, 0.125, 1, 86 / 144], abs=0.01)


def test_a_mask_renamed_to_nothing_goes_with_its_interactions(case):
    case.edit("rename", instrument="Primary Knife", to=None, **case.span(0, 59))
    result = case.result()
    assert not result.graphs.present[:, KNIFE].any() and KNIFE not in result.outlines.objects
    assert KNIFE not in result.graphs.relations["object"]
    assert records_of(result.graphs, "Cutting") == []


@pytest.mark.parametrize("knife", ["Secondary Knife", "Bonn Forceps"])
def test_a_renamed_mask_is_found_again_whatever_the_next_model_calls_it(case, knife):
    case.edit("rename", instrument="Primary Knife", to="Bonn Forceps", **case.span(10, 29))
    case.analyze(knife=knife)
    present = case.result().graphs.present[10:30]
    assert np.flatnonzero(present.all(0) & CATSG.is_instrument).tolist() == [FORCEPS]


def test_a_redrawn_instrument_leaves_its_old_pixels_to_the_anatomy_around(case):
    case.edit("draw", frame=case.frames[20], object="Primary Knife", mode="replace", points=SQUARE)
    result = case.result()
    mask = result.outlines.mask(20)
    assert [mask[80, 10], mask[80, 92], mask[36, 208]] == [CORNEA, IRIS, KNIFE]
    assert result.graphs.pos[20, KNIFE] == pytest.approx([0.8125, 0.25], abs=0.005)
    assert (IRIS, KNIFE) not in contacts(result.graphs, 20)
    assert (result.outlines.mask(21) == result.model_outlines().mask(21)).all()


def test_an_iris_drawn_as_a_disc_stays_under_the_pupil_and_instruments(case):
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    disc = np.column_stack([128 + 55 * np.cos(angles), 80 + 55 * np.sin(angles)]) / (256, 144)
    case.edit("draw", frame=case.frames[20], object="Iris", mode="replace", points=disc.tolist())
    mask = case.result().outlines.mask(20)
    assert [mask[80, 128], mask[30, 128], mask[80, 85]] == [PUPIL, IRIS, KNIFE]


def test_impossible_edits_are_refused_with_the_reason_and_save_nothing(case):
    cotton = {"frame": 1, "object": "Cotton"}
    refusals = [
        ("interactions", {"add": [cutting(case, 20, 10)]}, "before it starts"),
        ("interactions", {"add": [cutting(case, 1, 2) | {"last": 9999}]}, "9999 is not one"),
        ("interactions", {"add": [cutting(case, 1, 2, object="Primary Knife")]}, "on itself"),
        ("interactions", {"add": [cutting(case, 1, 2, subject="Pupil")]}, "Pupil cannot act on"),
        ("interactions", {"add": [cutting(case, 1, 2, predicate="Close to")]}, "the outlines"),
        ("interactions", {"remove": [cutting(case, 1, 2)]}, "no longer there"),
        ("step", {"span": {"step": "Incison", **case.span(1, 2)}}, "nearest known is 'Incision'"),
        ("technique", {"name": "Flip"}, "unknown technique"),
        ("rename", {"instrument": "Cotton", "to": None, **case.span(0, 9)}, "has no outline"),
        ("rename", {"instrument": "Pupil", "to": "Cotton", **case.span(0, 9)}, "only an instr"),
        ("draw", cotton | {"mode": "add"}, "three points"),
        ("draw", cotton | {"mode": "remove"}, "has no outline"),
        ("draw", cotton | {"mode": "add", "points": [[0, 0]] * 3}, "small"),
        ("approve", {}, "tick what you have checked"),
        ("approve", {"outlines": True}, "have been confirmed"),
        ("approve", {"steps": True, "technique": True}, "must be set"),
        ("send back", {"comment": " "}, "say in a comment"),
        ("undo", {}, "nothing to undo"),
    ]  # fmt: skip
    for action, fields, reason in refusals:
        with pytest.raises(CatsgError, match=reason):
            case.edit(action, **fields)
    assert not (case.folder / "edits.json").exists()


def test_least_certain_moments_come_first_and_leave_once_corrected(case):
    state = case.edit("note", frame=case.frames[0], text="nothing corrected yet")
    assert [(doubt.record, doubt.about) for doubt in state["doubts"]][:1] == [(35, "Step: Idle")]
    state = case.edit("step", span={"step": "Incision", **case.span(30, 39)})
    assert state["doubts"][0] == (0.7, 42, "Inserting: Phacoemulsification Handpiece")


def test_only_what_was_approved_is_a_label(case):
    case.edit("step", span={"step": "Incision", **case.span(5, 9)})
    case.edit("draw", frame=case.frames[3], object="Cotton", mode="add", points=SQUARE)
    case.edit("confirm", frame=case.frames[20])
    assert case.result().confirmed() is None
    with pytest.raises(CatsgError, match="catsg review"):
        open_dataset(case.folder.parent)

    case.edit("approve", predicates=["Cutting"], outlines=True)
    graphs, masks = case.result().confirmed()
    assert (graphs.steps == UNDETERMINED).all() and "steps" not in graphs.provenance
    assert graphs.provenance["relations"] == "human labels"
    assert graphs.semantic["record"].tolist() == list(range(12, 20))
    assert "Inserting" in graphs.undetermined_predicates
    assert list(masks) == [case.frames[20]]
    assert (masks[case.frames[20]] == case.mask(20)).mean() > 0.99
    assert case.result().graphs.provenance["relations"] == "model trained on simulation"


def test_approved_labels_outlast_another_model_and_later_edits_but_not_a_sending_back(case):
    case.edit("technique", name="Stop and Chop")
    case.edit("confirm", frame=case.frames[20])
    case.edit("approve", steps=True, technique=True, outlines=True, predicates=["Cutting"])
    approved = case.result().confirmed()

    case.analyze(knife="Secondary Knife", incision=(0, 3))
    assert (case.result().graphs.steps == approved.graphs.steps).all()
    assert case.edit("clear")["status"] == "changed since approval"
    graphs, masks = case.result().confirmed()
    assert np.flatnonzero(graphs.steps == INCISION).tolist() == list(range(10, 30))
    assert graphs.techniques.tolist() == [UNDETERMINED] * 40 + [1] * 20
    assert graphs.semantic[["record", "subject"]].tolist() == [(n, KNIFE) for n in range(12, 20)]
    assert (masks[case.frames[20]] == approved.masks[case.frames[20]]).all()

    assert case.edit("send back", comment="the incision starts earlier")["status"] == "sent back"
    assert case.result().confirmed() is None


def test_edits_of_another_recording_are_kept_and_never_applied(case, capsys):
    case.edit("note", frame=1, text="about the first video")
    saved = read_edits(case.folder)
    with case.video.open("ab") as video:
        video.write(b"another recording")
    case.analyze()
    assert "for another recording" in capsys.readouterr().err
    assert "about the first" not in (case.folder / "report.html").read_text(encoding="utf-8")
    assert read_edits(case.folder) == saved
    with pytest.raises(CatsgError, match="for another recording"):
        case.result()


@pytest.mark.parametrize(("text", "reason"), [("{", "damaged"), ('{"format_version": 9}', "newer")])
def test_an_unreadable_edits_file_is_named(case, text, reason):
    (case.folder / "edits.json").write_text(text, encoding="utf-8")
    with pytest.raises(CatsgError, match=rf"edits\.json: .*{reason}"):
        case.result()


def test_approved_surgeries_export_as_release_json_with_their_masks(case, cli, tmp_path):
    case.edit("interactions", add=[cutting(case, 0, 1)])
    case.edit("confirm", frame=case.frames[20])
    case.edit("approve", steps=True, outlines=True, predicates=["Cutting"])
    assert cli("review", case.folder.parent, "--export", tmp_path / "data", "--footage").status == 0
    record = json.loads((tmp_path / "data" / "case.json").read_bytes())["1"]
    assert record["semantic_relations"] == [["Primary Knife", "Cutting", "Cornea"]]
    assert "Primary Knife" in record["entities"] and record["step"] == "Idle"
    assert load(tmp_path / "data" / "case.json").provenance["steps"] == "human labels"
    (surgery,) = open_dataset(tmp_path / "data").surgeries
    assert surgery.video and list(surgery.masks) == [case.frames[20]]


def test_evaluating_a_reviewed_folder_scores_the_model_against_the_approval(case, cli):
    case.edit("step", span={"step": "Incision", **case.span(4, 9)})
    case.edit("approve", steps=True)
    results = case.folder.parent
    outcome = cli("evaluate", "steps", "--truth", results, "--pred", results, "--json")
    assert json.loads(outcome.out)["figures"]["accuracy"] == pytest.approx(100 * 54 / 60)
