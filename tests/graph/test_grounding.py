import cv2
import numpy as np
import pytest

from catsg.graph.cataract import CATSG
from catsg.graph.eye import against_eye, limbus_circles
from catsg.graph.grounding import graphs_from_scenes, ground
from catsg.graph.outlines import Outlines

PUPIL, IRIS, CORNEA, CANNULA, KNIFE = 0, 4, 6, 8, 12


def eye(centre=(200, 100)):
    mask = np.full((200, 400), CORNEA, np.uint8)
    cv2.circle(mask, centre, 80, IRIS, -1)
    cv2.circle(mask, centre, 50, PUPIL, -1)
    return mask


def test_a_node_has_the_centroid_area_box_and_tip_of_its_pixels():
    mask = eye()
    mask[96:104, :220] = CANNULA
    scene = ground(mask, CATSG)
    assert scene.pos[CANNULA] == pytest.approx([110 / 400, 0.5])
    assert scene.size[CANNULA] == pytest.approx(8 * 220 / 80000)
    assert scene.box[CANNULA] == pytest.approx([0, 0.48, 0.55, 0.52])
    assert scene.tip[CANNULA] == pytest.approx([0.55, 0.5], abs=0.005)
    assert np.isnan(scene.pos[KNIFE]).all() and np.isnan(scene.tip[PUPIL]).all()


def test_an_instrument_that_touches_no_edge_points_at_the_eye():
    mask = eye()
    mask[96:104, 260:380] = CANNULA
    assert ground(mask, CATSG).tip[CANNULA] == pytest.approx([0.65, 0.5], abs=0.005)


def test_a_speck_is_no_node_and_touches_nothing():
    mask = eye()
    mask[100:103, 200:203] = KNIFE
    scene = ground(mask, CATSG)
    assert np.flatnonzero(scene.present).tolist() == [PUPIL, IRIS, CORNEA]
    assert scene.contacts.tolist() == [[PUPIL, IRIS], [IRIS, CORNEA]]


def test_the_limbus_is_found_although_partly_out_of_view_and_covered():
    mask = eye(centre=(150, 40))
    mask[60:, 140:160] = KNIFE
    scene = ground(mask, CATSG)
    assert scene.limbus == pytest.approx([150 / 400, 0.2, 0.4], abs=0.01)
    assert scene.pupil == pytest.approx([150 / 400, 0.2, 0.25], abs=0.01)


def test_graphs_without_circles_get_the_limbus_from_areas():
    graphs = graphs_from_scenes([ground(eye(), CATSG)], CATSG, [1], [0.0], 2.0).replace(limbus=None)
    assert limbus_circles(graphs)[0] == pytest.approx([0.5, 0.5, 0.4], abs=0.005)
    on_the_rim = np.array([[[0.7, 0.5]]], np.float32)
    assert against_eye(on_the_rim, graphs)[0, 0] == pytest.approx([1, 0], abs=0.02)


def test_outlines_give_the_mask_back():
    masks = [eye(), eye(centre=(90, 120))]
    masks[1][:, 100:106] = CANNULA
    parts = [Outlines.from_rings([ground(mask, CATSG).rings], mask.shape) for mask in masks]
    drawn = Outlines.concatenate(parts).mask(1)
    assert (drawn == masks[1]).mean() > 0.99
    assert ((drawn == CANNULA) == (masks[1] == CANNULA)).all()


def test_the_tip_of_a_broken_shaft_is_on_its_inner_piece():
    mask = eye()
    mask[96:104, :150] = mask[96:104, 170:220] = mask[10:30, 340:360] = CANNULA
    assert ground(mask, CATSG).tip[CANNULA] == pytest.approx([0.55, 0.5], abs=0.005)
