import re
import runpy
import tomllib
from pathlib import Path

import numpy as np

import catsg
from catsg.video.writing import VideoWriter

GUIDE = Path(__file__).parents[1] / "docs" / "plugins.md"


def install(folder):
    """The guide's files, and what `pip install` would record of them."""
    blocks = re.findall(r"```\w+\n# (\S+)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)
    for name, text in blocks:
        (folder / name).write_text(text, "utf-8")
    project = tomllib.loads(dict(blocks)["pyproject.toml"])["project"]
    record = folder / "my_parts-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {project['name']}\n", "utf-8")
    ((group, loaders),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{kind} = {loader}" for kind, loader in loaders.items())]
    (record / "entry_points.txt").write_text("\n".join(lines), "utf-8")


def test_the_guides_parts_analyze_a_video(tmp_path, monkeypatch, cli):
    install(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    colours = runpy.run_path("make_model.py")["colours"]
    picture = np.full((144, 256, 3), colours["Cornea"], np.uint8)
    picture[32:112, 88:168] = colours["Iris"]
    picture[48:96, 104:152] = colours["Pupil"]
    with VideoWriter(tmp_path / "eye.mp4", picture.shape[:2], 5) as video:
        for frame in range(10):
            picture[64:80, :48] = colours["Primary Knife" if frame >= 5 else "Cornea"]
            video.write(picture)

    outcome = cli("analyze", "eye.mp4", "-o", "results", "--model", "my-model")

    assert outcome.status == 0, outcome.err
    graphs = catsg.load("results/eye")
    events = graphs.events_table().select("subject", "predicate", "object", "start_s", "end_s")
    assert events.rows() == [("Primary Knife", "Cutting", "Cornea", 1.0, 2.0)]
    assert "Holding" in graphs.undetermined_predicates
