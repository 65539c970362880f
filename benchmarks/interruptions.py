"""Kills at random moments, and full disks. Linux only.

After each, whatever counts as finished must equal an unbroken run's output byte for byte, and so
must everything once the command has run again. Commands are forked after the imports, so that
every moment falls in real work; the kill is a timer's signal, which leaves no chance to clean up.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import catsg.pipeline.batch_account  # noqa: F401
from catsg.cli import main as catsg_main
from catsg.errors import CatsgError
from catsg.inference.model_folder import Model

KILLED = -signal.SIGPROF


def run(*words, kill_after_s: float = 0) -> tuple[int, float, str]:
    """Exit status, processor seconds and standard error."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as messages:
        if not (child := os.fork()):
            os.dup2(messages.fileno(), 1)
            os.dup2(messages.fileno(), 2)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            sys.argv, status = ["catsg", *map(str, words)], 99
            signal.setitimer(signal.ITIMER_PROF, kill_after_s)
            try:
                catsg_main()
            except SystemExit as stop:
                print(stop.code, file=sys.stderr, flush=True)
                status = 1 if isinstance(stop.code, str) else stop.code or 0
            finally:
                os._exit(status)
        _, status, usage = os.wait4(child, 0)
        messages.seek(0)
        return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, messages.read()


def finish(*words) -> float:
    status, seconds, messages = run(*words)
    require(status == 0, f"{words} ended with {status}: {messages}")
    return seconds


def require(holds: bool, complaint: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {complaint}")


def contents(folder: Path) -> dict[Path, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def finished_results(output: Path) -> dict[str, dict[Path, bytes]]:
    return {path.parent.name: contents(path.parent) for path in output.glob("[!.]*/summary.json")}


def require_same(found: dict, expected: dict) -> None:
    pairs = [{(n, *file) for n in side for file in side[n].items()} for side in (found, expected)]
    differing = {f"{name}/{path}" for name, path, _ in pairs[0] ^ pairs[1]}
    require(not differing, f"running again gave another {sorted(differing)}")


def kill_analysis(title: str, inputs: Path, output: Path, kills: int) -> None:
    """Every other run has to replace results that were made with other settings."""
    words, older = ("analyze", inputs, "-o", output, "--masks"), output.with_name("older")
    shutil.rmtree(older, ignore_errors=True)
    finish("analyze", inputs, "-o", output, "--online", "--overlay")
    before = finished_results(output.rename(older))
    seconds, expected, killed = finish(*words), finished_results(output), 0
    while killed < kills:
        shutil.rmtree(output)
        if killed % 2:
            shutil.copytree(older, output)
        killed += run(*words, kill_after_s=random.uniform(0.001, seconds))[0] == KILLED
        for name, files in finished_results(output).items():
            require(files in (expected[name], before[name]), f"{name} is half-written")
        finish(*words)
        require_same(finished_results(output), expected)
        require(not list(output.rglob(".draft-*")), "a draft was left behind")
    shutil.rmtree(output)
    print(f"{title}: {killed} kills, nothing half-written, same output each time", flush=True)


def fill_disk(video: Path, disk: Path) -> None:
    """Runs in a mount namespace of its own, where `disk` is a small tmpfs."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    output, ballast = disk / "out", disk / "ballast"
    words = "analyze", video, "-o", output, "--masks", "--overlay"
    finish(*words)
    expected, needed = finished_results(output), shutil.disk_usage(disk).used
    for room in (0, needed // 4, needed // 2, needed - 8192, needed - 4096):
        shutil.rmtree(output)
        ballast.write_bytes(bytes(shutil.disk_usage(disk).free - room))
        status, _, messages = run(*words)
        require(status == 1 and messages.count("\n") == 1, f"status {status}: {messages}")
        require("No space left" in messages and not contents(output), messages)
        ballast.unlink()
        finish(*words)
        require_same(finished_results(output), expected)
    print("full disk: 5 times, one clear line, nothing left, same output afterwards", flush=True)


def kill_training(data: Path, output: Path, kills: int) -> None:
    """Each run resumes the one before, until one gets through."""
    for module in ("catsg.training.workflow", "onnxscript.optimizer", "torch._dynamo"):
        import_module(module)
    import_module("catsg.training.loop").CHECKPOINT_EVERY_S = 0.1
    words = "train", "steps", data, "-o", output, "--steps", 60, "--device", "cpu"
    seconds, killed, resumed, completed = finish(*words), 0, 0, 0
    expected, digest = contents(output), Model(output).digest
    shutil.rmtree(output)
    while killed < kills or output.exists():
        # Most of so short a run is export; squaring puts more of the kills into training itself.
        moment = (0.001 + random.random() ** 2 * seconds) * (killed < kills)
        status, _, messages = run(*words, kill_after_s=moment)
        killed, resumed = killed + (status == KILLED), resumed + ("resuming" in messages)
        require(status in (0, KILLED), messages)
        if (output / "manifest.json").exists():
            try:
                model = Model(output)
                for name in model.parts["steps"].files:
                    model.read("steps", name)
            except CatsgError as error:
                require(False, f"half-written: {error}")
            require(model.digest == digest, "other weights than an unbroken run's")
        if status == 0:
            found = contents(output)
            require(all(found.get(n) == expected[n] for n in expected), "another model folder")
            completed += 1
            shutil.rmtree(output)
    print(
        f"training: {killed} kills, {resumed} runs resumed a checkpoint, nothing half-written, "
        f"same model at each of {completed} completions"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["analyze", "batch", "disk", "training"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--fill", type=Path, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fill:
        return fill_disk(*options.fill)
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        finish("simulate", "-o", root / "data", "--surgeries", 3, "--duration", 1)
        videos, output = root / "data" / "videos", root / "out"
        video = min(videos.iterdir())
        if "analyze" in options.only:
            kill_analysis("analyze", video, output, options.kills)
        if "batch" in options.only:
            kill_analysis("batch of 3", videos, output, options.kills)
        if "disk" in options.only:
            (root / "disk").mkdir()
            again = [sys.executable, "-m", "benchmarks.interruptions", "--fill", video]
            command = ["unshare", "--map-root-user", "--mount", *again, root / "disk"]
            require(subprocess.run(command).returncode == 0, "full disk")
        if "training" in options.only:
            finish(
                "simulate",
                "-o",
                root / "graphs",
                "--surgeries",
                3,
                "--graphs-only",
                "--duration",
                20,
            )
            kill_training(root / "graphs", output, options.kills)


if __name__ == "__main__":
    main()
