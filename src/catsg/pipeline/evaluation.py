"""`catsg.evaluate`: score any program's predictions against the truth."""

from collections import Counter
from collections.abc import Sequence
from functools import partial as bind
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import cast, get_args

import msgspec
import numpy as np
import polars as pl

from catsg.errors import CatsgError, about, needs_extra
from catsg.files import write_whole
from catsg.formats.cataracts import TABLE_SUFFIXES, label_files
from catsg.formats.dataset import Dataset, Surgery, identity_of, open_dataset
from catsg.formats.masks import mask_files
from catsg.formats.step_lists import read_step_list, step_lists, vocabulary_for
from catsg.formats.surgery import SPLITS
from catsg.formats.tables import write_csv
from catsg.formats.units import release_times
from catsg.graph.scene_graphs import UNDETERMINED, Aspect, SceneGraphs
from catsg.graph.timebase import HOLD_S
from catsg.graph.vocabulary import CLOSE_TO, Vocabulary
from catsg.inference.model_folder import Model, Role
from catsg.metrics.masks import MaskConfusion, groupings
from catsg.metrics.matching import match_frames, require_coverage
from catsg.metrics.relations import score_relations
from catsg.metrics.scores import Scores
from catsg.metrics.steps import score_steps
from catsg.metrics.technique import score_technique
from catsg.pipeline.predictions import Prediction, open_predictions
from catsg.terminal import progress

Location = str | PathLike[str]
Pairs = list[tuple[Surgery, Prediction]]
_PARTS: dict[str, Role] = {
    "masks": "segmenter",
    "relations": "relations",
    "steps": "steps",
    "technique": "technique",
}


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _has_answers(graphs: SceneGraphs, task: str) -> bool:
    if task == "relations":
        return "relations" in graphs.provenance or len(graphs.relations) > 0
    return bool(((graphs.steps if task == "steps" else graphs.techniques) != UNDETERMINED).any())


def _is_labelled(surgery: Surgery, task: str) -> bool:
    return bool(surgery.masks) if task == "masks" else _has_answers(surgery.graphs(), task)


def _pair(
    surgeries: Sequence[Surgery], predictions: Sequence[Prediction], partial: bool
) -> tuple[Pairs, list[str]]:
    pairs = []
    for surgery in surgeries:
        # Reviewed results are their own predictions, whatever they are called.
        same = [p for p in predictions if p.origin and p.path.absolute() == surgery.path.absolute()]
        found = same or [p for p in predictions if identity_of(p.name) == identity_of(surgery.name)]
        if len(found) > 1:
            raise CatsgError(f"{found[0].path} and {found[1].path} both predict {surgery.name}")
        pairs += [(surgery, prediction) for prediction in found]
    if not pairs:
        raise CatsgError(
            f"no name is in both the truth ({_listed([s.name for s in surgeries])}) "
            f"and the predictions ({_listed([p.name for p in predictions])})"
        )
    answered, used = {surgery for surgery, _ in pairs}, [prediction for _, prediction in pairs]
    notes = []
    if absent := [surgery for surgery in surgeries if surgery not in answered]:
        names_absent = _listed([surgery.name for surgery in absent])
        splits = {surgery.split for surgery in answered}
        if None not in splits and not splits & {surgery.split for surgery in absent}:
            notes.append(f"Only the {' and '.join(sorted(map(str, splits)))} split is predicted.")
        elif partial:
            notes.append(f"Left out, having no prediction: {names_absent}.")
        else:
            raise CatsgError(f"no prediction for {names_absent}. To score the rest, give --partial")
    if unused := [prediction.name for prediction in predictions if prediction not in used]:
        notes.append(f"Left out, having no truth: {_listed(unused)}.")
    return pairs, notes


def _require_one_rate(truth: SceneGraphs, prediction: SceneGraphs) -> None:
    """Frame numbers of a copy at another rate would match, and mean other moments."""
    if truth.times is None or prediction.times is None or not len(truth):
        return
    # Times of this form may have been inferred from the keys, and then say nothing.
    if np.array_equal(prediction.times, np.asarray(release_times(prediction.frames))):
        return
    true_s = np.interp(prediction.frames, truth.frames, truth.times, np.nan, np.nan)
    for record in np.flatnonzero(np.abs(prediction.times - true_s) > HOLD_S + 0.05 * true_s)[-1:]:
        raise CatsgError(
            f"it has frame {prediction.frames[record]} at {prediction.times[record]:.1f} s, and "
            f"the truth at {true_s[record]:.1f} s. They count frames at different rates; "
            "if the truth has no times of its own, give its rate with --source-fps"
        )


