"""Stream addresses, and how to name one without giving away its password."""

import re
from pathlib import Path

from catsg.errors import CatsgError

SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https", "srt", "rtp", "tcp", "udp")
# One slash is enough, since `Path` drops the other; one letter would be a Windows drive.
_URL = re.compile(r"\s*([A-Za-z][\w+.-]+):/+(.*)", re.DOTALL)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def without_secrets(source: str) -> str:
    """Only the scheme, host and port. Cameras also take passwords in the path and the query."""
    url = _URL.match(source)
    if url is None:
        return re.sub(r"^[^/\\@]*:.*@", "", source)
    login, _, rest = url[2].rpartition("@")
    # With one of these before the @, there is no telling where the password ends.
    host = "..." if re.search("[/?#]", login) else re.split("[/?#]", rest)[0]
    return f"{url[1]}://{host}"


def refuse_url(path: Path) -> None:
    if is_url(path.as_posix()) and not path.exists():
        raise CatsgError(f"{without_secrets(path.as_posix())}: only `catsg live` opens a URL")
