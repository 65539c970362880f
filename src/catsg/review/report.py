"""`report.html`: one surgery on one page that opens from disk, offline."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from catsg.errors import CatsgError
from catsg.files import write_whole
from catsg.formats.edits import read_edits
from catsg.formats.result import Result
from catsg.formats.summary import SUMMARY, Summary
from catsg.graph.colours import as_hex, object_colours, step_colours
from catsg.graph.outlines import Outlines
from catsg.graph.scene_graphs import SceneGraphs
from catsg.measures.surgery import Measures, measure
from catsg.review.charts import eye_charts
from catsg.review.findings import sources_of, unusual_steps
from catsg.review.footage import Source, linked_source
from catsg.review.pages import render
from catsg.review.playback import BLOCK, block_of, interactions_of, surgery_data, timeline_of
from catsg.review.timeline import Axis
from catsg.terminal import say
from catsg.video.sample import WHOLE, Crop

REPORT = "report.html"
POINTS_PER_RECORD, LONG_SURGERY = 420, 12_000
"""More ragged outlines are simplified, which holds the report of 40 minutes under 15 MB."""


def report_html(
    result: Result,
    source: Source,
    view: Crop = WHOLE,
    limbus_mm: float | None = None,
    warning: str | None = None,
) -> str:
    """`view` is the part of the picture that `source` shows."""
    graphs, summary, vocabulary = result.graphs, result.summary, result.graphs.vocabulary
    if summary.measures and limbus_mm is None:
        try:
            measures = msgspec.convert(summary.measures, Measures)
        except msgspec.ValidationError as error:
            raise CatsgError(f"{result.folder / SUMMARY}: damaged ({error})") from error
    else:
        measures = measure(graphs, summary.settings.limbus_mm if limbus_mm is None else limbus_mm)
    interactions, axis = interactions_of(result), Axis(graphs)
    surgery = surgery_data(result, interactions)
    allowed = POINTS_PER_RECORD * max(len(graphs), LONG_SURGERY)
    share = allowed / max(allowed, len(result.model_outlines().points))
    blocks = (block_of(result, block, share) for block in range(-(-len(graphs) // BLOCK)))

    def by_name(names: tuple[str, ...], colours: Callable[..., Any]) -> dict[str, str]:
        return dict(zip(names, as_hex(colours(vocabulary)), strict=True))

    return render(
        REPORT,
        summary=summary,
        edits=result.edits,
        warning=warning,
        vocabulary=vocabulary,
        axis=axis,
        measures=measures,
        charts=eye_charts(graphs, axis, measures.series),
        unusual=unusual_steps(result, axis),
        sources=sources_of(result),
        step_colours=by_name(vocabulary.steps, step_colours),
        object_colours=by_name(vocabulary.objects, object_colours),
        timeline=timeline_of(result, interactions),
        surgery=surgery | {"source": source, "view": view},
        scenes=[base64.b64encode(block).decode() for block in blocks],
    )


def rewrite_report(result: Result, limbus_mm: float | None = None) -> Path:
    path = result.folder / REPORT
    write_whole(path, report_html(result, linked_source(result), limbus_mm=limbus_mm))
    return path


def write_report(
    folder: Path,
    graphs: SceneGraphs,
    outlines: Outlines,
    summary: Summary,
    into: Path | None = None,
) -> None:
    """Report on a model's fresh output, with the corrections that `folder` holds from before.

    Corrections that cannot be used are left as they are and do not stop an analysis.
    """
    result, warning = Result(folder, graphs, summary, lambda: outlines), None
    try:
        result = result.with_edits(read_edits(folder))
    except CatsgError as error:
        say(str(error))
        warning = "The corrections in this folder are not shown; catsg report says why."
    html = report_html(result, linked_source(result), warning=warning)
    write_whole((into or folder) / REPORT, html)