def _match(pairs: Pairs, partial: bool) -> tuple[list[SceneGraphs], list[SceneGraphs], list[str]]:
    matches = []
    for surgery, prediction in pairs:
        truth = surgery.graphs()
        graphs = prediction.graphs(truth)
        with about(prediction.path):
            graphs.vocabulary.require_same(truth.vocabulary)
            _require_one_rate(truth, graphs)
            matches.append(match_frames(truth, graphs, partial))
    counts = {
        "true frames are answered by the predicted frame just before": sum(m.held for m in matches),
        "true frames have no prediction and are left out": sum(m.missing for m in matches),
        "predicted frames have no truth": sum(m.unused for m in matches),
    }
    notes = [f"{count:,} {what}." for what, count in counts.items() if count]
    if any(prediction.path.suffix.lower() in TABLE_SUFFIXES for _, prediction in pairs):
        notes.append(
            "Tables are read at the true frames: a row holds until the next, "
            "and time outside all step intervals is Idle."
        )
    return [m.truth for m in matches], [m.prediction for m in matches], notes


def match_surgeries(
    surgeries: Sequence[Surgery], predictions: Path, vocabulary: Vocabulary
) -> tuple[list[SceneGraphs], list[SceneGraphs], list[str]]:
    """Truths and predictions with the same frames, and what had to be done to get them."""
    with about(predictions):
        pairs, notes = _pair(surgeries, open_predictions(predictions, vocabulary), partial=False)
    truths, predicted, more = _match(pairs, partial=False)
    return truths, predicted, notes + more


def learnt_from(pairs: Pairs, last: Role, model: Model | None = None) -> list[str]:
    """The surgeries that trained the part `last` of the predicting model, or a part before it."""
    resting_on, seen = get_args(Role)[: get_args(Role).index(last) + 1], []
    for surgery, prediction in pairs:
        origin = prediction.origin
        parts = dict(origin.trained_on) if origin else {}
        parts |= {role: part.trained_on for role, part in model.parts.items()} if model else {}
        known_as = {surgery.identity, identity_of(prediction.name), origin and origin.fingerprint}
        if roles := [role for role in resting_on if known_as & set(parts.get(role, ()))]:
            seen.append(f"{surgery.name} ({', '.join(roles)})")
    return seen


def _training_notes(pairs: Pairs, task: str, model: Model | None, allowed: bool) -> list[str]:
    seen = learnt_from(pairs, _PARTS[task], model)
    if seen and not allowed:
        raise CatsgError(
            f"the model was trained on {_listed(seen)}, so its score there says nothing about new "
            "surgeries. To score it all the same, give --allow-trained"
        )
    if seen:
        return [f"The model was TRAINED ON {_listed(seen)}: this is not a held-out score."]
    if model is None and not all(prediction.origin for _, prediction in pairs):
        return ["The predictions do not say what their model was trained on; --model checks it."]
    return []


def _origin_notes(pairs: Pairs, task: str) -> list[str]:
    truths = [surgery for surgery, _ in pairs]
    if task == "masks":
        # Only a graph file beside mask files can say that a model made them.
        truths = [s for s in truths if s.path.suffix.lower() == ".json" and mask_files(s.masks)]
    aspect = cast(Aspect, "nodes" if task == "masks" else task)
    sources = {surgery.graphs().provenance.get(aspect) for surgery in truths}
    notes = [f"The truth comes from: {source}." for source in sorted(filter(None, sources))]
    if task in ("steps", "technique"):
        online = {p.origin.online if p.origin else None for _, p in pairs}
        said = {True: "did not look ahead", False: "looked ahead", None: "may have looked ahead"}
        notes.append(f"The model {said[online.pop() if len(online) == 1 else None]}.")
    return notes


def _score_masks(pairs: Pairs, vocabulary: Vocabulary, grouping: str, partial: bool) -> Scores:
    if grouping not in groupings(vocabulary):
        raise CatsgError(
            f"--grouping is one of {', '.join(groupings(vocabulary))} for these objects"
        )
    confusion, counts = MaskConfusion(vocabulary), Counter[str]()
    for surgery, prediction in pairs:
        masks = prediction.masks()
        frames = sorted(set(surgery.masks) & set(masks))
        with about(prediction.path):
            if not masks:
                raise CatsgError("it has no masks")
            require_coverage(len(surgery.masks) - len(frames), len(surgery.masks), partial)
        counts["true masks have no prediction and are left out"] += len(surgery.masks) - len(frames)
        counts["predicted masks have no truth"] += len(masks) - len(frames)
        with progress(surgery.name, len(frames)) as advance:
            for done, frame in enumerate(frames):
                true, said = surgery.masks[frame], masks[frame]
                counts["predicted masks are resized to their labels"] += true.shape != said.shape
                confusion.add(true, said, surgery.name)
                advance(done)
    every = {name: confusion.scores(name) for name in groupings(vocabulary)}
    scores = every[grouping]
    for name, other in every.items():
        if name != grouping and "miou" in other.figures:
            scores.figures[f"miou_{name}"] = other["miou"]
            scores.intervals.update(
                {f"miou_{name}": v for k, v in other.intervals.items() if k == "miou"}
            )
    notes = tuple(f"{count:,} {what}." for what, count in counts.items() if count)
    return msgspec.structs.replace(scores, notes=notes)


