import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import polars as pl
import pytest

from catsg import CatsgError, analyze
from catsg.formats.summary import Settings, read_summary
from catsg.inference.model_folder import DEFAULT_MODEL
from catsg.pipeline.batch import analyze_many
from catsg.pipeline.workers import open_workers
from tests.video.eyes import surgery
from tests.video.recordings import Kind, record


def clip(path, seed=1, seconds=0.4):
    path.parent.mkdir(parents=True, exist_ok=True)
    return record(path, Kind(path.suffix[1:], fps=10), seconds, surgery(seed))


def statuses(outcomes):
    return {outcome.job.folder.name: outcome.status for outcome in outcomes}


def graphs_in(output):
    return {path.parent.name: path.read_bytes() for path in output.glob("[!.]*/graphs.json")}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    clip(root / "in/mon/a.mp4")
    clip(root / "in/tue/a.mp4", seed=2)
    (root / "in/mon/bad.mp4").write_bytes(b"not a video")
    outcomes = analyze_many([root / "in"], root / "out")
    assert statuses(outcomes) == {"mon-a": "analyzed", "bad": "failed", "tue-a": "analyzed"}
    return root


@pytest.fixture
def copy(archive, tmp_path):
    return shutil.copytree(archive, tmp_path / "copy")


def test_a_batch_ends_with_a_table_and_fails_if_one_file_did(copy, cli):
    outcome = cli("analyze", copy / "in", "-o", copy / "out", "--json")
    table = pl.read_csv(copy / "out/surgeries.csv")
    assert outcome.status == 1
    assert table["status"].to_list() == ["skipped", "failed", "skipped"]
    assert [row["surgery"] for row in json.loads(outcome.out)] == ["mon-a", "bad", "tue-a"]
    assert "bad.mp4: not a video" in outcome.err


def test_only_what_changed_is_analyzed_again(copy):
    inputs = [copy / "in/mon/a.mp4", copy / "in/tue/a.mp4"]
    clip(inputs[0], seed=2)
    assert statuses(analyze_many(inputs, copy / "out")) == {"mon-a": "analyzed", "tue-a": "skipped"}
    (copy / "out/mon-a/steps.csv").unlink()
    assert statuses(analyze_many(inputs[:1], copy / "out")) == {"mon-a": "analyzed"}
    online = analyze_many(inputs[1:], copy / "out", settings=Settings(online=True))
    assert statuses(online) == {"tue-a": "analyzed"}


def test_a_later_video_with_the_same_name_leaves_the_earlier_result(tmp_path):
    analyze_many([clip(tmp_path / "mon/a.mp4")], tmp_path / "out")
    analyze_many([clip(tmp_path / "tue/a.mp4", seed=2)], tmp_path / "out")
    assert read_summary(tmp_path / "out/a").video.paths == ("../../mon/a.mp4",)
    assert read_summary(tmp_path / "out/tue-a").video.paths == ("../../tue/a.mp4",)


def test_a_corrected_result_outlives_the_video_at_its_path(copy):
    (copy / "out/mon-a/edits.json").write_text("{}", encoding="utf-8")
    outcomes = analyze_many([clip(copy / "in/mon/a.mp4", seed=2)], copy / "out")
    assert statuses(outcomes) == {"a": "analyzed"}
    (copy / "out/a/edits.json").write_text("{}", encoding="utf-8")
    with pytest.raises(CatsgError, match="another recording"):
        analyze(clip(copy / "in/mon/a.mp4", seed=3), copy / "out")


def test_damage_shows_in_the_summary_the_terminal_and_the_status(tmp_path, cli):
    path = clip(tmp_path / "cut.mkv", seconds=2)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for _ in ("analyzed", "skipped"):
        outcome = cli("analyze", path, "-o", tmp_path / "out")
        assert outcome.status == 3
        assert read_summary(tmp_path / "out/cut").video.damage[-1] in outcome.err


def test_one_bad_input_or_output_gets_one_line(tmp_path, cli):
    path = clip(tmp_path / "a.mp4")
    for words, cause in [
        ((tmp_path / "b.mp4", "-o", tmp_path / "out"), "b.mp4: no such file"),
        ((path, "-o", path / "out"), "out: cannot write there"),
    ]:
        outcome = cli("analyze", *words)
        assert (outcome.status, outcome.err.count("\n")) == (1, 0)
        assert cause in outcome.err


def test_a_damaged_or_newer_model_stops_the_batch_with_one_message(archive, tmp_path, cli):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    words = "analyze", archive / "in", "-o", tmp_path / "out", "--model", model
    next(model.glob("segmenter-*/*.onnx")).write_bytes(b"cut")
    assert cli(*words).err.count("the model is damaged") == 1
    (model / "manifest.json").write_text('{"format_version": 99}', encoding="utf-8")
    assert "newer than this catsg" in cli(*words).err


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere names are always Unicode")
def test_a_name_in_an_old_encoding_is_analyzed_and_then_skipped(tmp_path, cli):
    clip(tmp_path / "in/a.mp4").rename(tmp_path / "in" / os.fsdecode(b"m\xfcller.mp4"))
    assert cli("analyze", tmp_path / "in", "-o", tmp_path / "out").status == 0
    assert statuses(analyze_many([tmp_path / "in"], tmp_path / "out")) == {"m_ller": "skipped"}


def test_local_workers_write_what_one_process_does(archive, tmp_path):
    outcomes = analyze_many([archive / "in"], tmp_path, workers=2)
    assert [outcome.status for outcome in outcomes] == ["analyzed", "failed", "analyzed"]
    assert graphs_in(tmp_path) == graphs_in(archive / "out")


def test_a_local_worker_that_dies_costs_only_its_own_task():
    with open_workers(1, None) as workers:
        dying, later = workers.submit(os._exit, 1), workers.submit(abs, -2)
        assert isinstance(dying.exception(), BrokenProcessPool)
        assert later.result() == 2


@pytest.fixture
def cluster(tmp_path):
    """A scheduler in this process, and two worker processes by their names."""
    distributed = pytest.importorskip("distributed")
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = ["--no-nanny", "--no-dashboard", "--nthreads=1", f"--local-directory={tmp_path}"]
    options += [f"--{key.replace('_', '-')}={value}" for key, value in place.items()]
    with distributed.LocalCluster(
        n_workers=0, scheduler_kwargs={"dashboard": False}, **place
    ) as local:
        start = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        workers = {n: subprocess.Popen([*start, *options, f"--name={n}"]) for n in ("one", "two")}
        yield local.scheduler, workers
        for worker in workers.values():
            worker.kill()
            worker.wait()


def test_a_dask_cluster_finishes_the_batch_although_a_worker_is_killed(archive, cluster, tmp_path):
    scheduler, workers = cluster
    output = tmp_path / "out"
    with ThreadPoolExecutor(1) as thread:
        batch = thread.submit(analyze_many, [archive / "in"], output, scheduler=scheduler.address)
        busy = []
        while not (busy and any(output.glob(".draft-*"))):
            assert not batch.done(), batch.result()
            time.sleep(0.01)
            busy = [state.name for state in list(scheduler.workers.values()) if state.processing]
        workers[busy[0]].kill()
        assert [outcome.status for outcome in batch.result()] == ["analyzed", "failed", "analyzed"]
    assert graphs_in(output) == graphs_in(archive / "out")
