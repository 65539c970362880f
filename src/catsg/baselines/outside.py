"""Predictions that were made elsewhere, as a row of a table."""

from pathlib import Path

from catsg.baselines.reproduction import Request, Row, Table
from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery, identity_of
from catsg.pipeline.evaluation import learnt_from, match_surgeries
from catsg.pipeline.predictions import Prediction, open_predictions

_NOT_KNOWN = "not known"


def predictions_for(request: Request, folder: Path) -> list[tuple[Surgery, Prediction]]:
    """Those of the test surgeries."""
    named = {identity_of(p.name): p for p in open_predictions(folder, request.dataset.vocabulary)}
    return [(s, named[name]) for s in request.tested if (name := identity_of(s.name)) in named]


def outside_row(request: Request, table: Table, folder: Path) -> Row:
    if table.score is None:
        raise CatsgError(f"{table.title} takes no outside predictions")
    pairs = predictions_for(request, folder)
    if seen := learnt_from(pairs, table.part):
        raise CatsgError(
            f"{folder}: its model was trained on {len(seen)} of the test surgeries, such as "
            f"{seen[0]}, so it cannot stand beside the other rows"
        )
    truths, predictions, notes = match_surgeries(request.tested, folder, request.dataset.vocabulary)
    figures = table.score(truths, predictions)
    columns = dict.fromkeys(table.rows[0].columns, _NOT_KNOWN)
    online = {prediction.origin and prediction.origin.online for _, prediction in pairs}
    if table.part == "steps" and None not in online:
        columns["Looks ahead"] = "no" if all(online) else "yes"
    if None in online:
        notes.append("They do not say what their model was trained on.")
    return Row(
        key=str(folder),
        name=folder.resolve().name,
        run=lambda seed: figures,
        protocol=" ".join([f"outside predictions; {table.score_protocol}.", *notes]),
        columns=columns,
        seeded=False,
        settings=figures,
    )
