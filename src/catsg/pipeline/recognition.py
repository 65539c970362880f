"""Steps and technique for graphs that already exist."""

from collections import Counter
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from catsg.errors import CatsgError
from catsg.formats.dataset import Surgery, open_dataset
from catsg.formats.loading import load
from catsg.formats.origin import RECOGNIZED, Origin, read_origin, write_origin
from catsg.formats.release import GRAPHS, write_graphs
from catsg.formats.tables import write_csv
from catsg.formats.units import FrameSize, parse_frame_size, with_fractions, with_times
from catsg.graph.events import NOT_DETERMINED
from catsg.graph.scene_graphs import SceneGraphs
from catsg.inference.model_folder import Model
from catsg.inference.workflow import TechniqueAnswer, recognize_workflow, require_steps
from catsg.pipeline.result_folder import drafting

Location = str | PathLike[str]
_WRITTEN = ("steps.csv", "graphs.json", "vocabulary.json", RECOGNIZED)


def recognize(
    graphs: SceneGraphs | Location,
    output: Location | None = None,
    *,
    model: Location | Model | None = None,
    online: bool = False,
    source_fps: float | None = None,
    frame_size: FrameSize = None,
) -> SceneGraphs:
    """One surgery's graphs, or those of a file, with the model's steps and technique.

    With `output`, `graphs.json` and `steps.csv` are written into `output/<name>` as well.
    """
    loaded = model if isinstance(model, Model) else Model(model)
    if isinstance(graphs, SceneGraphs):
        size = None if frame_size is None else parse_frame_size(frame_size)
        inputs, graphs = [], with_fractions(with_times(graphs, source_fps), size)
    else:
        inputs, graphs = [Path(graphs)], load(graphs, source_fps, frame_size)
    require_steps(graphs, loaded)
    found, _ = recognize_workflow(graphs, loaded, online)
    if output is not None:
        folder = _free_folder(Path(output), found.name or "surgery", inputs)
        _write(found, folder, _origin(loaded, online, inputs[0] if inputs else None))
    return found


def recognize_files(
    paths: Sequence[Path],
    output: Path,
    model: Model,
    online: bool = False,
    source_fps: float | None = None,
    frame_size: FrameSize = None,
) -> Iterator[tuple[Path, SceneGraphs, TechniqueAnswer]]:
    """Write a folder for each surgery of these files and data sets, one surgery at a time."""
    surgeries = open_dataset(paths, source_fps, frame_size, results="corrected").surgeries
    _require_distinct_names(surgeries)
    inputs = [surgery.path for surgery in surgeries]
    folders = [_free_folder(output, surgery.name, inputs) for surgery in surgeries]
    for surgery, folder in zip(surgeries, folders, strict=True):
        graphs = surgery.read().replace(name=surgery.name)
        require_steps(graphs, model)
        found, technique = recognize_workflow(graphs, model, online)
        _write(found, folder, _origin(model, online, surgery.path))
        yield folder, found, technique


def _require_distinct_names(surgeries: Sequence[Surgery]) -> None:
    name, count = Counter(surgery.name.casefold() for surgery in surgeries).most_common(1)[0]
    if count > 1:
        first, second, *_ = (s.path for s in surgeries if s.name.casefold() == name)
        raise CatsgError(f"{first} and {second} have the same name; give each its own -o")


def _free_folder(output: Path, name: str, inputs: Sequence[Path]) -> Path:
    """Only an earlier output of `recognize` may be replaced: never the input, nor an analysis."""
    folder = output / name
    held = {path.name for path in folder.glob("[!.]*")}
    if not held:
        return folder
    if {path.resolve() for path in inputs} & {folder.resolve(), folder.resolve() / "graphs.json"}:
        raise CatsgError(f"{folder}: the input would be overwritten; choose another -o")
    if RECOGNIZED not in held or "outlines.npz" in held:
        raise CatsgError(f"{folder}: it holds other files than recognize's; choose another -o")
    return folder


def _origin(model: Model, online: bool, source: Path | None) -> Origin:
    """Steps read off an analysis also rest on what its segmenter and relations learnt from."""
    home = source.parent if source and source.name == GRAPHS else source
    earlier = (read_origin(home) if home else None) or Origin({}, online)
    own = ("steps", "technique")
    trained_on = {role: names for role, names in earlier.trained_on.items() if role not in own}
    trained_on |= {role: part.trained_on for role, part in model.parts.items() if role in own}
    return Origin(trained_on, online, earlier.fingerprint)


def _write(graphs: SceneGraphs, folder: Path, origin: Origin) -> None:
    with drafting(folder) as draft:
        write_origin(draft, origin)
        write_graphs(graphs, draft / "graphs.json")
        write_csv(graphs.steps_table().fill_null(NOT_DETERMINED), draft / "steps.csv")
        for name in _WRITTEN:
            (folder / name).unlink(missing_ok=True)
