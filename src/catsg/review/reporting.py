"""`catsg report`: each result in a folder, reported in place or to hand on."""

from collections.abc import Iterator
from pathlib import Path

from catsg.errors import CatsgError
from catsg.formats.result import Result, read_result, require_results
from catsg.review.footage import analyzed_recording, playable_copy
from catsg.review.report import rewrite_report
from catsg.review.sharing import Sharing, share
from catsg.terminal import progress, say
from catsg.video.writing import copy_for_browser


def _add_playable_copy(result: Result) -> None:
    copy, video = playable_copy(result), result.summary.video
    if video.paths and not copy.exists() and not analyzed_recording(result).stills:
        with progress("Copying the video", video.duration_s) as advance:
            copy_for_browser(result.video_paths, copy, on_progress=advance)


def write_reports(
    results: Path, shared: bool, sharing: Sharing, limbus_mm: float | None, copy: bool = False
) -> Iterator[Path]:
    """A result that cannot be reported costs only its own report, and is an error at the end."""
    folders = require_results(results)
    if not shared and sharing != Sharing():
        raise CatsgError("-o, --name, --crop and --no-notes go with --share")
    if sharing.name and len(folders) > 1:
        raise CatsgError(
            f"{results}: it holds {len(folders)} results, and --name can name only one"
        )
    problems = []
    for folder in folders:
        try:
            result = read_result(folder)
            if copy:
                _add_playable_copy(result)
            path = (
                share(result, sharing, limbus_mm) if shared else rewrite_report(result, limbus_mm)
            )
        except CatsgError as error:
            problems.append(str(error))
            continue
        if shared:
            say(f"{result.summary.name} is {path.parent.name}")
        yield path
    if shared and len(problems) < len(folders):
        say("Look before you hand it on: text inside the picture and in notes is still there.")
    if problems:
        raise CatsgError("\n".join(dict.fromkeys(problems)))
