import cv2
import numpy as np

from catsg.graph.cataract import CATSG
from catsg.graph.vocabulary import NO_OBJECT
from catsg.inference.changed_patches import ChangedPatches
from catsg.inference.cleanup import MaskBuilder
from catsg.inference.contracts import Segmentation
from catsg.inference.tracks import InstrumentTracks

PUPIL, IRIS, CORNEA, INSTRUMENT, CANNULA, CYSTOTOME, HANDPIECE = 0, 4, 6, 7, 8, 9, 13


def eye():
    picture = np.full((144, 256), CORNEA, np.uint8)
    cv2.circle(picture, (128, 72), 50, IRIS, -1)
    return cv2.circle(picture, (128, 72), 30, PUPIL, -1)


def build(picture, named_columns=(), present=()):
    layers = np.stack([np.where(picture == n, 255, 0) for n in range(8)]).astype(np.uint8)
    layers[CORNEA] = np.maximum(layers[CORNEA], 1)
    names = np.zeros((36, 64, 22), np.float32)
    for column, instrument in named_columns:
        names[:, column:] = np.eye(22)[instrument - 7]
    presence = np.full(29, 0.02, np.float32)
    presence[list(present)] = 0.95
    return MaskBuilder(CATSG, (288, 512), unseen=()).build(layers, names, presence)[0]


def test_a_shaft_gets_one_name():
    picture = eye()
    picture[70:74, :140] = INSTRUMENT
    votes = [(0, CANNULA), (10, CYSTOTOME), (18, CANNULA)]
    mask = build(picture, votes, [PUPIL, IRIS, CORNEA, CANNULA])
    assert set(np.unique(mask)) == {PUPIL, IRIS, CORNEA, CANNULA}
    assert (mask[142:146, :278] == CANNULA).all()


def test_two_instruments_that_touch_keep_their_names():
    picture = eye()
    picture[70:74] = INSTRUMENT
    votes = [(0, CANNULA), (32, HANDPIECE)]
    mask = build(picture, votes, [PUPIL, IRIS, CORNEA, CANNULA, HANDPIECE])
    assert (mask[144, 10], mask[144, 500]) == (CANNULA, HANDPIECE)
    assert mask[120, 256] == mask[170, 256] == PUPIL


def test_a_second_pupil_and_a_speck_are_removed():
    picture = eye()
    picture[:20, :20], picture[100:103, 220:223] = PUPIL, INSTRUMENT
    mask = build(picture, [(0, CANNULA)], [PUPIL, IRIS, CORNEA])
    assert (mask[:40, :40] == CORNEA).all() and CANNULA not in mask


def test_without_an_eye_nothing_is_found():
    assert (build(eye(), present=[CORNEA]) == NO_OBJECT).all()


def names_over_time(sightings):
    tracks, names = InstrumentTracks(CATSG), []
    for time_s, instrument, row in sightings:
        mask = eye()
        mask[row : row + 8, :140] = instrument
        found = Segmentation(mask, np.full(29, 0.9, np.float32), np.zeros((29, 1), np.float32))
        names.append(tracks.rename(found, time_s).mask[row, 0])
    return names


def test_a_name_does_not_flicker_along_a_track():
    sightings = [(0, CANNULA, 60), (0.2, CANNULA, 62), (0.4, CYSTOTOME, 64), (0.6, CANNULA, 66)]
    assert names_over_time(sightings) == [CANNULA] * 4


def test_an_instrument_elsewhere_or_after_a_pause_is_a_new_one():
    before = [(0, CANNULA, 60), (0.2, CANNULA, 60)]
    assert names_over_time([*before, (0.4, CYSTOTOME, 120)])[-1] == CYSTOTOME
    assert names_over_time([*before, (3.0, CYSTOTOME, 60)])[-1] == CYSTOTOME


def test_changed_patches_are_encoded_at_once_and_the_others_in_turn():
    changes, picture = ChangedPatches((4, 8)), np.full((128, 256, 3), 100, np.uint8)
    assert len(changes.choose(picture)) == 32
    assert len(changes.choose(picture + 1)) == 0
    rounds = []
    for level in (200, 100, 200, 100, 200):
        picture[96:, 224:] = level
        rounds.append(changes.choose(picture))
    assert 31 in rounds[0] and len(rounds[0]) < 16
    assert set(np.concatenate(rounds)) == set(range(32))
    assert len(changes.choose(picture // 3)) == 32
