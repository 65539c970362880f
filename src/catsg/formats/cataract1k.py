"""Cataract-1K: its vocabulary, its phase intervals, and what its classes are in CAT-SG's terms."""

from functools import partial
from pathlib import Path

import numpy as np

from catsg.errors import CatsgError, about
from catsg.formats.cataracts import graphs_from_tables
from catsg.formats.coco_reading import ClassMap, Coco
from catsg.formats.footage import footage
from catsg.formats.label_tables import read_labels
from catsg.formats.surgery import Surgery
from catsg.formats.tables import rates, read_csv
from catsg.formats.video_table import VideoFacts
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Roles, Vocabulary

PHASES = "_annotations_phases.csv"
TO_CATSG: ClassMap = {
    # Its Cornea is the disc inside the limbus. What the pupil leaves of that is CAT-SG's Iris.
    "Cornea": "Iris",
    "cornea1": "Iris",
    "pupil1": "Pupil",
    "Lens": "Pupil",
    "Slit Knife": "Primary Knife",
    "Incision Knife": "Secondary Knife",
    # It does not tell cannulas apart.
    "Gauge": "Visc. Cannula",
    "Katena Forceps": "Bonn Forceps",
    "Spatula": "Micromanipulator",
    "Phacoemulsification Tip": "Ph. Handpiece",
    "Irrigation-Aspiration": "I/A Handpiece",
}
CATARACT1K = Vocabulary(
    anatomy=("Cornea", "Pupil", "Lens"),
    instruments=(
        "Slit Knife", "Incision Knife", "Gauge", "Katena Forceps", "Capsulorhexis Cystotome",
        "Capsulorhexis Forceps", "Spatula", "Phacoemulsification Tip", "Irrigation-Aspiration",
        "Lens Injector",
    ),
    predicates=(),
    steps=(
        "Idle", "Incision", "Viscoelastic", "Capsulorhexis", "Hydrodissection",
        "Phacoemulsification", "Irrigation/Aspiration", "Capsule Polishing", "Lens Implantation",
        "Lens Positioning", "Viscoelastic Suction", "Anterior Chamber Flushing",
        "Tonifying/Antibiotics",
    ),
    roles=Roles(idle_step="Idle", pupil="Pupil", limbus=("Cornea", "Pupil")),
    aliases={"cornea1": "Cornea", "pupil1": "Pupil", "Capsule Pulishing": "Capsule Polishing"},
)  # fmt: skip


def is_cataract1k(coco: Coco) -> bool:
    found = {CATARACT1K.find("object", category.name) for category in coco.categories}
    return None not in found and CATARACT1K.id("object", "Gauge") in found


def _read_phases(path: Path, vocabulary: Vocabulary, source_fps: float | None) -> SceneGraphs:
    video = path.with_name(path.name.replace(PHASES, "_video.csv"))
    if video.exists():
        table = read_csv(video, ["fps"], numbered=True)
        with about(video):
            found = rates(table, "fps")
            if len(found) != 1 or np.isnan(found[0]):
                raise CatsgError("it needs one row, with the video's fps")
        source_fps = found[0]
    labels = read_labels(path, vocabulary, {"comment": "step"})
    return graphs_from_tables([labels], vocabulary, VideoFacts(fps=source_fps))


def phase_surgery(
    path: Path, home: Path, vocabulary: Vocabulary, source_fps: float | None
) -> Surgery:
    name = path.name.removesuffix(PHASES)
    read = partial(_read_phases, path, vocabulary, source_fps)
    return Surgery(name=name, path=path, read=read, **footage(home / "videos", name))
