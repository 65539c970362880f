"""`catsg.load`: one surgery's graphs from any file or result folder."""

from os import PathLike

from catsg.errors import CatsgError
from catsg.formats.dataset import open_dataset
from catsg.formats.units import FrameSize
from catsg.graph.scene_graphs import SceneGraphs


def load(
    path: str | PathLike[str], source_fps: float | None = None, frame_size: FrameSize = None
) -> SceneGraphs:
    surgeries = open_dataset(path, source_fps, frame_size, results="corrected").surgeries
    if (count := len({(surgery.name, surgery.path) for surgery in surgeries})) > 1:
        raise CatsgError(
            f"{path}: it holds {count} surgeries; open it with catsg.formats.dataset.open_dataset"
        )
    return surgeries[0].graphs()
