"""The pictures that the review app serves for a result: its video, a playable copy, or stills."""

import io
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import av
from PIL import Image

from catsg.errors import CatsgError
from catsg.formats.result import Result
from catsg.review.footage import analyzed_recording, playable_copy, plays_in_browsers
from catsg.video.reading import Recording
from catsg.video.writing import copy_for_browser

# Copies are made one at a time, and leave the rest of the machine to the reviewer.
_COPYING = threading.Lock()


class Projector:
    """Gives out a file only after its fingerprint has shown that it is the analyzed recording."""

    def __init__(self, result: Result, on_copied: Callable[[], None]) -> None:
        self.recorded = result.summary.video
        self.video: Path | None = None
        self._on_copied = on_copied
        self._paths, self._copy = result.video_paths, playable_copy(result)
        self._recording: Recording | None = None
        self._problem: str | None = None
        self._done_s, self._stopping = 0.0, False
        if self._copy.is_file() and not self._copy.is_symlink():
            self.video = self._copy
            return
        try:
            self._recording = analyzed_recording(result)
            if not self._recording.stills and plays_in_browsers(result):
                self.video = self._paths[0]
            elif not self._recording.stills:
                threading.Thread(target=self._make_copy).start()
        except (CatsgError, OSError, av.FFmpegError) as error:
            self._problem = str(error)

    @property
    def failed(self) -> bool:
        return self._problem is not None

    def _advance(self, done_s: float) -> None:
        if self._stopping:
            raise CatsgError("stopped")
        self._done_s = done_s

    def _make_copy(self) -> None:
        try:
            with _COPYING:
                copy_for_browser(self._paths, self._copy, on_progress=self._advance)
            self._on_copied()
            self.video = self._copy
        except (CatsgError, OSError, av.FFmpegError) as error:
            self._problem = str(error)

    def stop(self) -> None:
        self._stopping = True

    def status(self) -> dict[str, Any]:
        if self._problem:
            return {"state": "missing", "reason": self._problem}
        if self.video or self.recorded.stills:
            return {"state": "stills" if self.recorded.stills else "video"}
        return {"state": "copying", "share": self._done_s / (self.recorded.duration_s or 1)}

    def still(self, frame: int) -> bytes | None:
        """As JPEG, which a browser shows whatever the file was."""
        stills = self._recording if self.recorded.stills else None
        for sample in stills.frames([frame]) if stills else ():
            picture = io.BytesIO()
            Image.fromarray(sample.rgb()).save(picture, "JPEG", quality=92)
            return picture.getvalue()
        return None
