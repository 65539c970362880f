"""JSON files into checked types, within stated limits."""

import codecs
import re
from pathlib import Path
from typing import Any

import msgspec

from catsg.errors import CatsgError

LARGEST_JSON_MB = 1000
# Python's own json module writes NaN, which JSON does not have.
_NAN = re.compile(rb'("(?:[^"\\]|\\.)*+")|NaN')


def read_limited(path: Path, largest_mb: int) -> bytes:
    if not path.is_file():
        raise CatsgError(f"{path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size > largest_mb * 1e6:
        raise CatsgError(f"{path}: larger than the limit of {largest_mb} MB")
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if not content or content.isspace():
        raise CatsgError(f"{path}: the file is empty")
    return content


def read_json(path: Path, shape: Any, what: str) -> Any:
    """The file as the type `shape`. `what` completes the message "not ..." if it is not."""
    text = read_limited(path, LARGEST_JSON_MB)
    if b"NaN" in text:
        text = _NAN.sub(lambda match: match[1] or b"null", text)
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise CatsgError(f"{path}: not {what} ({error})") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = text.count(b"\n", 0, int(byte[1])) + 1 if byte else None
        place = f"{path}: line {line}" if line else path
        raise CatsgError(f"{place}: not valid JSON in UTF-8 ({error})") from error
    except RecursionError as error:
        raise CatsgError(f"{path}: nested deeper than the limit of 500 levels") from error


class _Versioned(msgspec.Struct):
    format_version: int


def read_versioned(path: Path, shape: Any, newest: int) -> Any:
    """A file that catsg wrote. A newer format is refused as that, not as damage."""
    try:
        if (version := read_json(path, _Versioned, "as saved").format_version) <= newest:
            return read_json(path, shape, "as saved")
    except CatsgError as error:
        raise CatsgError(f"{error}; the file is damaged") from error
    raise CatsgError(f"{path}: format {version} is newer than this catsg; upgrade it")
