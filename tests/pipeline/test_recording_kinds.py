import numpy as np
import pytest

import catsg
from catsg.inference.model_folder import Model
from tests.video.eyes import surgery
from tests.video.recordings import KINDS, record


def pupil_centres(kind, folder, model):
    """At each tick, as fractions of the scene."""
    path = record(folder / f"clip.{kind.suffix}", kind, 0.45, surgery())
    graphs = catsg.analyze(path, model=model)
    x1, y1, x2, y2 = kind.inside
    centres = (graphs.pos[:, graphs.vocabulary.id("object", "Pupil")] - (x1, y1)) / (
        x2 - x1,
        y2 - y1,
    )
    return dict(zip(np.ceil(graphs.times * 5 - 1e-3).astype(int).tolist(), centres, strict=True))


@pytest.fixture(scope="module")
def model():
    return Model()


@pytest.fixture(scope="module")
def plain(model, tmp_path_factory):
    return pupil_centres(KINDS["plain"], tmp_path_factory.mktemp("plain"), model)


@pytest.mark.parametrize("name", [name for name in KINDS if name != "plain"])
def test_the_pupil_is_where_the_plain_file_has_it(name, plain, model, tmp_path, record_property):
    centres = pupil_centres(KINDS[name], tmp_path, model)
    assert len(centres) >= 2
    worst = np.max([np.hypot(*(centre - plain[tick])) for tick, centre in centres.items()])
    record_property("pupil_offset", float(worst))
    assert worst < 0.01
