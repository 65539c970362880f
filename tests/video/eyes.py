"""Simulated surgery as a scene for `recordings.record`."""

from functools import cache

import numpy as np

from catsg.simulator.drawing import Microscope
from catsg.simulator.world import World


@cache
def _pictures(seed):
    microscope = Microscope(World(seed, 80), np.arange(20) / 5 + 20, (360, 640))
    return cache(microscope.picture)


def surgery(seed=1):
    """Up to 4 s. It changes just after each tick, so that every rate shows a tick the same."""
    return lambda time_s: _pictures(seed)(min(19, int(np.ceil(time_s * 5 - 1e-6))))
