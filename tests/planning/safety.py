"""Checks the flight in a plan's files against the farm's true ground."""

from itertools import pairwise

import numpy as np
import shapely

from tests.planning.farms import local
from tests.planning.replay import replay

GPS_ERROR_M = 2.0


def flights(plan):
    """Each mission's stops, as its file gives them, in the farm's own metres."""
    for path in plan.files:
        stops = replay(path)
        stops[["x", "y"]] = local(stops["lon"], stops["lat"])
        yield stops


def assert_safe(plan, blocks, ground=lambda east, north: 0 * east, transit_m=30):
    """Every leg is vertical, or high, or a short hop between two photos well inside one block."""
    home = local(*np.array(plan.take_off)[:, None])[0]
    shooting, home_m = plan.setup.shooting, ground(*home)
    inner = [block.buffer(-1.0) for block in blocks.values()]
    around = GPS_ERROR_M * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])[:, None]
    for stops in flights(plan):
        points = stops[["x", "y", "height_m"]].to_numpy()
        assert np.allclose(points[[0, -1], :2], home, atol=0.05)
        assert points[[0, -1], 2].min() >= transit_m - 0.5
        for (a, b), photos in zip(pairwise(points), pairwise(stops["photos"]), strict=True):
            assert 0.6 <= np.linalg.norm(b - a) < 2000
            path = np.linspace(a, b, int(np.hypot(*(b - a)[:2])) + 3)
            above_m = (path[:, 2] + home_m - ground(*(path[:, :2] + around).T).T).min()
            assert above_m >= shooting.height_m - 1
            if np.hypot(*(b - a)[:2]) > 0.01 and above_m < transit_m - 0.5:
                hop = shapely.LineString([a[:2], b[:2]])
                assert all(photos) and hop.length <= shooting.across_m + 0.01
                assert shapely.covers(inner, hop).any()
