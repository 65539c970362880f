"""What the four `evaluate` commands share."""

from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from catsg.cli._options import AsJson, SourceFps
from catsg.cli._printing import print_json, print_named, print_table

if TYPE_CHECKING:
    from catsg.metrics.scores import Scores

_OWN_OPTION = {"protocol": "relations", "grouping": "masks"}


def _print(scores: "Scores") -> None:
    spans = {name: f"{low:.2f} to {high:.2f}" for name, (low, high) in scores.intervals.items()}
    print_table(
        (
            {"figure": name, "%": value} | ({"95 % interval": spans.get(name)} if spans else {})
            for name, value in scores.figures.items()
        ),
        f"Videos: {len(scores.per_video):,}. Frames: {scores.frames:,}.",
    )
    print_named(scores.per_class, "class")
    echo("\n".join([f"Protocol: {scores.protocol}.", *scores.notes]))


def evaluation_command(task: str, summary: str) -> Callable[..., None]:
    def command(
        truth: Annotated[
            Path, Option(metavar="T", help="DATA, one surgery's labels, or reviewed results.")
        ],
        pred: Annotated[Path, Option(metavar="P", help="Results, or another program's files.")],
        output: Annotated[
            Path | None,
            Option("--output", "-o", metavar="DIR", help="Save scores per video and class here."),
        ] = None,
        plots: Annotated[bool, Option("--plots", help="Also save plots in DIR.")] = False,
        split: Annotated[str | None, Option(help="Only the truth's train, val or test.")] = None,
        protocol: Annotated[str, Option(help="strict or oracle.")] = "strict",
        grouping: Annotated[str, Option(help="all, cadis8 or cadis17.")] = "all",
        partial: Annotated[
            bool, Option("--partial", help="Leave out what has no prediction.")
        ] = False,
        model: Annotated[
            Path | None,
            Option("--model", metavar="MODEL", help="The model behind P, if P does not say."),
        ] = None,
        allow_trained: Annotated[
            bool, Option("--allow-trained", help="Also score videos that the model learnt from.")
        ] = False,
        source_fps: SourceFps = None,
        as_json: AsJson = False,
    ) -> None:
        from catsg.pipeline.evaluation import evaluate

        scores = evaluate(
            task,
            truth,
            pred,
            output=output,
            plots=plots,
            split=split,
            protocol=protocol,
            grouping=grouping,
            partial=partial,
            model=model,
            allow_trained=allow_trained,
            source_fps=source_fps,
        )
        (print_json if as_json else _print)(scores)

    whole = signature(command)
    offered = [p for p in whole.parameters.values() if _OWN_OPTION.get(p.name, task) == task]
    command.__signature__ = whole.replace(parameters=offered)  # type: ignore[attr-defined]
    command.__doc__ = summary
    return command
