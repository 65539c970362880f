"""ORacle (Özsoy et al., 2024): an image-text model, tuned to write out a frame's scene graph."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

from catsg.baselines.lora import (
    NOT_ANSWER,
    Lora,
    adapter_weights,
    answer_loss,
    load_with_lora,
    pretrained,
)
from catsg.baselines.oracle_text import (
    Memory,
    Triplet,
    graphs_of,
    parse_answer,
    question,
    repeats_itself,
    triplets_of,
    write_answer,
)
from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.dataset import Surgery
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Vocabulary
from catsg.terminal import progress
from catsg.training.devices import run_device
from catsg.training.labelled_frames import samples
from catsg.training.loop import Hardware, Schedule, fit

DEFAULT_IMAGE_MODEL = "llava-hf/llava-1.5-7b-hf"
PUBLISHED_LORA = Lora(rank=128, alpha=256, dropout=0.05)
_LONGEST_SIDE = 512
_ANSWERED_TOGETHER = 16


@dataclass(frozen=True)
class OracleSettings:
    name: str = DEFAULT_IMAGE_MODEL
    lora: Lora = PUBLISHED_LORA
    rate: float = 2e-5
    batch_size: int = 8
    steps: int | None = None
    """None is one pass over the training records."""
    checks: int = 8
    """How often the loss on the validation frames is taken, to choose the weights by."""
    validation_frames: int = 256


class _Frame(NamedTuple):
    surgery: int
    record: int
    jpeg: bytes
    """Compressed, so that a whole training set fits into memory."""


class _Example(NamedTuple):
    jpeg: bytes
    question: str
    answer: str = ""


def _frames(number: int, surgery: Surgery, records: NDArray[np.intp]) -> Iterator[_Frame]:
    keys = surgery.graphs().frames
    for sample in samples(surgery, keys[records].tolist()):
        scale = min(1, _LONGEST_SIDE / max(sample.height, sample.width))
        picture = sample.rgb((round(sample.height * scale), round(sample.width * scale)))
        Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=95)
        yield _Frame(number, int(np.searchsorted(keys, sample.key)), jpeg.getvalue())


class _Examples:
    """Up to `count` of the surgeries' frames in a random order, with true answers and memories."""

    def __init__(self, surgeries: Sequence[Surgery], count: int, temporal: bool, seed: int) -> None:
        self.vocabulary, self.seed = surgeries[0].graphs().vocabulary, seed
        self.triplets = [triplets_of(surgery.graphs()) for surgery in surgeries]
        self.memories = [Memory(self.vocabulary, log) for log in self.triplets if temporal]
        places = np.array([(n, r) for n, log in enumerate(self.triplets) for r in range(len(log))])
        rng = np.random.default_rng([seed, temporal])
        owner, record = rng.permutation(places)[:count].T
        found = [f for n, s in enumerate(surgeries) for f in _frames(n, s, record[owner == n])]
        if not found:
            raise CatsgError(f"{surgeries[0].name}: its video has none of the labelled frames")
        self.frames = [found[place] for place in rng.permutation(len(found))]

    def __getitem__(self, number: int) -> _Example:
        return self.example(number, np.random.default_rng([self.seed, number]))

    def example(self, number: int, rng: Generator | None = None) -> _Example:
        """With `rng`, the answer's items are shuffled and the memory has its dropout."""
        surgery, record, jpeg = self.frames[number % len(self.frames)]
        memory = self.memories[surgery].before(record, rng) if self.memories else ""
        triplets = list(self.triplets[surgery][record])
        if rng:
            rng.shuffle(triplets)
        answer = write_answer(triplets, self.vocabulary)
        return _Example(jpeg, question(self.vocabulary, memory), answer)


