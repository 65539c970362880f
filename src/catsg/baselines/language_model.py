"""The paper's language-model baseline: QLoRA on graphs as text, answering by ranking the steps."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, AutoTokenizer

from catsg.baselines.lora import NOT_ANSWER, Lora, load_with_lora, pretrained, run_device
from catsg.baselines.prompts import Prompter
from catsg.errors import about
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.terminal import progress
from catsg.training.loop import Hardware, Schedule, fit

QLORA = Lora(rank=64, alpha=16, dropout=0.1)
_CACHED_TOKENS = 16_384
"""Ranking copies a prompt's cache for each answer; this bounds the copies' total length."""

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class LanguageSettings:
    name: str
    """On the Hugging Face hub, or a folder."""
    window: int = 1
    stride_s: float = 3.0
    groundings: bool = False
    steps: int = 2000
    batch_size: int = 16


@dataclass
class _Examples:
    """Labelled records in a shuffled order, as prompt and answer."""

    surgeries: Sequence[SceneGraphs]
    order: NDArray[np.intp]
    prompter: Prompter
    answers: list[Tokens]

    def __getitem__(self, number: int) -> tuple[Tokens, Tokens]:
        surgery, record = self.order[number % len(self.order)]
        graphs = self.surgeries[surgery]
        return self.prompter(graphs, record), self.answers[graphs.steps[record]]


def _padded(rows: Sequence[Tokens], filler: int) -> Tensor:
    """On the right, where a causal model needs no mask."""
    return pad_sequence([torch.tensor(row) for row in rows], True, filler)


def _collate(examples: list[tuple[Tokens, Tokens]]) -> dict[str, Tensor]:
    """Equal examples, which are many without groundings, are run once and counted."""
    counts = Counter(examples)
    return {
        "tokens": _padded([prompt + answer for prompt, answer in counts], 0),
        "labels": _padded([(NOT_ANSWER,) * len(p) + answer for p, answer in counts], NOT_ANSWER),
        "counts": torch.tensor(list(counts.values())),
    }


def _surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """(sequences,) negative log-likelihood of each answer."""
    losses = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="none")
    return losses.view_as(labels).sum(1)


class LanguageModel:
    """Any causal model in 4 bits under LoRA, which completes a prompt with the name of a step."""

    def __init__(
        self,
        settings: LanguageSettings,
        vocabulary: Vocabulary,
        seed: int = 0,
        hardware: Hardware | None = None,
    ) -> None:
        self.settings, self.vocabulary, self.seed = settings, vocabulary, seed
        self.hardware = hardware or Hardware()
        tokenizer = pretrained(AutoTokenizer, settings.name)
        torch.manual_seed(seed)
        self.network = load_with_lora(
            AutoModelForCausalLM, settings.name, QLORA, self.hardware.device
        ).eval()
        # The line's end keeps a name from winning by being the beginning of another.
        self.answers: list[Tokens] = [
            tuple(tokenizer.encode(f" {step}\n", add_special_tokens=False))
            for step in vocabulary.steps
        ]
        configured = getattr(self.network.config.get_text_config(), "max_position_embeddings", None)
        self.context = configured or tokenizer.model_max_length
        self.prompter = Prompter(
            lambda text: tokenizer.encode(text, verbose=False),
            self.context - max(map(len, self.answers)),
            settings.window,
            settings.stride_s,
            settings.groundings,
        )
        self._likeliest = lru_cache(4096)(lambda prompt: int(self.log_likelihoods(prompt).argmax()))

    def fit(self, surgeries: Sequence[SceneGraphs], work: Path | None = None) -> list[float]:
        places = [
            (number, record)
            for number, graphs in enumerate(surgeries)
            for record in np.flatnonzero(graphs.steps != UNDETERMINED)
        ]
        order = np.random.default_rng(self.seed).permutation(np.array(places))
        self._likeliest.cache_clear()
        settings = self.settings
        # At a constant rate, the last few batches would decide between two likely steps.
        schedule = Schedule(
            settings.steps,
            settings.batch_size,
            rate=2e-4,
            seed=self.seed,
            weight_decay=0.0,
            clip=0.3,
            decay=False,
            averaged=settings.steps // 3,
        )
        return fit(
            self.network,
            self._loss,
            _Examples(surgeries, order, self.prompter, self.answers),
            schedule,
            hardware=self.hardware,
            collate=_collate,
            work=work,
            identity=(settings, [(graphs.name, len(graphs)) for graphs in surgeries]),
            label="Language model",
        )

    def _loss(self, batch: dict[str, Tensor]) -> Tensor:
        following, counts = batch["labels"][:, 1:], batch["counts"]
        answered = following != NOT_ANSWER
        places = answered.any(0).nonzero()[:, 0]
        logits = self.network(batch["tokens"], logits_to_keep=places, use_cache=False).logits
        return (_surprise(logits, following[:, places]) * counts).sum() / (
            answered.sum(1) * counts
        ).sum()

    def predict(self, graphs: SceneGraphs, records: NDArray[np.intp]) -> NDArray[np.int16]:
        """The likeliest step of each of these records."""
        with about(graphs.name):
            self.vocabulary.require_same(graphs.vocabulary)
        steps = np.empty(len(records), np.int16)
        with progress(graphs.name, len(records)) as show:
            for place, record in enumerate(records):
                steps[place] = self._likeliest(self.prompter(graphs, record))
                show(place + 1)
        return steps

    @torch.no_grad()
    def log_likelihoods(self, prompt: Tokens) -> Tensor:
        """(steps,) of each step's name after the prompt, which is read only once."""
        device = run_device(self.hardware.device)
        network = self.network.to(device).eval()
        opening = network(
            torch.tensor([prompt[:-1]], device=device), use_cache=True, logits_to_keep=1
        )
        tokens = _padded([prompt[-1:] + answer[:-1] for answer in self.answers], 0).to(device)
        labels = _padded(self.answers, NOT_ANSWER).to(device)
        together = max(1, _CACHED_TOKENS // len(prompt))
        surprises = []
        for some, wanted in zip(tokens.split(together), labels.split(together), strict=True):
            cache = copy.deepcopy(opening.cache)
            cache.reorder_cache(some.new_zeros(len(some)))
            surprises.append(_surprise(network(some, cache=cache).logits, wanted))
        return -torch.cat(surprises).cpu()
