"""A folder of `<name>.json` graph files or of masks, and the CAT-SG release, which is one."""

from functools import partial
from pathlib import Path

from catsg.errors import CatsgError
from catsg.formats.cataracts import official_split
from catsg.formats.coco_reading import CLASS_MAP
from catsg.formats.footage import footage, stills_in
from catsg.formats.masks import graphs_from_masks, masks_in
from catsg.formats.origin import RECOGNIZED
from catsg.formats.release import GRAPHS, read_graphs
from catsg.formats.splits import SPLITS_FILE
from catsg.formats.summary import SUMMARY
from catsg.formats.surgery import Dataset, Surgery, files_in, folders_in
from catsg.formats.video_table import VIDEO_TABLE, facts_of, read_video_table
from catsg.formats.vocabulary import VOCABULARY, differing_kind, vocabulary_of
from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.vocabulary import Vocabulary

PREPARED = "prepared.json"
_NOT_GRAPHS = (VOCABULARY, SPLITS_FILE, CLASS_MAP, PREPARED, RECOGNIZED)


def json_files(folder: Path) -> list[Path]:
    return [path for path in files_in(folder, [".json"]) if path.name not in _NOT_GRAPHS]


def check_name(name: str, source: Path) -> None:
    """Refuse a surgery's name under which a DATA folder could not give it back."""
    if (
        not name
        or name.startswith((".", "__"))
        or f"{name}.json".lower() in (*_NOT_GRAPHS, GRAPHS, SUMMARY)
    ):
        raise CatsgError(f"{source}: a data folder cannot hold a surgery named {name!r}; rename it")


def _read_graphs(path: Path, vocabulary: Vocabulary, source_fps: float | None) -> SceneGraphs:
    if kind := differing_kind(vocabulary_of(path.parent), vocabulary):
        raise CatsgError(f"{path}: its {kind}s are not those of the other files")
    return read_graphs(path, vocabulary, source_fps)


def open_graph_files(
    home: Path, files: list[Path], source_fps: float | None, whole: bool
) -> Dataset:
    """`whole` adds the surgeries that have only masks."""
    vocabulary = vocabulary_of(files[0].parent if files else home)
    listed = read_video_table(home / VIDEO_TABLE, vocabulary)
    paths = {folder.name: folder for folder in folders_in(home / "masks")} if whole else {}
    paths |= {
        path.absolute().parent.name if path.name == GRAPHS else path.stem: path for path in files
    }
    official = any(official_split(name) in ("val", "test") for name in paths)
    surgeries = []
    for name, path in sorted(paths.items()):
        masks = masks_in(home / "masks" / name, vocabulary)
        fps = facts_of(name, listed).fps or source_fps
        surgeries.append(
            Surgery(
                name=name,
                path=path,
                read=partial(graphs_from_masks, masks, vocabulary)
                if path.is_dir()
                else partial(_read_graphs, path, vocabulary, fps),
                split=official_split(name) if official else None,
                masks=masks,
                **footage(home / "videos", name),
            )
        )
    return Dataset(home.name, vocabulary, surgeries)


def open_release(root: Path, source_fps: float | None) -> Dataset | None:
    """The release, its `annotations` folder or `annotations/all`. Each video comes once."""
    root = root.absolute()
    annotations = root / "annotations" if (root / "annotations").is_dir() else root
    annotations = root.parent if root.name == "all" else annotations
    copies = [*sorted(annotations.glob("splits/**/raw/*.json")), *json_files(annotations / "all")]
    files = {path.stem: path for path in copies if official_split(path.stem)}
    if not files:
        return None
    home = annotations.parent
    surgeries = [
        Surgery(
            name=name,
            path=path,
            read=partial(read_graphs, path, CATSG, source_fps),
            split=official_split(name),
            masks=masks_in(home / "masks" / name, CATSG),
            **footage(home / "videos", name),
        )
        for name, path in sorted(files.items())
    ]
    return Dataset("CAT-SG", CATSG, surgeries, is_release=True)


def open_mask_folder(root: Path) -> Dataset | None:
    """One surgery's masks: PNG files in the folder itself, or in `masks/` beside `images/`."""
    root = root.absolute()
    folder = root / "masks" if (root / "masks").is_dir() else root
    if not files_in(folder, [".png"]):
        return None
    homes = (folder, folder.parent, *([root.parent.parent] if root.parent.name == "masks" else []))
    vocabulary = vocabulary_of(next((h for h in homes if (h / VOCABULARY).exists()), folder))
    masks = masks_in(folder, vocabulary)
    name = folder.parent.name if folder.name == "masks" else folder.name
    read = partial(graphs_from_masks, masks, vocabulary)
    stills = stills_in(folder.parent / "images") if folder.name == "masks" else {}
    return Dataset(
        name, vocabulary, [Surgery(name=name, path=folder, read=read, masks=masks, stills=stills)]
    )
