"""Folders of results as a data set."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any, Literal

from catsg.errors import CatsgError
from catsg.formats.cataracts import official_split
from catsg.formats.edits import read_edits
from catsg.formats.footage import stills_in
from catsg.formats.masks import LazyMasks
from catsg.formats.result import Result, read_result
from catsg.formats.surgery import Dataset, Surgery, identity_of
from catsg.formats.vocabulary import differing_kind
from catsg.graph.enlarging import resize_mask
from catsg.graph.outlines import Mask
from catsg.terminal import say
from catsg.video.reading import fingerprint
from catsg.video.stills import number_stills

Reading = Literal["confirmed", "corrected", "model"]
"""What a person approved; the model's output with all corrections; or that output alone."""


def _footage(result: Result) -> dict[str, Any]:
    """Nothing if the recording has gone, or if another has taken its place."""
    paths, video = result.video_paths, result.model_summary.video
    try:
        if not paths or fingerprint(paths) != video.fingerprint:
            return {}
    except CatsgError:
        return {}
    if video.stills:
        return {"stills": stills_in(paths[0]) if paths[0].is_dir() else number_stills(paths)}
    return {"video": paths[0], "more_videos": tuple(paths[1:])}


def _surgery(result: Result, name: str, reading: Reading) -> Surgery:
    summary = result.model_summary
    outlines = cache(result.model_outlines if reading == "model" else lambda: result.outlines)

    def mask(record: int) -> Mask:
        return resize_mask(outlines().mask(record), (summary.video.height, summary.video.width))

    confirmed = result.confirmed() if reading == "confirmed" else None
    graphs = (
        confirmed.graphs
        if confirmed
        else result.model_graphs
        if reading == "model"
        else result.graphs
    )
    records = {frame: record for record, frame in enumerate(graphs.frames.tolist())}
    # Recorders reuse their names, so only a public data set's name says which surgery it is.
    public = official_split(identity_of(summary.name)) or summary.name.startswith("simulated")
    return Surgery(
        name=name,
        path=result.folder,
        read=lambda: graphs,
        identity=identity_of(summary.name) if public else summary.video.fingerprint,
        masks=confirmed.masks if confirmed else LazyMasks(records, mask),
        **_footage(result),
    )


def open_results(root: Path, folders: list[Path], reading: Reading) -> Dataset:
    if reading == "confirmed":
        approved = [folder for folder in folders if read_edits(folder).approval is not None]
        if not approved:
            raise CatsgError(
                f"{root}: nobody has approved these results, so they hold no labels. "
                "Approve them with: catsg review"
            )
        if len(approved) < len(folders):
            say(
                f"{root}: left out {len(folders) - len(approved)} of {len(folders)} results, "
                "which nobody has approved."
            )
        folders = approved
    results = [read_result(folder) for folder in folders]
    vocabulary = results[0].model_graphs.vocabulary
    surgeries, uses = [], Counter(folder.resolve().name for folder in folders)
    for result in results:
        if kind := differing_kind(result.model_graphs.vocabulary, vocabulary):
            raise CatsgError(f"{result.folder}: its {kind}s are not those of {folders[0]}")
        name = result.folder.resolve().name
        if uses[name] > 1:
            name = "_".join(result.folder.relative_to(root).parts)
        surgeries.append(_surgery(result, name, reading))
    return Dataset(root.absolute().name, vocabulary, surgeries)
