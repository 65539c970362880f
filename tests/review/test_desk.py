"""Two `catsg review` processes on one folder. Desks share nothing but the files."""

import msgspec
import pytest

from catsg import CatsgError
from catsg.formats.edits import read_edits, write_edits
from catsg.review import desk
from catsg.review.desk import Change, Desk, OutOfDate


@pytest.fixture
def desks(case, monkeypatch):
    monkeypatch.setattr(Desk, "report_soon", lambda _: None)
    return Desk(case.folder), Desk(case.folder)


def note(seen_at, text):
    request = {"action": "note", "frame": 1, "text": text}
    return msgspec.convert({"version": seen_at.state()["version"], "request": request}, Change)


def test_nobody_saves_between_another_process_checking_and_writing(case, desks, monkeypatch):
    first, second = desks
    late = note(second, "second")

    def interrupted(folder, edits):
        monkeypatch.setattr(desk, "write_edits", write_edits)
        with pytest.raises(CatsgError, match="another catsg review is saving"):
            second.save(late)
        write_edits(folder, edits)

    monkeypatch.setattr(desk, "LOCK_PATIENCE_S", 0)
    monkeypatch.setattr(desk, "write_edits", interrupted)
    first.save(note(first, "first"))
    with pytest.raises(OutOfDate):
        second.save(late)
    second.save(note(second, "second"))
    assert [edit.text for edit in read_edits(case.folder).done] == ["first", "second"]


def test_another_process_edit_is_noticed_where_file_times_do_not_show_it(desks, monkeypatch):
    monkeypatch.setattr(desk, "_stamp", lambda _: (0,))
    first, second = desks
    late = note(second, "second")
    first.save(note(first, "first"))
    with pytest.raises(OutOfDate):
        second.save(late)
    assert [saved["text"] for saved in second.state()["notes"]] == ["first"]
