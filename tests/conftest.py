import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from catsg.cli import main

# PyTorch slows down many times over when its threads outnumber the free cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("CATSG_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "cadis").is_dir():
        pytest.skip("the real data sets are not here; CATSG_DATA names their folder")
    return folder


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command line in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["catsg", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code or 0
        return Outcome(1, out, err + code) if isinstance(code, str) else Outcome(code, out, err)

    return run
