"""Dynamic scene graphs, surgical steps and technique from cataract-surgery video."""

import os
from importlib import import_module
from typing import Any

# These are patients' videos. The libraries read these switches when they are first imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

_PUBLIC = {
    "CATSG": "catsg.graph.cataract",
    "CatsgError": "catsg.errors",
    "SceneGraphs": "catsg.graph.scene_graphs",
    "Vocabulary": "catsg.graph.vocabulary",
    "analyze": "catsg.pipeline.analysis",
    "analyze_many": "catsg.pipeline.batch",
    "evaluate": "catsg.pipeline.evaluation",
    "live": "catsg.pipeline.live",
    "load": "catsg.formats.loading",
    "recognize": "catsg.pipeline.recognition",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'catsg' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)


def __dir__() -> list[str]:
    return __all__