def _without_unlabelled_contacts(truths: list[SceneGraphs]) -> list[SceneGraphs]:
    """Interaction tables and CholecT50 have no Close to, so a predicted one is not wrong there."""
    if any((truth.relations["predicate"] == CLOSE_TO).any() for truth in truths):
        return truths
    name = truths[0].vocabulary.predicates[CLOSE_TO]
    return [t.replace(undetermined_predicates=(*t.undetermined_predicates, name)) for t in truths]


def _open_truth(truth: Path, pred: Path, source_fps: float | None) -> Dataset:
    if not (lists := step_lists(truth)):
        return open_dataset(truth, source_fps)
    vocabulary = vocabulary_for(lists, step_lists(pred) or [*chain(*label_files(pred).values())])
    surgeries = [
        Surgery(name=path.stem, path=path, read=bind(read_step_list, path, vocabulary))
        for path in lists
    ]
    return Dataset(truth.name, vocabulary, surgeries)


def _save(
    scores: Scores, folder: Path, timelines: Sequence[tuple[SceneGraphs, SceneGraphs]], plots: bool
) -> None:
    write_whole(folder / "scores.json", msgspec.json.format(msgspec.json.encode(scores)) + b"\n")
    for name, rows in (("video", scores.per_video), ("class", scores.per_class)):
        table = pl.DataFrame(
            [{name: key} | row for key, row in rows.items()], infer_schema_length=None
        )
        write_csv(table, folder / f"per_{name}.csv")
    if plots:
        from catsg.pipeline.plots import plot_scores

        plot_scores(scores, timelines, folder)


def evaluate(
    task: str,
    truth: Location,
    pred: Location,
    *,
    output: Location | None = None,
    plots: bool = False,
    split: str | None = None,
    protocol: str = "strict",
    grouping: str = "all",
    partial: bool = False,
    model: Location | None = None,
    allow_trained: bool = False,
    source_fps: float | None = None,
) -> Scores:
    """`task` is masks, relations, steps or technique. The options are those of `catsg evaluate`."""
    if task not in _PARTS:
        raise CatsgError(f"unknown task {task!r}; choose one of {', '.join(_PARTS)}")
    if split not in (None, *SPLITS):
        raise CatsgError(f"unknown split {split!r}; choose one of {', '.join(SPLITS)}")
    if plots:
        if output is None:
            raise CatsgError("--plots needs a folder to write into; give it with -o")
        with needs_extra("plots"):
            import matplotlib  # noqa: F401
    dataset = _open_truth(Path(truth), Path(pred), source_fps)
    chosen = dataset.split(split) if split else dataset.surgeries
    surgeries = [surgery for surgery in chosen if _is_labelled(surgery, task)]
    if not surgeries:
        where = f" in the {split} split" if split else ""
        raise CatsgError(f"{truth}: it has no labelled {task}{where}")
    predictions = open_predictions(Path(pred), dataset.vocabulary)
    if len(dataset.surgeries) == len(predictions) == 1:
        pairs = [(surgeries[0], predictions[0])]
        names = [identity_of(side.name) for side in pairs[0]]
        notes = [f"{names[1]} is scored against {names[0]}."] * (names[0] != names[1])
    else:
        with about(pred):
            pairs, notes = _pair(surgeries, predictions, partial)
    notes += _training_notes(pairs, task, None if model is None else Model(model), allow_trained)
    timelines = []
    if task == "masks":
        scores = _score_masks(pairs, dataset.vocabulary, grouping, partial)
    else:
        truths, predicted, more = _match(pairs, partial)
        notes += more
        if not any(task in g.provenance or _has_answers(g, task) for g in predicted):
            raise CatsgError(f"{pred}: it predicts no {task}")
        if task == "relations":
            scores = score_relations(_without_unlabelled_contacts(truths), predicted, protocol)
        else:
            scores = (score_steps if task == "steps" else score_technique)(truths, predicted)
        if task == "steps":
            timelines = list(zip(truths, predicted, strict=True))
    scores = msgspec.structs.replace(
        scores, notes=(*notes, *scores.notes, *_origin_notes(pairs, task))
    )
    if output is not None:
        _save(scores, Path(output), timelines, plots)
    return scores
