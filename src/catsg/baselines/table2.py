"""Table 2: the size of a data set."""

from catsg.baselines.reproduction import Figures, Request, Row, Table
from catsg.baselines.table1 import QUICK
from catsg.pipeline.statistics import statistics

__all__ = ["QUICK", "table"]

HEADINGS = {
    "videos": "Videos",
    "minutes": "Mean duration (min)",
    "frames": "Annotated frames",
    "unique_objects": "Unique objects",
    "unique_relations": "Unique relations",
    "annotated_relations": "Annotated relations",
}
PAPER = dict(zip(HEADINGS, (50, 11, 164_162, 29, 9, 1_811_252), strict=True))


def table(request: Request) -> Table:
    def sizes(seed: int) -> Figures:
        found = statistics(request.dataset)
        minutes = {"minutes": found.mean_duration_s / 60} if found.mean_duration_s else {}
        return {name: getattr(found, name) for name in HEADINGS if name != "minutes"} | minutes

    row = Row(
        key="size",
        name=request.dataset.name,
        run=sizes,
        protocol="objects and relations that occur at least once; relations as in Table 1",
        departures=['its 9 relations presumably include "none", which is not counted here'],
        paper=PAPER,
        seeded=False,
    )
    notes = ["The paper's rows for 4D-OR and CholecT45 come from giving those data sets as DATA."]
    return Table(title="Table 2: size of the data set", figures=HEADINGS, rows=[row], notes=notes)
