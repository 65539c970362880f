"""Pages from `templates/`, each with its styles and scripts from `static/` inside it."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

_HERE = Path(__file__).parent


def clock(seconds: float | None) -> str:
    """m:ss, or h:mm:ss from an hour on."""
    if seconds is None:
        return "\N{EN DASH}"
    minutes, second = divmod(round(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def figure(value: float | None, digits: int = 1, scale: float = 1) -> str:
    """A measure that is absent shows as a dash."""
    return "\N{EN DASH}" if value is None else f"{value * scale:,.{digits}f}"


def ink(background: str) -> str:
    """Black or white, whichever reads better on `#rrggbb`."""
    red, green, blue = ((level / 255) ** 2.2 for level in bytes.fromhex(background[1:]))
    return "#10161d" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.2 else "#fff"


@cache
def _static(*names: str) -> Markup:
    texts = ((_HERE / "static" / name).read_text(encoding="utf-8") for name in names)
    return Markup("\n".join(texts))


def _script_source(script: str) -> str:
    """What lets this script, and no other, run under a page's content security policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _embedded(value: Any) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


_TEMPLATES = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(static=_static)
_TEMPLATES.filters.update(
    clock=clock, figure=figure, ink=ink, embedded=_embedded, script_source=_script_source
)


def render(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(**values))
