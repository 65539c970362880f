import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from catsg import CATSG, CatsgError, SceneGraphs, Vocabulary
from catsg.formats.label_tables import read_labels
from catsg.formats.tables import integers, numbers, rates, read_csv, seconds, write_csv


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / "labels.csv"

    return write


def labelled(path):
    """Records once a second, 10 frames apart."""
    blank = SceneGraphs.blank(CATSG, range(1, 61, 10), range(6))
    return read_labels(path, CATSG).onto(blank)


@pytest.mark.parametrize(
    "text",
    [
        "step,start_s,end_s\nIncision,0.5,2.5\nSuturing,4,5\n",
        "\ufeffStep;Start S;END_S\r\nincision;0,5;2,5\r\n\r\n;;\r\n suturing ;4;5\r\n",
        'Steps of case 7,,\n\nstep,start,end\nIncision,"0,5", "2,5"\nSuturing,4,5',
        "sep=;\nphase;start;end;note\rIncision;0:00,5;00:02.5;x\rSuturing;0:00:04;5 s;\r",
        "step\tstart_frame\tend_frame\nSuturing\t41\t41\nIncision\t2\t21\n",
        "Frame,Steps\n1,0\n11,3\n21,3.0\n31,0\n41,16\n51,0\n",
        "time,step\n0,Idle\n1,Incision\n2,Incision\n3,Idle\n4,Suturing\n5,Idle\n",
    ],
)
def test_steps_read_the_same_however_they_were_saved(file, text):
    assert labelled(file(text)).steps.tolist() == [0, 3, 3, 0, 16, 0]


def test_rows_per_frame_say_nothing_about_a_long_gap(file):
    steps = labelled(file("frame,step\n1,3\n2,3\n3,3\n50,4\n51,4\n")).steps
    assert steps.tolist() == [3, -1, -1, -1, -1, 4]


@pytest.mark.parametrize(
    "text",
    [
        "Frame,Rycroft canula,cotton,to_be_evaluated\n1,0,0.5,1\n11,1,0,1\n21,1,1,0\n31,0,,1\n",
        "frame;Rycroft cannula;Cotton;remark\n1;no;0,5;dark\n11;X;0\n21;TRUE;1\n31;;\n",
        "instrument,start_s,end_s\nRycroft Cannula,1,3\nCotton,2,3\n",
    ],
)
def test_tools_come_as_columns_or_as_rows_and_disagreement_is_absence(file, text):
    present = labelled(file(text)).present
    assert list(zip(*present.nonzero(), strict=True)) == [(1, 10), (2, 10), (2, 26)]


def test_a_table_without_rows_says_that_nothing_happened(file):
    graphs = labelled(file("subject,predicate,object,start_s,end_s\n"))
    assert (len(graphs.relations), graphs.provenance) == (0, {"relations": "human labels"})


def test_overlapping_interactions_give_each_triplet_once(file):
    text = "tool,verb,target,start,end\nHand,Holding,Skin,0,2\nHand,Holding,Skin,1,3\n"
    graphs = labelled(file(text))
    assert [row[:4] for row in graphs.relations.tolist()] == [(n, 2, 1, 5) for n in range(3)]
    assert graphs.provenance == {"relations": "human labels"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame,step\n1,Idle\n\n9,Incisoin\n", r"line 4 \(frame 9\).*nearest known is 'Incision'"),
        ("frame,step\n1,19\n", "no step has the id 19"),
        ("frame,cottn\n1,1\n", "nearest known is 'Cotton'"),
        ("frame,cotton\n1,2\n", "not 0 or 1"),
        ("step,start,end\nIdle,0,5,2,5\n", "line 2 has more cells"),
        ("step;start;end\nIdle;1,250;2\n", "decimal comma or a thousands separator"),
        ("step,start,end\nIdle,soon,2\n", "line 2: start_s 'soon' is not a time"),
        ("step,start,end\nIdle,3,2\n", "ends before it starts"),
        ("step,start,end\nIdle,0,9\nIdle,1,2\nIncision,3,4\n", "lines 2 and 4 give different"),
        ("time,step\n0:00,Idle\n0:20,Incision\n1:30,Suturing\n", "not when it ends"),
        (
            "step,start,end\nIdle,0,00:20:00\nIncision,20,01:30:00\nIdle,90,02:45:00\n",
            "line 3: end_s '01:30:00' may be mm:ss",
        ),
        ("step,frame,Frame\nIdle,1,2\n", "two columns"),
        ("video,tool,frame\na,Cotton,1\nb,Cotton,1\n", "several videos"),
        ("step,when\nIdle,1\n", "needs the columns frame"),
        ("frame,subject,object\n1,Hand,Skin\n", "no predicate"),
        ("step,frame\nIdle,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_name_and_the_cause(file, text, message):
    with pytest.raises(CatsgError, match=f"labels.csv: .*{message}"):
        read_labels(file(text), CATSG)


@pytest.mark.parametrize(
    ("parse", "cells", "values"),
    [
        (numbers, ["1,250", "0,5"], [1.25, 0.5]),
        (numbers, ["1,250", "0.5"], [1250, 0.5]),
        (numbers, ["1.250,5", "2 000"], [1250.5, 2000]),
        (integers, ["1.250", "7"], [1250, 7]),
        (integers, ["1,250", "7"], [1250, 7]),
        (integers, ["1.4380E+04", "7"], [14380, 7]),
        (integers, ["1.000", "7.0"], [1, 7]),
        (seconds, ["1:02:03", "75:00", "3"], [3723, 4500, 3]),
    ],
)
def test_a_column_gives_away_its_decimal_mark(parse, cells, values):
    assert parse(pl.DataFrame({"x": cells}), "x").tolist() == values


def test_formulas_are_written_as_text_and_numbers_as_numbers(tmp_path):
    table = pl.DataFrame({"=a": ["=1+1", "@x", " -y", "ok"], "n": [-1, 2, 3, 4]})
    write_csv(table, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=a,n\n'=1+1,-1\n'@x,2\n' -y,3\nok,4\n"


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("a=+-@'\",; \nä1", min_size=1).map(str.strip).filter(bool), max_size=5))
def test_text_survives_a_round_trip(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("trip") / "a.csv"
    write_csv(pl.DataFrame({"n": range(len(texts)), "text": pl.Series(texts, dtype=str)}), path)
    assert read_csv(path, ["n", "text"])["text"].to_list() == texts


def test_column_names_may_carry_their_unit(file):
    text = "Step,Start time (mm:ss),End (s)\nIncision,0:00.5,2.5\nSuturing,0:04,5\n"
    assert labelled(file(text)).steps.tolist() == [0, 3, 3, 0, 16, 0]


def test_names_match_however_their_letters_are_encoded():
    vocabulary = Vocabulary((), (), (), ("R\u00e9section", "\u0915\u093e", "\u0915\u093f"))
    assert vocabulary.ids("step", ["Re\u0301section", "\uff32\u00e9section", "\u0915\u093f"]) == [
        0,
        0,
        2,
    ]


def test_a_rate_is_a_number_or_a_ratio_and_a_bad_one_is_quoted_whole():
    assert rates(pl.DataFrame({"fps": ["25", "60 / 2"]}), "fps").tolist() == [25, 30]
    with pytest.raises(CatsgError, match="'n/a' is not a number"):
        rates(pl.DataFrame({"fps": ["n/a"]}), "fps")
