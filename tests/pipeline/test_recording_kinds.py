from dataclasses import replace

import numpy as np
import pytest

import catsg
from catsg.inference.model_folder import Model
from catsg.video.stills import read_still
from tests.video.eyes import surgery
from tests.video.recordings import KINDS, record


def pupil_centres(kind, scene, folder, model):
    """At each tick, as fractions of the scene."""
    if kind.size[0] < 640:
        # No real recording has fewer pixels than the model takes.
        doubled = [size and (2 * size[0], 2 * size[1]) for size in (kind.size, kind.later_size)]
        kind = replace(kind, size=doubled[0], later_size=doubled[1])
    path = record(folder / f"clip.{kind.suffix}", kind, 0.45, scene)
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


@pytest.fixture(scope="module", params=["simulated", "real"])
def scene(request):
    if request.param == "simulated":
        return surgery()
    stills = sorted(request.getfixturevalue("real_data").glob("cadis/Video24/Images/*"))
    eye = read_still(stills[len(stills) // 2])
    # It moves by 3 % at each tick, so that a wrong frame would show too.
    return lambda time_s: np.roll(eye, 29 * int(np.ceil(time_s * 5 - 1e-6)), axis=1)


@pytest.fixture(scope="module")
def plain(scene, model, tmp_path_factory):
    return pupil_centres(KINDS["plain"], scene, tmp_path_factory.mktemp("plain"), model)


@pytest.mark.parametrize("name", [name for name in KINDS if name != "plain"])
def test_the_pupil_is_where_the_plain_file_has_it(
    name, scene, plain, model, tmp_path, record_property
):
    centres = pupil_centres(KINDS[name], scene, tmp_path, model)
    assert len(centres) >= 2
    worst = np.max([np.hypot(*(centre - plain[tick])) for tick, centre in centres.items()])
    record_property("pupil_offset", float(worst))
    assert worst < 0.01