class Oracle:
    """ORacleSV after `fit`; ORacleSVT after a second `fit` with `temporal`."""

    def __init__(
        self,
        settings: OracleSettings,
        vocabulary: Vocabulary,
        seed: int = 0,
        hardware: Hardware | None = None,
    ) -> None:
        self.settings, self.vocabulary, self.seed = settings, vocabulary, seed
        self.hardware = hardware or Hardware()
        torch.manual_seed(seed)
        self.network = load_with_lora(
            AutoModelForImageTextToText, settings.name, settings.lora, self.hardware.device
        )
        self.processor = pretrained(AutoProcessor, settings.name)
        if not self.processor.chat_template:
            raise CatsgError(f"{settings.name}: the model's processor has no chat template")
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False
        self.tokenizer = self.processor.tokenizer
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.temporal, self.longest_answer = False, 0

    def _ending(self, answer: str) -> str:
        return f" {answer}{self.tokenizer.eos_token}" if answer else ""

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def encode(self, examples: Sequence[_Example]) -> dict[str, Tensor]:
        """The model's inputs, padded on the left, with `labels` on the answers."""
        texts, lengths = [], []
        for example in examples:
            content = [{"type": "image"}, {"type": "text", "text": example.question}]
            prompt = self.processor.apply_chat_template(
                [{"role": "user", "content": content}], add_generation_prompt=True
            )
            texts.append(prompt + self._ending(example.answer))
            lengths.append(len(self._tokens(texts[-1])) - len(self._tokens(prompt)))
        opened = self.tokenizer.bos_token and texts[0].startswith(self.tokenizer.bos_token)
        batch = self.processor(
            text=texts,
            images=[[Image.open(io.BytesIO(example.jpeg))] for example in examples],
            padding=True,
            add_special_tokens=not opened,
            return_tensors="pt",
        ).to(self.network.dtype)
        tokens = batch["input_ids"]
        answered = torch.arange(tokens.shape[1], 0, -1) <= torch.tensor(lengths)[:, None]
        return {**batch, "labels": tokens.where(answered, NOT_ANSWER)}

    def _token_weights(self, answers: list[list[int]]) -> Tensor:
        """ORacle's inverse frequency, 1 / (1 + ln count)."""
        size = self.network.config.get_text_config().vocab_size
        counts = torch.bincount(torch.tensor(list(chain(*answers))), minlength=size)
        return 1 / (1 + counts.clamp(min=1).log())

    def fit(
        self,
        train: Sequence[Surgery],
        validation: Sequence[Surgery],
        temporal: bool,
        work: Path,
        steps: int | None = None,
    ) -> None:
        """Train on from the present weights, and keep those with the lowest validation loss."""
        settings, best = self.settings, work / "adapters.safetensors"
        records = sum(len(surgery.graphs()) for surgery in train)
        steps = steps or settings.steps or -(-records // settings.batch_size)
        examples = _Examples(train, steps * settings.batch_size, temporal, self.seed)
        answers = [
            self._tokens(self._ending(examples.example(n).answer))
            for n in range(len(examples.frames))
        ]
        self.temporal = temporal
        self.longest_answer = max(self.longest_answer, *map(len, answers))
        if not (work / "finished").exists():
            weights = self._token_weights(answers)
            held_out = _Examples(validation, settings.validation_frames, temporal, self.seed)
            checked = {steps * n // settings.checks for n in range(1, settings.checks + 1)}

            def check(step: int) -> None:
                if step in checked:
                    self._keep_if_best(self._validation_loss(held_out, weights), best)

            fit(
                self.network,
                lambda batch: answer_loss(self.network, batch, weights),
                examples,
                Schedule(steps, settings.batch_size, settings.rate, self.seed, 0.0, mixed=True),
                hardware=self.hardware,
                collate=self.encode,
                work=work,
                identity=(settings, temporal),
                after_step=check,
                label="ORacleSVT" if temporal else "ORacleSV",
            )
            write_whole(work / "finished", b"")
        self.network.load_state_dict(safetensors.torch.load_file(best), strict=False)

    @torch.no_grad()
    def _validation_loss(self, held_out: _Examples, weights: Tensor) -> Tensor:
        self.network.eval()
        losses = []
        for number in range(len(held_out.frames)):
            batch = self._on_device(self.encode([held_out.example(number)]))
            losses.append(answer_loss(self.network, batch, weights))
        return torch.stack(losses).mean().cpu()

    def _keep_if_best(self, loss: Tensor, path: Path) -> None:
        """On disk, so that a resumed run still knows the best of its earlier steps."""
        if not path.exists() or loss < safetensors.torch.load_file(path)["loss"]:
            write_whole(
                path, safetensors.torch.save(adapter_weights(self.network) | {"loss": loss})
            )

    def _on_device(self, batch: dict[str, Tensor]) -> dict[str, Any]:
        return {name: value.to(self.network.device) for name, value in batch.items()}

    @torch.inference_mode()
    def _answer(self, examples: list[_Example]) -> list[str]:
        batch = self._on_device(self.encode(examples))
        del batch["labels"]
        start = batch["input_ids"].shape[1]

        def answers(tokens: Tensor) -> list[str]:
            return self.tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)

        def looping(tokens: Tensor, scores: object) -> Tensor:
            return torch.tensor(list(map(repeats_itself, answers(tokens))), device=tokens.device)

        written = self.network.generate(
            **batch,
            do_sample=False,
            num_beams=1,
            stopping_criteria=[looping],
            max_new_tokens=self.longest_answer * 5 // 4,
            eos_token_id=self.tokenizer.eos_token_id,
            pad_token_id=self.tokenizer.pad_token_id,
        )
        return answers(written)

    def predict(
        self, surgeries: Sequence[Surgery], records: Sequence[NDArray[np.intp]]
    ) -> tuple[list[SceneGraphs], Counter[str]]:
        """Graphs for these records of each surgery, and counts of how the answers parsed.

        The surgeries advance side by side, since a memory needs the answer to the frame before.
        """
        self.network.to(run_device(self.hardware.device)).eval()
        memories = [Memory(self.vocabulary) for _ in surgeries]
        found: list[dict[int, list[Triplet]]] = [{} for _ in surgeries]
        counts: Counter[str] = Counter()
        turns = zip_longest(*map(_frames, range(len(surgeries)), surgeries, records))
        with progress("ORacle", sum(map(len, records))) as show:
            for turn in turns if self.temporal else [chain.from_iterable(turns)]:
                waiting = filter(None, turn)
                while frames := list(islice(waiting, _ANSWERED_TOGETHER)):
                    logs = [memories[frame.surgery] for frame in frames]
                    recalled = [log.before(log.records) if self.temporal else "" for log in logs]
                    examples = [
                        _Example(frame.jpeg, question(self.vocabulary, memory))
                        for frame, memory in zip(frames, recalled, strict=True)
                    ]
                    for frame, text in zip(frames, self._answer(examples), strict=True):
                        triplets, items, dropped, closed = parse_answer(text, self.vocabulary)
                        found[frame.surgery][frame.record] = triplets
                        memories[frame.surgery].add(triplets)
                        counts.update(answers=1, closed=closed, items=items, dropped=dropped)
                        counts.update(with_triplets=bool(triplets))
                    show(counts["answers"])
        graphs = [
            graphs_of([answers.get(record, []) for record in chosen], surgery.graphs()[chosen])
            for surgery, chosen, answers in zip(surgeries, records, found, strict=True)
        ]
        return graphs, counts
