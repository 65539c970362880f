"""Small surgeries with known labels, and result folders made of them without a model."""

import numpy as np

from catsg import CATSG, SceneGraphs
from catsg.formats.edits import Edits, write_edits
from catsg.formats.summary import ModelUsed, Recording, Settings, Summary, Technique, write_summary
from catsg.graph.scene_graphs import relation_rows

KNIFE, CORNEA = CATSG.ids("object", ("Primary Knife", "Cornea"))
CUTTING = CATSG.id("predicate", "Cutting")


def surgery(incision_s=4):
    """Incision between 2 s of Idle. The knife is in view from 1 s, and cuts from 3 to 4 s."""
    steps = np.repeat([0, 3, 0], [10, 5 * incision_s, 10])
    graphs = SceneGraphs.blank(CATSG, np.arange(len(steps)) + 1, np.arange(len(steps)) / 5)
    graphs.steps[:], graphs.present[:, CORNEA], graphs.present[5:-10, KNIFE] = steps, True, True
    return graphs.replace(relations=relation_rows(range(15, 20), KNIFE, CUTTING, CORNEA))


def result(folder, graphs, trained_on=None, video="gone.mp4", fingerprint=None, digest="0"):
    graphs.save(folder / "graphs.json")
    summary = Summary(
        name=folder.name,
        video=Recording(
            paths=(video,),
            fingerprint=fingerprint or folder.name,
            width=32,
            height=32,
            duration_s=8,
        ),
        model=ModelUsed(
            name="m", digest=digest, trained_on=trained_on or {}, unseen_steps=("Suturing",)
        ),
        settings=Settings(),
        provenance={},
        records=len(graphs),
        share_without_eye=0,
        technique=Technique(),
    )
    write_summary(folder, summary)
    return folder


def review(folder, *edits):
    write_edits(folder, Edits(fingerprint=folder.name, done=edits))
