"""`catsg demo`: the whole pipeline on a simulated surgery's pixels, scored against its truth."""

from pathlib import Path
from typing import NamedTuple

from catsg.graph.cataract import CATSG
from catsg.graph.scene_graphs import SceneGraphs
from catsg.inference.model_folder import Model
from catsg.metrics.relations import score_relations
from catsg.metrics.scores import Scores
from catsg.metrics.steps import score_steps
from catsg.pipeline.analysis import analyze
from catsg.simulator.surgery import film
from catsg.simulator.world import World
from catsg.terminal import say

SIZE = (432, 768)
FPS = 10


class Demo(NamedTuple):
    graphs: SceneGraphs
    truth: SceneGraphs
    step_scores: Scores
    relation_scores: Scores
    report: Path


def run_demo(output: Path, model: Model, duration_s: float) -> Demo:
    """The video and its labels go to `output/truth`, and the result beside that."""
    world = World(0, duration_s)
    model.vocabulary.require_same(CATSG)
    video = output / "truth" / "videos" / f"{world.name}.mp4"
    say(f"Simulating a surgery of {duration_s:g} s")
    truth = film(world, video, size=SIZE, fps=FPS)
    truth.save(output / "truth" / f"{world.name}.json")
    say("Analyzing its video")
    graphs = analyze(video, output, model=model, all_predicates=True)
    scores = score_steps([truth], [graphs]), score_relations([truth], [graphs])
    return Demo(graphs, truth, *scores, (output / world.name / "report.html").resolve())
