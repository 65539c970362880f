from typing import Annotated

from typer import Option

from catsg.cli._options import Output, Seed


def command(
    output: Output,
    surgeries: Annotated[int, Option("--surgeries", "-n", help="How many.")] = 3,
    seed: Seed = 0,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="Of each; about 11 minutes if not given.")
    ] = None,
    graphs_only: Annotated[bool, Option("--graphs-only", help="No video and no masks.")] = False,
    width: Annotated[int, Option(help="Of the video, in pixels.")] = 640,
    height: Annotated[int, Option(help="Of the video, in pixels.")] = 360,
    fps: Annotated[float, Option(help="Of the video. Labels are at 5 a second.")] = 5,
    split: Annotated[bool, Option("--split", help="Write a train, val and test split.")] = False,
) -> None:
    """Make a data set of drawn surgeries with exact labels."""
    from catsg.simulator.dataset import simulate
    from catsg.terminal import say

    names = simulate(output, surgeries, seed, duration, graphs_only, (height, width), fps, split)
    say(f"Wrote {len(names)} simulated surgeries to {output}")
