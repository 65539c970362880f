"""The colour of every object, step and predicate, in masks, overlays, plots and pages alike.

No two dozen colours can be told apart by everyone, so whatever shows one also names it.
"""

import numpy as np
from numpy.typing import NDArray

from catsg.graph.vocabulary import Vocabulary

Colours = NDArray[np.uint8]
"""(n, 3) red, green and blue."""

# Picked for the largest smallest distance in CIELAB, with full colour vision and with simulated
# protanopia, deuteranopia and tritanopia (Machado et al. 2009).
_DISTINCT = (
    "0072B2 44BB99 E69F00 B8A6F2 CC3311 99DDFF 785EF0 DDCC77 AA3377 EE6677 999933 "
    "648FFF FFAABB 332288 666633 CC79A7 009E73 D55E00 EECC66 EE8866 225555 663333"
)
# Anatomy fills the picture, so it is paler than the instruments that move over it.
_PALE = "6FD6E8 8793A3 9C7BAE 5F7C78 F2E27A C99C86 EDE6F5"
_PREDICATES = "9AA3AD E69F00 AA3377 332288 56B4E9 D55E00 009E73 E8D92E"
_IDLE = (227, 230, 234)


def _first(palette: str, count: int, start: int = 0) -> Colours:
    """Past its end a palette repeats, darker each time, so that no two ids share a colour."""
    colours = np.frombuffer(bytes.fromhex(palette), np.uint8).reshape(-1, 3)
    index = np.arange(count)
    shade = 0.8 ** (index // len(colours))
    return (colours[(index + start) % len(colours)] * shade[:, None]).astype(np.uint8)


def object_colours(vocabulary: Vocabulary) -> Colours:
    anatomy, instruments = len(vocabulary.anatomy), len(vocabulary.instruments)
    return np.concatenate([_first(_PALE, anatomy), _first(_DISTINCT, instruments)])


def step_colours(vocabulary: Vocabulary) -> Colours:
    colours = _first(_DISTINCT, len(vocabulary.steps), start=-3)
    colours[vocabulary.ids("step", (vocabulary.roles.idle_step,))] = _IDLE
    return colours


def predicate_colours(vocabulary: Vocabulary) -> Colours:
    return _first(_PREDICATES, len(vocabulary.predicates))


def as_hex(colours: Colours) -> list[str]:
    """`#rrggbb`, for CSS, SVG and matplotlib."""
    return [f"#{colour.tobytes().hex()}" for colour in colours]
