from datetime import date

import pytest

from catsg import CATSG, CatsgError
from catsg.formats.cases import Case, read_cases


def cases(tmp_path, text):
    (tmp_path / "cases.csv").write_text(text, encoding="utf-8")
    return read_cases(tmp_path / "cases.csv", CATSG, ["Case 1", "b"])


def test_a_row_names_its_recording_by_file_and_its_steps_in_any_spelling(tmp_path):
    text = "Video;Surgeon;Own steps\nC:\\films\\case_1.MP4;T1;incision, irrigation/aspiration\n"
    steps = frozenset({"Incision", "Irrigation/Aspiration"})
    assert cases(tmp_path, text) == {"Case 1": Case("T1", None, steps)}


@pytest.mark.parametrize(
    ("day", "other"),
    [
        ("2025-02-01 00:00:00", ""),
        ("1.2.2025", ""),
        ("1-Feb-25", ""),
        ("01/02/2025", "13/02/2025"),
        ("2/1/25", "2/13/25"),
    ],
)
def test_dates_are_read_wherever_their_order_is_clear(tmp_path, day, other):
    assert cases(tmp_path, f"recording,date\nb,{day}\nc,{other}\n")["b"].date == date(2025, 2, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("b,01/02/2025,", "line 2.*day or the month first"),
        ("b,soon,", "line 2.*not a date"),
        ("b,,Incison", "line 2.*nearest known is 'Incision'"),
        ("b,,\nB.mp4,,", "line 3.*repeated"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_line(tmp_path, rows, message):
    with pytest.raises(CatsgError, match=message):
        cases(tmp_path, f"recording,date,steps\n{rows}\n")
