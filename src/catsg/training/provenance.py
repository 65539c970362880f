"""What a part that learns from graphs may say of where it came from."""

from collections.abc import Sequence

from catsg.graph.scene_graphs import Aspect, SceneGraphs, Source


def source_of(surgeries: Sequence[SceneGraphs], aspect: Aspect) -> Source:
    real = any(graphs.provenance.get(aspect) != "simulator" for graphs in surgeries)
    return "model trained on real labels" if real else "model trained on simulation"
