"""`catsg train relations`: from surgeries to a relations part, with the segmenter frozen."""

import dataclasses
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery
from catsg.formats.pairing import check_pairing
from catsg.formats.vocabulary import differing_kind
from catsg.graph.vocabulary import Vocabulary
from catsg.inference.model_folder import Model, Part, save_part
from catsg.inference.pair_proposals import GEOMETRY_WIDTH
from catsg.terminal import say
from catsg.training.export import to_onnx, weights_file
from catsg.training.loop import Hardware
from catsg.training.paper_relations import saved_weights
from catsg.training.provenance import is_guessed, source_of
from catsg.training.relation_examples import Example, SegmenterOutputs, from_labels, has_footage
from catsg.training.relation_fitting import PRESETS, Fitted, Method, fit_relations, score_head

FINE_TUNING_STEPS = 2000


@dataclass(frozen=True)
class RelationRecipe:
    preset: str = "fast"
    steps: int | None = None
    seed: int = 0
    chunks: int | None = None
    """Labelled records per video, instead of the preset's; 0 for all."""
    cache: Path | None = None
    """Where the segmenter's outputs are kept; beside the model if not given."""

    @property
    def method(self) -> Method:
        if self.preset not in PRESETS:
            raise CatsgError(f"unknown preset {self.preset!r}; there are {', '.join(PRESETS)}")
        usual = PRESETS[self.preset]
        chunks = usual.chunks if self.chunks is None else self.chunks or None
        return dataclasses.replace(usual, steps=self.steps or usual.steps, chunks=chunks)


def _export(fitted: Fitted) -> dict[str, bytes]:
    files = {"weights.safetensors": weights_file(fitted.network)}
    if fitted.config.input == "motion":
        names, geometry = torch.zeros(5, 2, dtype=torch.long), torch.zeros(5, GEOMETRY_WIDTH)
        example = {"names": names, "geometry": geometry}
        if fitted.config.query_width:
            example["queries"] = torch.zeros(5, 2, fitted.config.query_width)
        pairs = [{0: torch.export.Dim.DYNAMIC} for _ in example]
        network = to_onnx(fitted.network, example, ("exists", "kinds"), pairs)
        files["network.onnx"] = network.SerializeToString()
    return files


def _segmenting_model(models: Sequence[Model], vocabulary: Vocabulary) -> Model:
    """The first that has a segmenter, or else the default if it has the data's vocabulary."""
    for model in (*models, Model()):
        if "segmenter" in model.parts and not differing_kind(model.vocabulary, vocabulary):
            return model
    raise CatsgError(
        "there is no segmenter for this vocabulary. Train one into the same folder first, with: "
        "catsg train segmenter"
    )


def _labelled(surgeries: Sequence[Surgery]) -> list[Surgery]:
    guessed = [surgery for surgery in surgeries if is_guessed(surgery.graphs(), "relations")]
    if guessed:
        say(f"Left out, as a model made their relations: {', '.join(s.name for s in guessed)}")
    return [s for s in surgeries if s not in guessed and len(s.graphs().semantic)]


def train_relations(
    train: Sequence[Surgery],
    validation: Sequence[Surgery],
    vocabulary: Vocabulary,
    output: Path,
    recipe: RelationRecipe,
    hardware: Hardware | None = None,
    start: Model | None = None,
) -> Model:
    """Train and save into `output`. The scores are on `validation`, where thresholds are chosen."""
    method = recipe.method
    models = [Model(output)] if (output / "manifest.json").exists() else []
    models += [start] if start else []
    for model in models:
        model.vocabulary.require_same(vocabulary)
    train, validation = _labelled(train), _labelled(validation)
    if not train:
        raise CatsgError("the training data has no labelled semantic relations")
    inherited = start.parts.get("relations") if start else None
    inherited = inherited if inherited and inherited.config.get("input") == method.input else None
    seen = {surgery.identity for surgery in train} | set(inherited.trained_on if inherited else ())
    validation = [surgery for surgery in validation if surgery.identity not in seen]
    everything = [*train, *validation]
    for surgery in everything:
        check_pairing(surgery)
    source = source_of([surgery.graphs() for surgery in train], "relations")
    real = source == "model trained on real labels"
    queries = method.input != "motion" or (real and all(map(has_footage, everything)))

    filmed = queries or any(map(has_footage, everything))
    segmenting = _segmenting_model(models, vocabulary) if filmed else None
    cache = recipe.cache or output.resolve().with_name(f"{output.resolve().name}.cache")
    outputs = SegmenterOutputs(segmenting, cache) if segmenting else None

    def examples(surgeries: Sequence[Surgery]) -> list[Example]:
        return [
            outputs.example(surgery, method.chunks)
            if outputs and (queries or has_footage(surgery))
            else from_labels(surgery, recipe.seed)
            for surgery in surgeries
        ]

    # Whatever lacks a video is refused before the others are segmented.
    examples([surgery for surgery in everything if not has_footage(surgery) and queries])
    if inherited:
        steps = recipe.steps or min(method.steps, FINE_TUNING_STEPS)
        method = dataclasses.replace(method, steps=steps, rate=method.rate / 2)
    work, held_out = output / "relations-checkpoints", examples(validation)
    fitted = fit_relations(
        examples(train),
        held_out,
        method,
        queries=queries,
        seed=recipe.seed,
        hardware=hardware,
        work=work,
        weights=saved_weights(start) if start and inherited else None,
    )
    scores = score_head(fitted.head, held_out).figures if held_out else {}
    part = Part(
        kind="fast-relations" if method.input == "motion" else "paper-relations",
        source=source,
        config=msgspec.to_builtins(fitted.config),
        units="fraction" if method.input == "motion" else None,
        trained_on=tuple(sorted(seen)),
        unseen=tuple(vocabulary.predicates[index] for index in fitted.unseen),
        recipe=dataclasses.asdict(method)
        | {"preset": recipe.preset, "validated_on": [surgery.identity for surgery in validation]}
        | ({"from": inherited.recipe} if inherited else {}),
        seed=recipe.seed,
        scores={name: round(value, 2) for name, value in scores.items()},
        segmenter=segmenting.parts["segmenter"].digest if segmenting and queries else None,
    )
    files = _export(fitted)
    for other_parts in dict.fromkeys((start, segmenting)):
        model = save_part(output, "relations", part, files, vocabulary, other_parts)
    shutil.rmtree(work, ignore_errors=True)
    if outputs:
        say(f"The segmenter's outputs are kept for the next run in {cache}")
    return model
