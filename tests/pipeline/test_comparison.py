import json

import pytest

from tests.pipeline.analyzed import result, surgery


@pytest.fixture
def results(tmp_path):
    for seconds in range(4, 11):
        result(tmp_path / f"case{seconds}", surgery(seconds))
    return tmp_path


def compare(cli, folder, first, second, *more):
    outcome = cli("compare", folder / first, folder / second, "-o", folder, "--json", *more)
    found = json.loads(outcome.out)
    durations = {row["step"]: row["measures"]["duration_s"] for row in found["rows"]}
    return durations, found["trend"], (folder / "comparison.html").read_text(encoding="utf-8")


def test_two_surgeries_are_set_side_by_side_by_step(cli, results):
    durations, _, page = compare(cli, results, "case4", "case9")
    pairs = {step: (row["value"], row["median"]) for step, row in durations.items()}
    assert pairs == {None: (8, 13), "Incision": (4, 9), "Idle": (4, 4)}
    assert "Step by step" in page and "0:09" in page and str(results) not in page


def test_a_surgery_is_ranked_among_the_others_without_itself(cli, results):
    durations, trend, page = compare(cli, results, "case7", ".")
    assert (durations["Incision"]["others"], durations["Incision"]["percentile"]) == (6, 50)
    assert [case["steps"]["Incision"]["duration_s"] for case in trend] == list(range(4, 11))
    assert "P50" in page


def test_the_trend_has_only_what_the_surgeon_did_in_the_order_of_dates(cli, results):
    (results / "cases.csv").write_text(
        "recording,surgeon,date,steps\ncase4,<b>T1,2025-03-01,\ncase5,<b>T1,2025-02-01,none\n"
        "case6,T2,2025-01-01,\ncase7,<b>T1,2025-01-15,Incision\n"
    )
    durations, trend, page = compare(cli, results, "case7", ".")
    own = [(case["name"], list(case["steps"]), bool(case["whole"])) for case in trend]
    assert own == [
        ("case7", ["Incision"], False),
        ("case5", [], False),
        ("case4", ["Incision", "Idle"], True),
    ]
    assert (durations[None]["percentile"], durations["Incision"]["percentile"]) == (None, 50)
    assert "&lt;b&gt;T1" in page and "<b>T1" not in page
    few = compare(cli, results, "case7", ".", "--surgeon", "T2")[0]["Incision"]
    assert (few["others"], few["median"], few["percentile"]) == (1, 6, None)


def test_surgeries_from_different_models_are_said_not_to_be_comparable(cli, results):
    assert "different models" not in compare(cli, results, "case7", ".")[2]
    result(results / "case4", surgery(4), digest="fine-tuned")
    assert "2 different models" in compare(cli, results, "case7", ".")[2]
