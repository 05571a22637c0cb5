from dataclasses import replace

import numpy as np
import pytest

from agricount.geometry.camera import STRAIGHT_DOWN, Camera
from agricount.geometry.shots import Shot
from agricount.registration.gps_track import without_jumps
from agricount.registration.placement import Placement, place_by_control_points, place_by_tags
from pipelines.generated_flight import WIDE

TRUE = Placement(5 * np.exp(0.7j), np.array([5e5, 4e6, 0]), 0)


def model(photos, step=0.3):
    """Cameras one unit above the ground, and their faultless tags."""
    cameras = [Camera(WIDE, np.array([0, step * n, 1]), STRAIGHT_DOWN) for n in range(photos)]
    return cameras, [Shot(TRUE.camera(c), 1.5, 0.4, 0.02, True, True, 5, 0.5) for c in cameras]


def gain_of(cameras, shots, **changes):
    shots = [replace(shot, **changes) for shot in shots]
    placement = place_by_tags(shots, cameras, np.ones(len(shots)))
    return placement and placement.gain


def test_faultless_tags_give_the_true_placement():
    cameras, shots = model(5)
    placement = place_by_tags(shots, cameras, np.ones(5))
    assert placement.gain == pytest.approx(TRUE.gain)
    assert placement.shift == pytest.approx(TRUE.shift, abs=1e-6)


@pytest.mark.parametrize("stated_m", [None, -3, 2.5, 10, 40])
def test_the_track_wins_over_a_height_that_conflicts(stated_m):
    assert gain_of(*model(5), stated_height_m=stated_m) == pytest.approx(TRUE.gain)


def test_the_track_wins_over_a_wrong_compass():
    cameras, shots = model(5)
    shots = [replace(s, camera=replace(s.camera, rotation=STRAIGHT_DOWN)) for s in shots]
    assert gain_of(cameras, shots) == pytest.approx(TRUE.gain)


def test_a_hovering_drone_has_only_its_height_and_compass():
    hover = model(3, step=0.002)
    assert gain_of(*hover, stated_height_m=10) == pytest.approx(2 * TRUE.gain)
    assert gain_of(*hover, stated_height_m=None) is None


def test_a_new_batterys_jump_is_taken_out_of_the_track():
    solved = np.outer(np.arange(8), [0, 1.0, 0])
    track = solved + np.outer(np.arange(8) >= 6, [2.5, -1.5, 4])
    assert without_jumps(track, solved) == pytest.approx(solved)


def test_control_points_turn_and_scale_but_one_only_shifts():
    found, tags = np.array([[0, 0, 0], [1, 0, 0], [0, 2.0, 0]]), Placement(4, np.zeros(3), 0.05)
    true = TRUE.points(found)[:, :2]
    assert place_by_control_points(found[:, :2], true, tags).gain == pytest.approx(TRUE.gain)
    by_one = place_by_control_points(found[1:2, :2], true[1:2], tags)
    assert by_one.gain == 4 and by_one.points(found)[1, :2] == pytest.approx(true[1], abs=1e-6)
