"""Table 4's language-model rows, and the look-up on the same frames."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from catsg.baselines.held_out import split_protocol, training_graphs
from catsg.baselines.lookup import StepLookup
from catsg.baselines.reproduction import Figures, MissingInput, Request, Row, Split
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.metrics.steps import score_steps
from catsg.terminal import say
from catsg.training.loop import Hardware

PAPER_MODEL = "meta-llama/Llama-3.2-3B"
# Key, window, groundings, and the paper's accuracy and F1.
_ROWS = (
    ("lm-1", 1, False, 67.70, 53.98),
    ("lm-1-spatial", 1, True, 69.13, 53.87),
    ("lm-30", 30, False, 29.02, 5.52),
)
_BY_FRAME = ("accuracy", "macro_f1", "video_accuracy", "video_f1")


def spread_sample(surgeries: Sequence[SceneGraphs], count: int | None) -> list[NDArray[np.intp]]:
    """For each surgery, its share of `count` labelled records at even distances; None is all."""
    labelled = np.flatnonzero(np.concatenate([g.steps for g in surgeries]) != UNDETERMINED)
    if count is not None and count < len(labelled):
        labelled = labelled[((np.arange(count) + 0.5) * len(labelled) / count).astype(np.intp)]
    starts = np.cumsum([0, *map(len, surgeries[:-1])])
    parts = np.split(labelled, labelled.searchsorted(starts[1:]))
    return [part - start for part, start in zip(parts, starts, strict=True)]


class LanguageRows:
    """With `--sample`, only the first fold is trained, and that many of its frames scored."""

    def __init__(self, request: Request, columns: Callable[..., dict[str, str]]) -> None:
        options = request.options
        self.request, self.columns = request, columns
        self.sample = options.sample or (4 if options.quick else None)
        self.splits = request.splits[:1] if self.sample else request.splits
        self.steps = options.steps or (2 if options.quick else 2000)
        self.name = options.language_model or (None if options.quick else PAPER_MODEL)

    def rows(self) -> list[Row]:
        protocol = split_protocol(self.splits)
        if self.sample:
            first = " (the first fold)" * (len(self.request.splits) > 1)
            protocol += f"{first}, on up to {self.sample:,} evenly spread frames"
        title = Path(self.name).name if self.name else "Tiny random language model"
        rows = [
            Row(
                key=key,
                name=title,
                run=partial(self._run, window, groundings),
                protocol=f"{protocol}; {self.steps:,} QLoRA steps; the likeliest step name wins",
                departures=[f"{title} instead of Llama 3.2 3B"] * (self.name != PAPER_MODEL),
                columns=self.columns(window, spatial=groundings),
                paper={"accuracy": accuracy, "macro_f1": f1},
                settings=self.name,
            )
            for key, window, groundings, accuracy, f1 in _ROWS
        ]
        lookup = Row(
            key="lookup-sample",
            name="Look-up, on the language model's frames",
            run=self._look_up,
            protocol=protocol,
            columns=self.columns(1, semantic=False, spatial=False),
            seeded=False,
        )
        return [*rows, lookup] if self.sample else rows

    def _tested(self, split: Split) -> list[tuple[SceneGraphs, NDArray[np.intp]]]:
        graphs = self.request.graphs(split.test)
        return list(zip(graphs, spread_sample(graphs, self.sample), strict=True))

    def _score(self, labels: Sequence[Sequence[int]]) -> dict[str, float]:
        truths = [g[records] for split in self.splits for g, records in self._tested(split)]
        answers = [
            truth.replace(steps=np.array(steps, np.int16))
            for truth, steps in zip(truths, labels, strict=True)
        ]
        scores = score_steps(truths, answers)
        # Segments mean nothing among scattered frames.
        return {name: scores[name] for name in (_BY_FRAME if self.sample else scores.figures)}

    def _look_up(self, seed: int) -> Figures:
        (split,) = self.splits
        lookup = StepLookup(training_graphs(self.request, split))
        return self._score([lookup(g[records]).tolist() for g, records in self._tested(split)])

    def _run(self, window: int, groundings: bool, seed: int) -> Figures:
        if groundings and all(g.pos is None for g in self.request.graphs(self.splits[0].train)):
            raise MissingInput("the graphs have no positions; catsg data prepare adds them")
        runs = [
            self.request.remembered(
                partial(self._answer, split, window, groundings, seed),
                ("language model", self.name, number, window, groundings, seed),
            )
            for number, split in enumerate(self.splits)
        ]
        figures = self._score([labels for run in runs for labels in run["labels"]])
        return figures | {"shortened_prompts": sum(run["shortened"] for run in runs)}

    def _answer(self, split: Split, window: int, groundings: bool, seed: int) -> dict[str, object]:
        # transformers takes seconds to import, which the other rows need not wait for.
        from catsg.baselines.language_model import LanguageModel, LanguageSettings
        from catsg.baselines.lora import ModelUnavailable
        from catsg.baselines.tiny_language_model import write_tiny_language_model

        request, vocabulary = self.request, self.request.dataset.vocabulary
        name = self.name or str(write_tiny_language_model(request.place("tiny"), vocabulary))
        settings = LanguageSettings(
            name=name,
            window=window,
            groundings=groundings,
            steps=self.steps,
            batch_size=16 if window == 1 else 2,
        )
        try:
            model = LanguageModel(settings, vocabulary, seed, Hardware(request.options.device))
        except ModelUnavailable as error:
            raise MissingInput(f"{error}. --language-model names another") from error
        model.fit(training_graphs(request, split), request.place("checkpoints"))
        labels = [model.predict(graphs, records) for graphs, records in self._tested(split)]
        if shortened := model.prompter.shortened:
            say(f"{shortened:,} prompts lost their oldest history")
        return {"labels": labels, "shortened": shortened}
