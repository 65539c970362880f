"""F1 of the predicates and of "none", over ordered pairs of entities."""

from collections.abc import Sequence

import numpy as np

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import Relations, SceneGraphs
from catsg.graph.vocabulary import CLOSE_TO
from catsg.metrics.scores import Array, Scores, Tally, over_videos, paired

NONE = "none"
_CLASSES = "frames pooled; macro F1 over the predicates and none, where true or predicted anywhere"
PROTOCOLS = {
    "strict": "strict: every ordered pair among the true or predicted entities, Close to in both "
    f"directions, several labels per pair; {_CLASSES}",
    "oracle": "oracle: only entities in the frame's true triplets, the first label of each ordered "
    f"pair, a predicate before Close to; {_CLASSES}",
}


def _directed(graphs: SceneGraphs, unknown: list[int]) -> Relations:
    """Semantic relations in their own order, then Close to in both directions."""
    rows = graphs.relations
    rows = rows[(rows["subject"] != rows["object"]) & ~np.isin(rows["predicate"], unknown)]
    close = rows[rows["predicate"] == CLOSE_TO]
    back = close.copy()
    back["subject"], back["object"] = close["object"], close["subject"]
    return np.concatenate([rows[rows["predicate"] != CLOSE_TO], close, back])


def _distinct(values: Array) -> Array:
    # Several times faster than np.unique, which hashes.
    values = np.sort(values)
    return values[np.diff(values, prepend=-1) > 0]


def _count(truth: SceneGraphs, prediction: SceneGraphs, protocol: str) -> Array:
    """(3, predicates + 1) correct, true and predicted labels, with none last."""
    objects, predicates = len(truth.vocabulary.objects), len(truth.vocabulary.predicates)
    unknown = truth.vocabulary.ids("predicate", truth.undetermined_predicates)
    sides = _directed(truth, unknown), _directed(prediction, unknown)
    strict = protocol == "strict"
    entities = truth.present | prediction.present if strict else np.zeros_like(truth.present)
    for rows in sides if strict else sides[:1]:
        entities[rows["record"], rows["subject"]] = entities[rows["record"], rows["object"]] = True

    def labels(rows: Relations) -> Array:
        record = rows["record"].astype(np.int64)
        pair = (record * objects + rows["subject"]) * objects + rows["object"]
        label = pair * predicates + rows["predicate"]
        if strict:
            return _distinct(label)
        among = entities[record, rows["subject"]] & entities[record, rows["object"]]
        return label[among][np.unique(pair[among], return_index=True)[1]]

    true, said = map(labels, sides)
    hits = np.intersect1d(true, said, assume_unique=True)
    size = entities.sum(1)
    pairs = (size * (size - 1)).sum()
    return np.array(
        [
            [
                *np.bincount(found % predicates, minlength=predicates),
                pairs - len(_distinct(labelled // predicates)),
            ]
            for found, labelled in ((hits, np.append(true, said)), (true, true), (said, said))
        ]
    )


def score_relations(
    truths: Sequence[SceneGraphs], predictions: Sequence[SceneGraphs], protocol: str = "strict"
) -> Scores:
    """Each prediction has its truth's frame numbers.

    Predicates that the truth did not look for are left out; those that only the prediction did not
    look for are missed.
    """
    if protocol not in PROTOCOLS:
        raise CatsgError(f"unknown protocol {protocol!r}; choose {' or '.join(PROTOCOLS)}")
    videos = paired(truths, predictions)
    tally = Tally(*np.stack([_count(*video, protocol) for video in videos], 1))

    def figures(draws: Array) -> dict[str, Array]:
        pooled = tally.pooled(draws)
        semantic = Tally(*(counts[:, CLOSE_TO + 1 : -1] for counts in pooled))
        return {
            "micro_f1": pooled.micro_f1,
            "macro_f1": pooled.macro_f1,
            "semantic_micro_f1": semantic.micro_f1,
            "semantic_macro_f1": semantic.macro_f1,
        }

    notes = [
        f"{side} did not look for {', '.join(sorted(names))}: {outcome}."
        for side, graphs, outcome in (
            ("The truth", truths, "not scored there"),
            ("The prediction", predictions, "counted as missed"),
        )
        if (names := {name for video in graphs for name in video.undetermined_predicates})
    ]
    return Scores(
        protocol=PROTOCOLS[protocol],
        **over_videos(figures, [truth.name for truth in truths]),
        per_class=tally.per_class((*truths[0].vocabulary.predicates, NONE)),
        frames=sum(map(len, truths)),
        notes=tuple(notes),
    )
