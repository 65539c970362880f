"""What a part may learn from, and what it may then say of where it came from."""

from collections.abc import Sequence

from catsg.graph.scene_graphs import EDITED, Aspect, SceneGraphs, Source


def source_of(surgeries: Sequence[SceneGraphs], aspect: Aspect) -> Source:
    real = any(graphs.provenance.get(aspect) != "simulator" for graphs in surgeries)
    return "model trained on real labels" if real else "model trained on simulation"


def is_guessed(graphs: SceneGraphs, aspect: Aspect) -> bool:
    """A model's own answers are no labels, and nor are edits that nobody approved."""
    return graphs.provenance.get(aspect, "").startswith(("model", EDITED))
