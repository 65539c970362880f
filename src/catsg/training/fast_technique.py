"""Fitting the `fast` technique model. A surgery is one example, so the model is a small one."""

from collections.abc import Sequence

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from catsg.errors import CatsgError
from catsg.graph.scene_graphs import UNDETERMINED, SceneGraphs
from catsg.inference.fast_technique import FastTechnique, standardised
from catsg.inference.model_folder import Part
from catsg.inference.technique_features import Array, TechniqueFeatures, technique_records
from catsg.training.provenance import source_of

FREEDOMS = (0.01, 0.05, 0.3, 2.0)
"""scikit-learn's C, the inverse of the penalty on the weights."""
_NEVER = -30.0


def technique_of(graphs: SceneGraphs) -> int:
    """The commonest label during the technique's step, or `UNDETERMINED`."""
    labels = technique_records(graphs).techniques
    labels = labels[labels != UNDETERMINED]
    return int(np.bincount(labels).argmax()) if len(labels) else UNDETERMINED


def _best_freedom(rows: Array, labels: Array, seed: int) -> float:
    """By cross-validation among the training surgeries, where there are enough of each kind."""
    folds = min(4, np.unique(labels, return_counts=True)[1].min())
    if folds < 2:
        return FREEDOMS[1]
    split = StratifiedKFold(folds, shuffle=True, random_state=seed)

    def loss(freedom: float) -> float:
        regression = LogisticRegression(C=freedom)
        return log_loss(
            labels, cross_val_predict(regression, rows, labels, cv=split, method="predict_proba")
        )

    return min(FREEDOMS, key=loss)


def fit_fast_technique(
    surgeries: Sequence[SceneGraphs], seed: int = 0, relations: bool = True, positions: bool = True
) -> FastTechnique:
    """Surgeries without a technique label are passed over."""
    names = surgeries[0].vocabulary.techniques
    labelled = [graphs for graphs in surgeries if technique_of(graphs) != UNDETERMINED]
    labels = np.array([technique_of(graphs) for graphs in labelled], int)
    if len(set(labels)) < 2:
        found = f"only {names[labels[0]]}" if len(labels) else "none"
        raise CatsgError(f"training needs surgeries of at least two techniques, and has {found}")
    steps = [technique_records(graphs) for graphs in labelled]
    features = TechniqueFeatures.of(steps, relations, positions)
    measured = np.ma.masked_invalid([features.read(step) for step in steps])
    centre, spread = measured.mean(0).filled(0), np.maximum(measured.std(0).filled(1), 1e-3)
    rows = standardised(measured.filled(np.nan), centre, spread)
    regression = LogisticRegression(C=_best_freedom(rows, labels, seed)).fit(rows, labels)
    # Of two classes, scikit-learn describes the second alone.
    described = regression.classes_[-len(regression.coef_) :]
    weights, biases = np.zeros((len(names), rows.shape[1])), np.full(len(names), _NEVER)
    biases[regression.classes_] = 0
    weights[described], biases[described] = regression.coef_, regression.intercept_
    return FastTechnique(
        features, centre.tolist(), spread.tolist(), weights.tolist(), biases.tolist()
    )


def train_fast_technique(
    surgeries: Sequence[SceneGraphs], seed: int = 0, relations: bool = True, positions: bool = True
) -> tuple[Part, dict[str, bytes]]:
    fitted = fit_fast_technique(surgeries, seed, relations, positions)
    seen = {technique_of(graphs) for graphs in surgeries}
    part = Part(
        kind="fast-technique",
        source=source_of(surgeries, "technique"),
        config={},
        units=surgeries[0].units if fitted.features.points else None,
        unseen=tuple(n for i, n in enumerate(surgeries[0].vocabulary.techniques) if i not in seen),
        recipe={"relations": relations, "positions": positions},
        seed=seed,
    )
    return part, {"regression.json": msgspec.json.encode(fitted)}
