import numpy as np
import pytest
import torch

from catsg.baselines import language_model
from catsg.baselines.language_model import LanguageModel, LanguageSettings
from catsg.baselines.language_rows import spread_sample
from catsg.baselines.prompts import Prompter, describe
from catsg.baselines.tiny_language_model import write_tiny_language_model
from catsg.errors import CatsgError
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs, relation_rows
from catsg.graph.vocabulary import Vocabulary

WORDS = Vocabulary(
    anatomy=("Eye",),
    instruments=("Knife", "Hook"),
    predicates=("Cutting",),
    steps=("Idle", "Incision", "Incision Repair"),
)


def surgery(times=range(6)):
    graphs = SceneGraphs.blank(WORDS, np.arange(1, len(times) + 1), times)
    graphs.steps[:] = np.arange(len(times)) % 3
    graphs.present[np.arange(len(times)), graphs.steps] = True
    return graphs


def prompt_text(graphs, record, **settings):
    prompter = Prompter(lambda text: list(text.encode()), **settings)
    return bytes(prompter(graphs, record)).decode()


def test_a_graph_is_told_with_or_without_groundings():
    graphs = surgery().replace(
        pos=np.tile(np.float32([[0.5, 0.25], [np.nan, np.nan], [0, 0]]), (6, 1, 1)),
        size=np.tile(np.float32([0.125, np.nan, 0]), (6, 1)),
        relations=relation_rows([1, 1], 1, 1, 0),
    )
    graphs.present[1, 0] = True
    relations = "Relations: Knife cutting Eye\n"
    assert describe(graphs, 1, False) == "Entities: Eye; Knife\n" + relations
    grounded = "Entities: Eye at (0.50, 0.25) with size 0.1250; Knife\n"
    assert describe(graphs, 1, True) == grounded + relations


def test_history_goes_by_seconds_and_leaves_out_what_was_not_observed():
    text = prompt_text(surgery([0, 3, 9]), 2, room=999, window=30)
    past = "9 s ago. Entities: Eye\n6 s ago. Entities: Knife\n"
    assert text == past + "Entities: Hook\nSurgical step:"


def test_a_long_prompt_loses_its_oldest_history_and_says_so(capsys):
    text = prompt_text(surgery([0, 3, 6]), 2, room=60, window=30)
    assert text == "3 s ago. Entities: Knife\nEntities: Hook\nSurgical step:"
    assert "lose their oldest history" in capsys.readouterr().err


def test_the_current_frame_is_never_cut():
    with pytest.raises(CatsgError, match="frame 3 alone takes 29 tokens"):
        prompt_text(surgery([0, 3, 6]), 2, room=28, window=30)


def test_a_sample_is_spread_over_the_labelled_frames_of_all_surgeries():
    first, second = surgery(), surgery()
    second.steps[:4] = UNDETERMINED
    assert [part.tolist() for part in spread_sample([first, second], 4)] == [[1, 3, 5], [5]]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(write_tiny_language_model(tmp_path_factory.mktemp("tiny"), WORDS, context=32))


@pytest.fixture(scope="module")
def trained(tiny):
    model = LanguageModel(LanguageSettings(tiny, steps=500), WORDS)
    model.fit([surgery()])
    return model


def test_it_learns_steps_even_if_one_name_begins_another(trained):
    assert trained.predict(surgery(), np.arange(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize("cached_tokens", [1, 1000])
def test_ranking_equals_reading_each_whole_text(trained, monkeypatch, cached_tokens):
    monkeypatch.setattr(language_model, "_CACHED_TOKENS", cached_tokens)
    prompt, expected = trained.prompter(surgery(), 1), []
    for answer in trained.answers:
        with torch.no_grad():
            logits = trained.network(torch.tensor([prompt + answer])).logits[0].float()
        chances = logits.log_softmax(1)[len(prompt) - 1 :]
        expected.append(sum(chances[n, token].item() for n, token in enumerate(answer)))
    np.testing.assert_allclose(trained.log_likelihoods(prompt), expected, atol=0.15)


def test_prompt_and_answer_together_keep_to_the_context(tiny):
    model = LanguageModel(LanguageSettings(tiny, window=30), WORDS)
    prompt = model.prompter(surgery(range(90)), 89)
    assert model.prompter.shortened == 1
    assert 16 < len(prompt) + max(map(len, model.answers)) <= 32


def test_another_vocabulary_is_refused(trained):
    with pytest.raises(CatsgError, match="different objects"):
        trained.predict(SceneGraphs.blank(CATSG, [1], [0]), np.arange(1))
