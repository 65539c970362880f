"""The one exception that stands for a user's mistake."""

from collections.abc import Iterator
from contextlib import contextmanager


class CatsgError(Exception):
    """Bad input. The message names the file and the cause, and is shown without a traceback."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Put a file or frame in front of any `CatsgError` raised inside."""
    try:
        yield
    except CatsgError as error:
        raise CatsgError(f"{subject}: {error}") from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside into the command that installs what is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise CatsgError(
            f"this needs the '{extra}' extra ({error.name} is not installed). "
            f'In the project folder, run: pip install ".[{extra}]"'
        ) from error
