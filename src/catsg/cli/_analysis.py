"""Options that `analyze` and `live` share."""

import math
from typing import Annotated

from typer import BadParameter, Option


def _a_number(value: float) -> float:
    if math.isnan(value):
        raise BadParameter("not a number")
    return value


AllPredicates = Annotated[
    bool,
    Option("--all-predicates", help="Keep the relations that only simulation has taught."),
]
LimbusMm = Annotated[
    float,
    Option(
        "--limbus-mm", min=5, max=20, callback=_a_number, help="The cornea's diameter, as scale."
    ),
]
