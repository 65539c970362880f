"""The report of a 40-minute surgery: its size, the time to write it, to open it and to seek in it.

The outlines are the default model's on a minute of 1080p test footage, repeated; steps and
interactions are a simulated 40-minute surgery's. Only the beginning has video, so the times
until the picture is drawn are taken there. Needs `chromium` on the PATH.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.footage import footage
from catsg import analyze
from catsg.formats.result import read_result
from catsg.graph.outlines import Outlines
from catsg.inference.model_folder import Model
from catsg.measures.surgery import measure
from catsg.review.footage import playable_copy
from catsg.review.report import write_report
from catsg.simulator.surgery import simulate_graphs
from catsg.video.writing import copy_for_browser

SURGERY_S = 40 * 60
SEEKS = 30
# Milliseconds until the canvas has the record's outlines, and until it has its picture as well.
SEEK = """async ([time, record, withPicture]) => {
  const canvas = document.querySelector("canvas"), start = performance.now();
  const drawn = (layer) => new Promise((resolve) => {
    const watcher = new MutationObserver(() => {
      if (canvas.dataset[layer] != record) return;
      watcher.disconnect();
      resolve(performance.now() - start);
    });
    watcher.observe(canvas, { attributes: true });
  });
  const both = [drawn("outlines"), withPicture ? drawn("picture") : NaN];
  location.hash = `t=${time}`;
  return Promise.all(both);
}"""


def long_surgery(result):
    labels, short = simulate_graphs(0, SURGERY_S), result.model_graphs
    repeats = -(-len(labels) // len(short))
    graphs = short[np.tile(np.arange(len(short)), repeats)[: len(labels)]]
    graphs = graphs.with_semantic(labels.semantic).replace(
        frames=labels.frames, times=labels.times, steps=labels.steps
    )
    outlines = Outlines.concatenate([result.outlines] * repeats)
    summary = msgspec.structs.replace(
        result.summary, records=len(graphs), measures=msgspec.to_builtins(measure(graphs))
    )
    return graphs, outlines, summary


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def seek_times(page, records, with_picture):
    chosen = np.random.default_rng(0).permutation(np.arange(1, records))[:SEEKS].tolist()
    taken = np.array([page.evaluate(SEEK, [n / 5, n, with_picture]) for n in chosen])
    return [f"median {np.median(ms):.0f} ms, slowest {ms.max():.0f} ms" for ms in taken.T]


def browse(browser, report, label, with_video, records):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    start = time.perf_counter()
    page.goto(report.as_uri())
    page.wait_for_selector('canvas[data-picture="0"]')
    print(f"{label}: usable after {time.perf_counter() - start:.2f} s")
    outlines, picture = seek_times(page, with_video, True)
    print(f"  seek, outlines: {outlines}\n  seek, picture too: {picture}")
    print(f"  seek anywhere in the 40 minutes, outlines: {seek_times(page, records, False)[0]}")
    page.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of footage to analyze")
    video, model = footage(parser.parse_args().seconds), Model()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        for role in model.parts:
            model.load(role)
        analysis_s = timed(analyze, video, scratch, model=model)
        result = read_result(Path(scratch, video.stem))
        graphs, outlines, summary = surgery = long_surgery(result)
        report, short = result.folder / "report.html", len(result.graphs)
        writing_s = min(timed(write_report, result.folder, *surgery) for _ in range(3))
        share = writing_s / (analysis_s / short * len(graphs))
        print(f"{len(graphs)} records of {len(outlines.points) / len(outlines):.0f} points each")
        print(f"size: {report.stat().st_size / 1e6:.1f} MB")
        print(f"writing: {writing_s:.2f} s, {share:.2%} of analyze at this run's time per record")

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().set_content("Started before the clock runs, as a user's browser is.")
        browse(browser, report, "with the 1080p original", short - 1, len(graphs))
        copy_for_browser([video], playable_copy(result), end_s=min(20, summary.video.duration_s))
        write_report(result.folder, *surgery)
        browse(browser, report, "with the playable copy", min(99, short - 1), len(graphs))
        browser.close()


if __name__ == "__main__":
    main()
