"""The review app as people use it: a real server, real Chromium, the keyboard and the mouse."""

import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from catsg import CATSG
from catsg.formats.edits import read_edits
from catsg.inference.model_folder import Model


class Server:
    def __init__(self, results):
        self.results, self.port = results, 0
        self.start()

    def start(self):
        words = ["review", self.results, "--port", str(self.port), "--no-browser"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "catsg", *words], stdout=subprocess.PIPE, text=True
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:")
        self.port = int(self.address.strip("/").rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()


class Reviewer:
    def __init__(self, page, server):
        self.page = page
        page.goto(server.address)
        page.get_by_role("link", name="case").click()
        self.sees(0)

    def sees(self, record):
        expect(self.page.locator("canvas")).to_have_attribute("data-picture", str(record))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def go(self, record):
        self.page.evaluate(f"location.hash = 't={record / 5}'")
        self.sees(record)

    def answer(self, key, **fields):
        self.press(key)
        dialog = self.page.locator("dialog")
        expect(dialog).to_be_visible()
        for name, value in fields.items():
            field = dialog.locator(f"[name={name}]")
            if name in ("text", "comment", "by"):
                field.fill(value)
            else:
                field.select_option(label=value)
        self.press("Enter")
        expect(dialog).to_have_count(0)

    def saved(self, what):
        expect(self.page.locator("#saved")).to_have_text(f"Saved: {what}")

    def drag(self, bar, share, records):
        """From a share of the way along a bar, by a number of records."""
        box, track = bar.bounding_box(), self.page.locator(".steps .track").bounding_box()
        x, y = box["x"] + 2 + share * (box["width"] - 4), box["y"] + box["height"] / 2
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + records * track["width"] / 60, y, steps=2)
        self.page.mouse.up()


@pytest.fixture
def server(case, browser):
    running = Server(case.folder.parent)
    yield running
    running.kill()


def events(case):
    table = case.result().graphs.events_table()
    return [(*row[:3], round(row[3] * 5), round(row[4] * 5)) for row in table.rows()]


def test_a_review_survives_a_killed_server_and_fine_tunes_the_model(
    case, page, server, cli, tmp_path
):
    me = Reviewer(page, server)
    me.press("Space")
    expect(page.locator("#time")).not_to_contain_text("0:00.0")
    me.press("Space", "u")
    me.sees(35)
    assert page.frame_on_show() == case.frames[35]

    me.go(22)
    me.press("Shift+ArrowRight", "i", "ArrowRight", "ArrowRight", "ArrowRight", "o")
    me.answer("a", predicate="Pushing", object="Pupil")
    me.saved("marking of Pushing")
    me.go(14)
    me.press("e", "x")
    me.saved("split of Cutting")
    me.press("Delete")
    me.saved("deletion of Cutting")
    me.go(8)
    me.press("b")
    me.saved("step Incision")
    me.answer("s", step="Suturing")
    me.press("z")
    me.saved("undid step Suturing")
    me.answer("t", name="Stop and Chop")
    me.go(20)
    me.answer("r", to="Secondary Knife")
    expect(page.locator("#in-view")).to_have_text("Secondary Knife")
    me.answer("n", text="<b>shallow</b> tunnel", by="A. Reviewer")
    me.answer("d", object="Cotton")
    for x, y in [(400, 90), (500, 90), (500, 180), (400, 180)]:
        page.locator("canvas").click(position={"x": x, "y": y})
    me.press("Enter")
    me.saved(f"outlines of frame {case.frames[20]}")
    me.press("c")
    me.saved(f"confirmed outlines of frame {case.frames[20]}")
    me.press("v")
    page.get_by_label("Inserting (1)").check()
    me.press("Enter")
    me.saved("approval")

    server.kill()
    me.press("z")
    expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.locator("#status")).to_have_text("Approved")
    server.start()
    me = Reviewer(page, server)
    me.go(20)
    expect(page.locator("#status")).to_have_text("Approved")
    expect(page.locator("#technique")).to_have_text("Stop and Chop")
    expect(page.locator("#notes")).to_contain_text("<b>shallow</b> tunnel")
    expect(page.locator("#in-view li")).to_have_text(["Secondary Knife", "Cotton"])
    expect(page.locator("#hint")).to_contain_text("outlines are confirmed")
    assert events(case) == [
        ("Secondary Knife", "Cutting", "Cornea", 12, 14),
        ("Ph. Handpiece", "Inserting", "Cornea", 40, 45),
        ("Ph. Handpiece", "Pushing", "Pupil", 47, 51),
    ]
    graphs, masks = case.result().confirmed()
    assert np.flatnonzero(graphs.steps == CATSG.id("step", "Incision")).tolist() == [*range(8, 30)]
    assert CATSG.id("object", "Cotton") in masks[case.frames[20]]

    tuned = tmp_path / "tuned"
    options = ["--from", "default", "--steps", 2, "--device", "cpu"]
    outcome = cli("train", "steps", case.folder.parent, "-o", tuned, *options)
    assert outcome.status == 0, outcome.err
    before, after = Model().parts["steps"], Model(tuned).parts["steps"]
    assert set(after.trained_on) - set(before.trained_on) == {read_edits(case.folder).fingerprint}
    assert after.digest != before.digest


