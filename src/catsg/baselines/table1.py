"""Table 1: how often each relation is annotated."""

from catsg.baselines.reproduction import Request, Row, Table
from catsg.graph.vocabulary import plain
from catsg.pipeline.statistics import statistics

QUICK = {"surgeries": 3, "duration_s": 100, "graphs_only": True}
PAPER = {
    "Holding": 13_380,
    "Activation": 44_552,
    "Pushing": 3_874,
    "Pulling": 11_895,
    "Cutting": 1_925,
    "Inserting": 34_016,
    "Retracting": 23_886,
    "Close to": 1_677_724,
}


def table(request: Request) -> Table:
    found = statistics(request.dataset)
    parts = {"samples": found, **found.by_split}

    def row(predicate: str) -> Row:
        return Row(
            key=plain(predicate),
            name=predicate,
            run=lambda seed: {name: part.relations[predicate] for name, part in parts.items()},
            protocol="list entries of all records; a repeated triplet counts each time",
            paper={"samples": PAPER[predicate]} if predicate in PAPER else {},
            seeded=False,
        )

    close, *semantic = request.dataset.vocabulary.predicates
    return Table(
        title="Table 1: annotated relations",
        figures={name: name.capitalize() for name in parts},
        rows=[row(predicate) for predicate in (*semantic, close)],
    )
