import re
from pathlib import Path

import pytest
import typer

from catsg.cli import build_app

PAGE = (Path(__file__).parents[1] / "docs" / "commands.md").read_text("utf-8")
ROWS = dict(re.findall(r"^\| `catsg ([a-z]+(?: [a-z]+)?)(.*)$", PAGE, re.MULTILINE))


def commands(command, words=()):
    """Each command's name, with its options."""
    if not hasattr(command, "commands"):
        yield " ".join(words), {o for p in command.params for o in (*p.opts, *p.secondary_opts)}
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, (*words, name))


COMMANDS = dict(commands(typer.main.get_command(build_app())))


def test_the_page_lists_every_command_and_no_other():
    assert set(ROWS) == set(COMMANDS)


@pytest.mark.parametrize("name", ROWS)
def test_the_options_in_a_commands_row_exist(name):
    assert set(re.findall(r"[ `](--?[a-z][a-z-]*)", ROWS[name])) <= COMMANDS[name]
