from types import SimpleNamespace

import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from transformers import LlamaConfig, LlamaForCausalLM

from catsg.baselines.lora import NOT_ANSWER, ModelUnavailable, answer_loss, pretrained


@pytest.mark.parametrize(
    ("cause", "advice"),
    [(GatedRepoError.__new__(GatedRepoError), "hf auth login"), (None, "hf download some/model")],
)
def test_a_model_out_of_reach_is_refused_with_the_command_that_helps(cause, advice):
    def from_pretrained(name, **options):
        raise OSError("refused") from cause

    with pytest.raises(ModelUnavailable, match=f"some/model: .*{advice}"):
        pretrained(SimpleNamespace(from_pretrained=from_pretrained), "some/model")


def test_the_answer_loss_is_transformers_own():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(**sizes, vocab_size=9, num_hidden_layers=1))
    tokens = torch.randint(9, (2, 6))
    labels = tokens.clone()
    labels[0, :4] = labels[1, :2] = NOT_ANSWER
    batch = {"input_ids": tokens, "labels": labels}
    torch.testing.assert_close(answer_loss(model, batch), model(**batch).loss)
