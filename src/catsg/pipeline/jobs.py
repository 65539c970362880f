"""From the paths that a user gives to surgeries, each with a result folder of its own."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from catsg.errors import CatsgError
from catsg.formats.edits import EDITS, read_edits
from catsg.formats.outlines import OUTLINES
from catsg.formats.release import GRAPHS
from catsg.formats.summary import SUMMARY, Recording, read_summary
from catsg.video.addresses import refuse_url
from catsg.video.container import VIDEO_SUFFIXES
from catsg.video.reading import fingerprint
from catsg.video.stills import is_still

Paths = tuple[Path, ...]
_NAME_BYTES = 200


class Job(NamedTuple):
    paths: Paths
    folder: Path
    fingerprint: str | None
    """None if the input cannot be read."""


def plan_jobs(inputs: Sequence[Path], output: Path, join: bool = False) -> list[Job]:
    """With `join`, the files named are one surgery, and so are the videos within each folder."""
    surgeries = find_surgeries(inputs, join)
    names = [_names(paths, by_folder=join and paths[0] not in inputs) for paths in surgeries]
    uses = Counter(name.casefold() for choices in names for name in set(choices))
    earlier = _EarlierResults(output)
    taken = {folder.name.casefold() for folder in (*earlier.videos, *earlier.unfinished)}
    jobs = []
    for paths, choices in zip(surgeries, names, strict=True):
        mark = None
        with suppress(CatsgError, OSError):
            mark = fingerprint(paths)
        folder = earlier.claim(paths, mark)
        if folder is None:
            unique = (name for name in choices if uses[name.casefold()] == 1)
            spare = (name for name in numbered(choices[0]) if not uses[name.casefold()])
            folder = output / next(n for n in chain(unique, spare) if n.casefold() not in taken)
            taken.add(folder.name.casefold())
        jobs.append(Job(paths, folder, mark))
    return jobs


def numbered(name: str) -> Iterator[str]:
    return (f"{name}-{number}" for number in count(2))


def folder_name(text: str) -> str:
    """As a name that is not hidden, that is valid Unicode, and that leaves room for a number."""
    valid = text.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
    return re.sub(r"[?\x00-\x1f]", "_", valid).strip(". ") or "surgery"


def find_surgeries(inputs: Sequence[Path], join: bool) -> list[Paths]:
    named: list[Path] = []
    surgeries: list[Paths] = []
    for path in inputs:
        refuse_url(path)
        if not path.is_dir():
            named.append(path)
            surgeries += [] if join else [(path,)]
        elif groups := list(_videos_by_folder(path)):
            surgeries += groups if join else [(video,) for group in groups for video in group]
        elif any(map(is_still, path.iterdir())):
            surgeries.append((path,))
        else:
            raise CatsgError(f"{path}: there are no videos in it or below it, and no stills in it")
    if join and named:
        surgeries.insert(0, tuple(named))
    return list({_resolved(paths): paths for paths in surgeries}.values())


def _videos_by_folder(top: Path) -> Iterator[Paths]:
    def refuse(error: OSError) -> None:
        # Drives have system folders that nobody may read.
        if Path(error.filename).name not in ("lost+found", "System Volume Information"):
            raise error

    seen = set()
    for place, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        # A result holds videos of our own making, and a link may lead in a circle.
        if (GRAPHS in files and {SUMMARY, OUTLINES} & set(files)) or Path(place).resolve() in seen:
            folders.clear()
            continue
        seen.add(Path(place).resolve())
        folders[:] = _in_natural_order(folders)
        paths = (Path(place, name) for name in _in_natural_order(files))
        if videos := tuple(path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES):
            yield videos


def _in_natural_order(names: list[str]) -> list[str]:
    """part2 before part10, and nothing hidden."""
    shown = (name for name in names if not name.startswith((".", "$RECYCLE")))
    return sorted(shown, key=lambda n: (re.sub(r"\d+", lambda d: d[0].zfill(30), n.casefold()), n))


def _resolved(paths: Paths) -> Paths:
    return tuple(Path(os.path.realpath(path)) for path in paths)


def _names(paths: Paths, by_folder: bool) -> list[str]:
    """Ever longer ones, for when the shorter are not unique."""
    path = Path(os.path.normpath(paths[0].absolute()))
    path = path.parent if by_folder and not path.is_dir() else path
    stem, suffix = (path.name, "") if path.is_dir() else (path.stem, path.suffix[1:])
    parent, grandparent = path.parent.name, path.parent.parent.name
    choices = [[stem], [parent, stem], [stem, suffix], [grandparent, parent, stem]]
    return [folder_name("-".join(parts)) for parts in choices if all(parts)] or ["surgery"]


class _EarlierResults:
    def __init__(self, output: Path) -> None:
        self.videos: dict[Path, Recording] = {}
        self.by_paths: dict[Paths, list[Path]] = {}
        self.unplaced: dict[str | None, Path] = {}
        """By fingerprint, results whose video is not known to be anywhere."""
        for summary in sorted(output.glob(f"[!.]*/{SUMMARY}")):
            with suppress(CatsgError):
                folder = summary.parent
                video = self.videos[folder] = read_summary(folder).video
                paths = _resolved(tuple(folder / path for path in video.paths))
                self.by_paths.setdefault(paths, []).append(folder)
                if paths and not paths[0].exists():
                    self.unplaced[video.fingerprint] = folder
        self.unfinished = sorted({p.parent for p in output.glob(f"[!.]*/{EDITS}")} - {*self.videos})
        """Folders that hold corrections, but no summary to say of what."""
        for folder in self.unfinished:
            with suppress(CatsgError):
                self.unplaced[read_edits(folder).fingerprint] = folder

    def claim(self, paths: Paths, mark: str | None) -> Path | None:
        """The folder that holds this very input's result, if there is one."""
        folders = self.by_paths.get(_resolved(paths), [])
        same = [folder for folder in folders if self.videos[folder].fingerprint == mark]
        # Corrections belong to the video that they were made on, not to its path.
        unedited = [folder for folder in folders if not (folder / EDITS).exists()]
        return next(iter(same + unedited), None) or self.unplaced.pop(mark, None)
