import json
from pathlib import Path

import pytest

import catsg


def test_the_demo_scores_as_evaluate_does_and_can_run_again(cli, tmp_path):
    printed = cli("demo", "-o", tmp_path, "--duration", 2)
    assert printed.status == 0 and "scores on simulated data" in printed.out
    demo = json.loads(cli("demo", "-o", tmp_path, "--duration", 12, "--json").out)
    report = Path(demo["report"])
    assert report.is_file() and printed.out.endswith(f"Report: {report}\n")
    assert not catsg.load(report.parent).undetermined_predicates
    scores = catsg.evaluate("relations", tmp_path / "truth", report.parent)
    assert demo["simulated_scores"]["relations"]["figures"] == pytest.approx(scores.figures)
    assert scores.per_class["Close to"]["f1"] > 80
