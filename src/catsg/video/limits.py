"""The largest recording that is read. A file that only claims more is refused as well."""

from catsg.errors import CatsgError

MAX_SIDE = 8192
MAX_DURATION_S = 12 * 3600


def check_size(name: object, width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise CatsgError(f"{name}: {width}x{height} is over the limit of {MAX_SIDE} pixels a side")


def check_duration(name: object, duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise CatsgError(
            f"{name}: its length of {duration_s / 3600:,.1f} hours is over the limit of "
            f"{MAX_DURATION_S // 3600} hours"
        )
