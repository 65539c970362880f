"""The command line. `NAME.py` and `GROUP_NAME.py` each hold one function, `command`.

They import the code behind them inside that function, which keeps `--help` instant.
"""

import pkgutil
import sys
from importlib import import_module

import typer

from catsg.errors import CatsgError

_GROUPS = {
    "data": "Count, check, convert and build data sets.",
    "train": "Train one part of a model.",
    "evaluate": "Score predictions against the truth.",
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Scene graphs, surgical steps and technique from cataract-surgery video.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    groups = {name: typer.Typer(help=text, no_args_is_help=True) for name, text in _GROUPS.items()}
    for module in pkgutil.iter_modules(__path__):
        if not module.name.startswith("_"):
            group, _, name = module.name.rpartition("_")
            groups.get(group, app).command(name)(import_module(f"{__name__}.{module.name}").command)
    for name, commands in groups.items():
        app.add_typer(commands, name=name)
    return app


def main() -> None:
    try:
        build_app()(prog_name="catsg")
    except CatsgError as error:
        sys.exit(f"catsg: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"catsg: {place}{error.strerror or error}")
