import re
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from catsg import CATSG, SceneGraphs
from catsg.review.playback import thinned
from catsg.review.sharing import Sharing, share

MARKUP = "</script><img src=x onerror=\"document.title='run'\">"


def text_of(path):
    return Path(path).read_text(encoding="utf-8")


def shows(page, record):
    expect(page.locator("canvas")).to_have_attribute("data-picture", str(record))


def test_no_flag_never_reads_as_no_complication(case):
    html = text_of(case.folder / "report.html")
    assert "That does not mean that there was no complication" in html
    assert "Looked for and not found: Implant Ejection, Vitrectomy, Manual Aspiration." in html
    assert "<b>Steps:</b> Suturing." in html and "<b>Instruments:</b> Cotton." in html
    assert "Model trained on simulation" in html
    assert str(case.video.parent) not in html


def test_the_report_and_its_measures_use_the_corrections_also_after_analyzing_again(case, cli):
    case.edit("step", span={"step": "Vitrectomy", **case.span(0, 9)})
    case.edit("note", frame=case.frames[5], text="vitreous here")
    for write in (lambda: cli("report", case.folder.parent), case.analyze):
        (case.folder / "report.html").unlink()
        write()
        html = text_of(case.folder / "report.html")
        assert "Unusual: Vitrectomy" in html and "vitreous here" in html
        assert re.search(r'Vitrectomy</a></td>\s*<td class="number">0:02<', html)
        assert "with 1 edit by a person" in html


def test_a_shared_report_names_no_file_or_person_and_its_video_is_cropped(case, cli, tmp_path):
    case.edit("note", frame=case.frames[5], text="watch the wound", by="Dr Roe")
    case.edit("approve", steps=True, by="Dr Roe")
    case.analyze(name="Jane Doe")
    outcome = cli("report", case.folder, "--share", "-o", tmp_path / "out")
    report = Path(outcome.out.strip())
    assert re.fullmatch(r"case-[0-9a-f]{6}", report.parent.name)
    assert sorted(path.name for path in report.parent.iterdir()) == ["report.html", "video.mp4"]
    assert not re.search("Jane|Dr Roe", text_of(report)) and "watch the wound" in text_of(report)
    with av.open(str(report.parent / "video.mp4")) as video:
        (stream,) = video.streams
        # The limbus has a radius of 45 pixels.
        assert (stream.codec_context.width, stream.codec_context.height) == pytest.approx(
            (113, 113), abs=4
        )
        assert "creation_time" not in video.metadata


def test_footage_without_an_eye_is_not_handed_on(case, tmp_path):
    result = case.result()
    result.model_graphs.assessed[:5] = result.model_graphs.assessed[30:35] = False
    report = share(result, Sharing(tmp_path, "teaching"))
    with av.open(str(report.parent / "video.mp4")) as video:
        frames = list(video.decode())
    assert len(frames) == pytest.approx(11 * 29.19, abs=3)
    black = [frame.time + 1 for frame in frames if frame.to_ndarray(format="gray").max() < 30]
    assert (black[0], black[-1]) == pytest.approx((5.8, 7), abs=0.1)


def test_shared_stills_are_cropped_and_named_by_frame_alone(case, tmp_path):
    case.analyze_stills()
    report = share(case.result(), Sharing(tmp_path, "teaching", "0.25,0,0.75,1"))
    assert "stills #1" not in text_of(report) and '"stills":["1.jpg","6.jpg"' in text_of(report)
    with Image.open(report.parent / "6.jpg") as still:
        assert still.size == (128, 144)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--share", "--crop", "0.9,0,0.1,1"], "left, top, right and bottom"),
        (["--share", "--crop", "0,0,0.001,1"], "at least 5%"),
        (["--share", "--name", "../elsewhere"], "letters, digits"),
        (["--name", "one"], "go with --share"),
        (["--limbus-mm", "0"], "not plausible"),
    ],
)
def test_mistaken_options_are_named(case, cli, options, reason):
    outcome = cli("report", case.folder, *options)
    assert outcome.status == 1 and reason in outcome.err


def test_simplified_outlines_keep_their_shapes(case):
    outlines = case.result().outlines
    simpler = thinned(outlines, 0.75)
    assert len(simpler.points) == int(0.75 * len(outlines.points))
    assert (simpler.mask(20) == case.mask(20)).mean() > 0.98


def test_a_playable_copy_is_made_on_request_and_comes_first(case, cli):
    assert cli("report", case.folder, "--copy").status == 0
    (copy,) = case.folder.glob("playable-*.mp4")
    links = f'"urls":["{copy.name}","./../../Jane%20Doe%20%231.mp4"]'
    assert links in text_of(case.folder / "report.html")


