"""True poses over flat ground, for tests that need no registration."""

import numpy as np

from agricount.geometry.camera import STRAIGHT_DOWN, Camera, Lens, turn
from agricount.geometry.shots import Canopy, Pose, Relief

LENS = Lens((1368, 770), (917.0, 917.0), (684.0, 385.0))
RELIEF = Relief.assumed(0.0, Canopy(0.85))


def pose_at(east, north, up=5.0, spin=0.0, **details):
    camera = Camera(LENS, np.array([east, north, up]), turn(spin) @ STRAIGHT_DOWN)
    return Pose(camera, RELIEF, scale_sigma=0.0, **{"group_size": 9} | details)