def test_a_dialog_opened_in_the_instant_of_a_seek_offers_the_new_scenes_instrument(page, server):
    me = Reviewer(page, server)
    # In one turn of the page's event loop, so the old scene is sure to be on show still.
    at_once = """(key) => [{ key: "ArrowRight", shiftKey: true }, { key }].forEach((press) =>
        document.body.dispatchEvent(new KeyboardEvent("keydown", { ...press, bubbles: true })))"""
    for key, field in [("a", "subject"), ("r", "instrument"), ("d", "object")]:
        me.go(22)
        page.evaluate(at_once, key)
        chosen = page.locator(f"dialog [name={field}] option:checked")
        expect(chosen).to_have_text("Phacoemulsification Handpiece")
        me.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
        me.go(47)


def test_a_delete_that_waits_for_a_save_spares_what_is_clicked_meanwhile(case, page, server):
    me, held = Reviewer(page, server), []
    page.route("**/edits", lambda route: held.append(route), times=1)
    page.locator("[data-interaction='0']").first.click()
    with page.expect_request("**/edits"):
        me.press(".", "Delete")
    page.locator(".bar[data-interaction='1']").click()
    held[0].continue_()
    expect(page.locator("#message")).to_contain_text("Not done")
    assert len(events(case)) == 2


def test_the_mouse_moves_intervals_and_a_stale_tab_is_told(case, page, server):
    me, other = Reviewer(page, server), Reviewer(page.context.new_page(), server)
    # A tab that comes back to the front catches up by itself; this one stays behind.
    other.page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    me.drag(page.locator("[data-interaction='0']").first, 0.5, 4)
    me.saved("change of Cutting")
    me.drag(page.locator(".steps .bar", has_text="Nucleus"), 0, -3)
    me.saved("step Nucleus Breaking")
    me.drag(page.locator(".bar[data-interaction='1']"), 1, 6)
    me.saved("change of Inserting")
    assert [event[3:] for event in events(case)] == [(16, 24), (40, 51)]
    assert case.result().graphs.steps[36:38].tolist() == [0, CATSG.id("step", "Nucleus Breaking")]

    other.press("z")
    expect(other.page.locator("#message")).to_contain_text("changed in another tab")
    expect(other.page.locator(".bar.by-person")).to_have_count(2)
    assert len(read_edits(case.folder).done) == 3


def test_a_surgery_is_marked_from_nothing_and_sent_back(case, page, server):
    me = Reviewer(page, server)
    me.answer("Shift+X")
    me.go(12)
    me.answer("s", step="Incision")
    me.answer("a", predicate="Cutting")
    me.press(".", "Shift+ArrowRight", "Shift+O", "z")
    me.saved("undid change of Cutting")
    me.press("y")
    me.saved("change of Cutting")
    me.answer("Enter", object="Cornea")
    me.press("Shift+ArrowRight", "Shift+I")
    expect(page.locator("#message")).to_contain_text("before it starts")
    me.answer("h")
    expect(page.locator("#status")).to_have_text("Ready for review")
    me.answer("Shift+V", comment="it ends earlier")
    expect(page.locator("#comments")).to_contain_text("Sent back: it ends earlier")
    assert events(case) == [("Primary Knife", "Cutting", "Cornea", 13, 38)]
    assert case.result().graphs.steps[11:13].tolist() == [-1, CATSG.id("step", "Incision")]
