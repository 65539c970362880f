"""The results below one folder, as the review app lists and opens them."""

import hashlib
import os
import threading
from pathlib import Path
from typing import Any

from catsg.errors import CatsgError
from catsg.formats.edits import read_edits
from catsg.formats.result import find_results, require_results
from catsg.formats.summary import read_summary
from catsg.review.desk import Desk
from catsg.review.projection import Projector

KEPT_OPEN = 4


class Archive:
    """A result is known by a digest of its place, so no address ever holds a path."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folders = self._by_key(require_results(root))
        self._desks: dict[str, Desk] = {}
        self._projectors: dict[str, Projector] = {}
        self._lock = threading.RLock()

    def _by_key(self, folders: list[Path]) -> dict[str, Path]:
        return {hashlib.sha256(os.fsencode(f.resolve())).hexdigest()[:16]: f for f in folders}

    def listing(self) -> list[dict[str, Any]]:
        self.folders = self._by_key(find_results(self.root))
        rows = []
        for key, folder in self.folders.items():
            name = folder.resolve().name if folder == self.root else folder.relative_to(self.root)
            row: dict[str, Any] = {"key": key, "name": name, "problem": None}
            try:
                row |= {"summary": read_summary(folder), "edits": read_edits(folder)}
            except CatsgError as error:
                row["problem"] = str(error)
            rows.append(row)
        return rows

    def desk(self, key: str) -> Desk:
        with self._lock:
            desk = self._desks.pop(key, None) or Desk(self.folders[key])
            self._desks[key] = desk
            for older in list(self._desks.values())[:-KEPT_OPEN]:
                older.put_away()
            return desk

    def projector(self, key: str, retry: bool = False) -> Projector:
        """With `retry`, a recording that was missing is looked for again."""
        desk = self.desk(key)
        result = desk.result()
        with self._lock:
            old = self._projectors.get(key)
            if old is None or old.recorded != result.summary.video or (retry and old.failed):
                if old:
                    old.stop()
                self._projectors[key] = Projector(result, on_copied=desk.report_soon)
            return self._projectors[key]

    def close(self) -> None:
        for projector in self._projectors.values():
            projector.stop()
        for desk in self._desks.values():
            desk.finish()
