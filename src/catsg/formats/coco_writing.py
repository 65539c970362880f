"""A surgery as COCO, with its relations beside the annotations."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.coco_masks import encode_region
from catsg.formats.graph_tables import nodes_table, records_table
from catsg.formats.surgery import Surgery
from catsg.formats.units import with_fractions
from catsg.graph.enlarging import resize_mask
from catsg.video.reading import open_recording


def _picture_size(surgery: Surgery) -> tuple[int, ...]:
    for mask in surgery.masks.values():
        return mask.shape[::-1]
    paths = surgery.videos or list(surgery.stills.values())[:1]
    if not paths:
        raise CatsgError(
            f"{surgery.path}: COCO counts in pixels; give the picture's --frame-size WxH"
        )
    recording = open_recording(paths)
    return recording.width, recording.height


def write_coco(surgery: Surgery, path: Path, frame_size: tuple[int, int] | None) -> None:
    """Image ids are frame numbers, category ids are object ids plus one."""
    graphs = surgery.graphs()
    vocabulary = graphs.vocabulary
    width, height = frame_size or _picture_size(surgery)
    graphs = with_fractions(graphs, (width, height))
    images = []
    for record in records_table(graphs).select("frame", "time_s", "step", "technique").to_dicts():
        frame = record.pop("frame")
        name = surgery.stills[frame].name if frame in surgery.stills else f"{frame:06}.png"
        images.append(
            {
                "id": frame,
                "file_name": f"{surgery.name}/{name}",
                "width": width,
                "height": height,
                **record,
            }
        )

    annotations: dict[tuple[int, int], dict[str, Any]] = {}

    def annotation(frame: int, node: int) -> dict[str, Any]:
        new = {"id": len(annotations) + 1, "image_id": frame, "category_id": node + 1, "iscrowd": 0}
        return annotations.setdefault((frame, node), new)

    nodes = nodes_table(graphs).select("frame", "size", "score", "x1", "y1", "x2", "y2")
    masked = None
    for node, row in zip(np.nonzero(graphs.present)[1].tolist(), nodes.iter_rows(), strict=True):
        frame, size, score, x1, y1, x2, y2 = row
        entry = annotation(frame, node)
        if None not in (x1, y1, x2, y2):
            box = (x1 * width, y1 * height, (x2 - x1) * width, (y2 - y1) * height)
            entry["bbox"], entry["area"] = (
                [round(value, 2) for value in box],
                round(box[2] * box[3], 1),
            )
        if size is not None:
            entry["area"] = round(size * width * height, 1)
        if score is not None:
            entry["score"] = round(score, 4)
        if frame in surgery.masks:
            if masked != frame:
                masked, mask = frame, resize_mask(surgery.masks[frame], (height, width))
            if (region := mask == node).any():
                entry["segmentation"] = encode_region(region)

    relations = []
    for record, subject, predicate, target, score in graphs.relations.tolist():
        frame = images[record]["id"]
        relations.append(
            {
                "image_id": frame,
                "subject_id": annotation(frame, subject)["id"],
                "predicate_id": predicate + 1,
                "object_id": annotation(frame, target)["id"],
                "score": round(score, 4),
            }
        )
    coco = {
        "info": {"description": surgery.name, "provenance": graphs.provenance},
        "images": images,
        "categories": [
            {
                "id": number + 1,
                "name": name,
                "supercategory": "instrument" if vocabulary.is_instrument[number] else "anatomy",
            }
            for number, name in enumerate(vocabulary.objects)
        ],
        "annotations": list(annotations.values()),
        "predicates": [{"id": n + 1, "name": name} for n, name in enumerate(vocabulary.predicates)],
        "relations": relations,
    }
    write_whole(path, msgspec.json.encode(coco))
