import numpy as np
import pytest
import torch

from catsg import CATSG
from catsg.baselines.lora import NOT_ANSWER, Lora, adapter_weights
from catsg.baselines.oracle import Oracle, OracleSettings, _Example, _Examples
from catsg.baselines.oracle_text import question, triplets_of, write_answer
from catsg.baselines.tiny_llava import write_tiny_llava
from catsg.formats.dataset import open_dataset
from catsg.formats.surgery import Surgery
from catsg.graph.scene_graphs import relation_rows
from catsg.simulator.dataset import simulate

HOLDING = [(0, 0, 4), (11, 1, 6)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("oracle")


@pytest.fixture(scope="module")
def surgery(folder):
    """Five frames, in all of which the forceps hold the cornea."""
    simulate(folder / "data", 1, duration_s=1, size=(36, 64))
    filmed = open_dataset(folder / "data").surgeries[0]
    graphs = filmed.graphs()
    rows = np.array([(record, *triplet) for record in range(len(graphs)) for triplet in HOLDING])
    held = graphs.replace(relations=relation_rows(*rows.T))
    return Surgery(name=filmed.name, path=filmed.path, read=lambda: held, video=filmed.video)


@pytest.fixture(scope="module")
def settings(folder):
    write_tiny_llava(folder / "llava", [question(CATSG), " " + write_answer(HOLDING, CATSG)])
    return OracleSettings(str(folder / "llava"), Lora(8, 16, 0), 1e-2, 2, 40, 2, 2)


@pytest.fixture(scope="module")
def trained(settings, surgery, folder):
    oracle = Oracle(settings, CATSG)
    oracle.fit([surgery], [surgery], False, folder / "sv")
    return oracle


def test_a_random_model_learns_to_write_a_graph(trained, surgery):
    (graphs,), counts = trained.predict([surgery], [np.array([1, 3])])
    assert graphs.frames.tolist() == [2, 4]
    assert triplets_of(graphs) == [HOLDING, HOLDING]
    assert (counts["answers"], counts["closed"], counts["dropped"]) == (2, 2, 0)


def test_only_the_answer_and_its_end_are_labelled(trained, surgery):
    jpeg = _Examples([surgery], 1, False, 0).frames[0].jpeg
    answers = ["<SG>  </SG>", "<SG> Pupil,Iris,Close to </SG>"]
    batch = trained.encode([_Example(jpeg, "Which?", answer) for answer in answers])
    labelled = [trained.tokenizer.decode(row[row != NOT_ANSWER]) for row in batch["labels"]]
    assert labelled == [f" {answer}</s>" for answer in answers]


def test_adapters_are_on_the_language_model_only(trained):
    names = list(adapter_weights(trained.network))
    assert len(names) == 2 * 7 * 2
    assert all("language_model" in name for name in names)


def test_a_finished_run_is_taken_up_without_training(
    trained, settings, surgery, folder, monkeypatch
):
    monkeypatch.delattr("catsg.baselines.oracle.fit")
    again = Oracle(settings, CATSG, seed=1)
    again.fit([surgery], [surgery], False, folder / "sv")
    torch.testing.assert_close(adapter_weights(again.network), adapter_weights(trained.network))


def test_the_memory_at_inference_comes_from_the_models_own_answers(trained, surgery, monkeypatch):
    asked = []

    def answer(examples):
        asked.extend(example.question for example in examples)
        return ["<SG> Primary Knife,Cornea,Cutting </SG>"] * len(examples)

    monkeypatch.setattr(trained, "temporal", True)
    monkeypatch.setattr(trained, "_answer", answer)
    trained.predict([surgery], [np.array([0, 1])])
    assert "Cutting." not in asked[0]
    assert "Short: Primary Knife,Cornea,Cutting." in asked[1]
    assert "Cornea,Holding" not in asked[1]
