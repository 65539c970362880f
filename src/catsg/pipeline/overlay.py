"""A record's masks, names and relations drawn over its picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from catsg.graph.colours import object_colours
from catsg.graph.outlines import Ring
from catsg.graph.scene_graphs import SceneGraphs

HEIGHT = 540
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


def overlay_size(width: int, height: int) -> tuple[int, int]:
    """Height and width: the picture's shape, no higher than `HEIGHT`, in even numbers."""
    scale = min(1.0, HEIGHT / height) / 2
    return 2 * max(1, round(height * scale)), 2 * max(1, round(width * scale))


def _label(picture: NDArray[np.uint8], text: str, at: NDArray[np.int32], colour: object) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x = int(max(2, min(at[0], picture.shape[1] - width - 2)))
    y = int(np.clip(at[1], height + 2, picture.shape[0] - below))
    cv2.rectangle(picture, (x - 2, y - height - 2), (x + width + 2, y + below), _BLACK, -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def draw_overlay(
    picture: NDArray[np.uint8], record: SceneGraphs, rings: list[Ring], grid: tuple[int, int]
) -> NDArray[np.uint8]:
    """`record` holds one record, and `grid` is the shape that its `rings` refer to."""
    vocabulary, size = record.vocabulary, np.array(picture.shape[1::-1])
    colours = object_colours(vocabulary).tolist()
    filled, picture = picture.copy(), picture.copy()
    for owner in sorted({owner for owner, _ in rings}):
        scaled = [((p + 0.5) * size / grid[::-1]).astype(np.int32) for o, p in rings if o == owner]
        for canvas in (filled, picture):
            cv2.polylines(canvas, scaled, True, colours[owner], 1, cv2.LINE_AA)
        if vocabulary.is_instrument[owner]:
            cv2.fillPoly(filled, scaled, colours[owner])
    picture = cv2.addWeighted(picture, 0.6, filled, 0.4, 0)
    assert record.pos is not None
    places = np.nan_to_num(record.pos[0] * size).astype(np.int32)
    for owner in np.flatnonzero(record.present[0] & vocabulary.is_instrument).tolist():
        _label(picture, vocabulary.long_name(vocabulary.objects[owner]), places[owner], _WHITE)
    lines = [] if record.assessed[0] else ["No eye in view"]
    for _, subject, predicate, target, _ in record.semantic.tolist():
        ends = places[subject].tolist(), places[target].tolist()
        cv2.arrowedLine(picture, *ends, _WHITE, 2, cv2.LINE_AA, tipLength=0.08)
        names = (
            vocabulary.objects[subject],
            vocabulary.predicates[predicate],
            vocabulary.objects[target],
        )
        lines.append(" - ".join(map(vocabulary.long_name, names)))
    if len(record.semantic):
        lines.append(f"Relations: {record.provenance.get('relations')}")
    for row, line in enumerate(lines):
        _label(picture, line, np.array([8, 22 * (row + 1)], np.int32), _WHITE)
    return picture