def test_another_recording_in_the_videos_place_is_not_linked(case, cli):
    with case.video.open("ab") as video:
        video.write(b"the next patient")
    assert cli("report", case.folder).status == 0
    assert '"urls":[]' in text_of(case.folder / "report.html")


@pytest.mark.parametrize(("file", "part"), [("outlines.npz", b"PK"), ("summary.json", b"whole")])
def test_a_damaged_result_costs_only_its_own_report(case, cli, file, part):
    damaged = shutil.copytree(case.folder, case.folder.with_name("a"))
    (damaged / file).write_bytes((damaged / file).read_bytes().replace(part, b"xx"))
    outcome = cli("report", case.folder.parent)
    assert (outcome.status, outcome.out.strip()) == (1, str(case.folder / "report.html"))
    assert str(damaged / file) in outcome.err


def test_the_notebook_timeline_places_steps_and_keeps_names_as_text():
    graphs = SceneGraphs.blank(CATSG, np.arange(1, 11), np.arange(10) / 5).replace(name=MARKUP)
    graphs.steps[2:7] = CATSG.id("step", "Incision")
    html = graphs._repr_html_()
    assert re.search(r'title="Incision[^>]*left:20.0%;width:50.0%', html)
    assert "Not determined" in html and "<img" not in html and "<script" not in html
    assert "frame 3 to 7" in graphs.replace(times=None)._repr_html_()
    assert "0 records" in graphs[:0]._repr_html_()


def test_the_report_plays_from_disk_and_stops_on_the_analyzed_frames(case, page):
    case.edit("note", frame=case.frames[45], text=MARKUP, by=MARKUP)
    case.analyze(name=MARKUP)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((case.folder / "report.html").as_uri() + "#t=3")
    shows(page, 15)
    assert page.frame_on_show() == case.frames[15]
    expect(page.locator("#doing")).to_contain_text("Cutting → Cornea")
    # The knife's mask tints the white of the eye at the left edge, but not above it.
    page.keyboard.press("g")
    knife, beside = page.colours((20, 80), (20, 60))
    assert knife[0] < beside[0] - 20

    for key in ["Shift+ArrowRight", "ArrowRight", "j", "ArrowLeft", "ArrowLeft"]:
        page.keyboard.press(key)
    shows(page, 38)
    assert page.frame_on_show() == case.frames[38]
    page.locator("#notes a").click()
    shows(page, 45)
    expect(page.locator("#caption")).to_have_text(MARKUP)
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert page.locator("img").count() == 0

    page.locator(".steps .bar", has_text="Incision").click()
    expect(page.locator("#step")).to_have_text("Incision")
    page.select_option("#speed", "4")
    page.keyboard.press("Space")
    expect(page.locator("#step")).to_have_text("Nucleus Breaking")
    assert all(url.startswith(("file:", "data:")) for url in asked)


def test_a_video_that_starts_late_or_was_cut_for_sharing_stays_in_step(case, page, tmp_path):
    late = case.video.with_name("late.mp4")
    with av.open(str(case.video)) as source, av.open(str(late), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.pts, packet.dts = packet.pts + 450_000, packet.dts + 450_000
            packet.stream = stream
            target.mux(packet)
    case.video = late
    case.analyze()
    result = case.result()
    result.model_graphs.assessed[:7] = False
    for report in (case.folder / "report.html", share(result, Sharing(tmp_path, "cut", "0,0,1,1"))):
        page.goto(report.as_uri() + "#t=4")
        shows(page, 20)
        assert page.frame_on_show() == case.frames[20]


def test_without_its_video_the_report_still_plays_the_outlines(case, page):
    case.video.unlink()
    page.goto((case.folder / "report.html").as_uri() + "#t=7.5")
    expect(page.locator("#no-video")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator("#in-view")).to_have_text("Phacoemulsification Handpiece")


def test_stills_without_times_are_shown_by_frame_number(case, page):
    case.analyze_stills()
    page.goto((case.folder / "report.html").as_uri())
    shows(page, 0)
    page.keyboard.press("ArrowRight")
    shows(page, 1)
    expect(page.locator("#time")).to_contain_text("frame 6 /")


@pytest.mark.parametrize("filmed", [True, False])
def test_playing_ends_on_the_last_frame_however_many_a_slow_machine_skips(case, page, filmed):
    if not filmed:
        case.video.unlink()
    page.add_init_script(
        """let now = 0;
        performance.now = () => (now += 60_000);
        HTMLVideoElement.prototype.requestVideoFrameCallback = () => {};"""
    )
    page.goto((case.folder / "report.html").as_uri() + "#t=11")
    shows(page, 55) if filmed else expect(page.locator("#no-video")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.locator("#frame")).to_have_text(f"frame {case.frames[-1]}")
    expect(page.locator("#play")).to_have_text("Play")
