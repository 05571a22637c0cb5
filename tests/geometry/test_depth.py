"""Each fruit is a small textured card at its own height, photographed from true poses."""

import cv2
import numpy as np
import pytest

from agricount.geometry.boxes import Boxes
from agricount.geometry.depth import choose_partners, locate
from agricount.geometry.ownership import PosedFlight
from tests.geometry.poses import LENS, RELIEF, pose_at

CARD_PX, FRUIT_PX = 15, 8


def scatter(rng, heights):
    """Fruit on a loose grid between the cameras, at one of `heights` each, and its card."""
    east, north = np.mgrid[-2.2:2.2:0.2, -0.3:1.3:0.32].reshape(2, -1)
    xy = np.column_stack([east, north]) + rng.uniform(-0.02, 0.02, (len(east), 2))
    cards = [cv2.GaussianBlur(rng.uniform(0, 255, (CARD_PX,) * 2), (0, 0), 1) for _ in xy]
    return np.column_stack([xy, rng.choice(heights, len(xy))]), np.array(cards)


def photograph(pose, xyz, cards):
    grey = np.full(LENS.size[::-1], 128, np.uint8)
    pixels = pose.camera.project(xyz)[0]
    for (x, y), card in zip((pixels - CARD_PX / 2).round().astype(int), cards, strict=True):
        grey[y : y + CARD_PX, x : x + CARD_PX] = (card * 3 - 255).clip(0, 255)
    sizes = np.full((len(xyz), 2), FRUIT_PX)
    return grey, Boxes.around(pixels, sizes, np.ones(len(xyz)), np.zeros(len(xyz), int))


def locate_in_each(poses, scenes):
    """Each photo's Located and what it owns. `scenes` has the xyz and cards that each saw."""
    flight, results = PosedFlight(poses), []
    photos = [photograph(pose, *scene) for pose, scene in zip(poses, scenes, strict=True)]
    for number, (grey, boxes) in enumerate(photos):
        around = flight.neighbourhood(number)
        partners = {n: photos[around.numbers[n]][0].copy for n in choose_partners(around)}
        located = locate(boxes, ~around.chances(boxes.centres)[1], around, grey, partners)
        results.append((located, around.owns(located.xyz)))
    return results


def test_heights_are_measured_and_each_fruit_has_one_owner():
    xyz, cards = scatter(np.random.default_rng(0), [0.7, 0.9, 1.1])
    (first, mine), (_, theirs) = locate_in_each([pose_at(0, 0), pose_at(0, 1)], [(xyz, cards)] * 2)
    assert first.measured.mean() > 0.95
    assert np.percentile(np.linalg.norm(first.xyz - xyz, axis=1), 95) < 0.04
    assert (mine != theirs).all()


def test_in_wind_both_photos_still_agree_on_the_owner():
    rng = np.random.default_rng(1)
    xyz, cards = scatter(rng, [0.8, 0.9, 1.0])
    at_seam = abs(xyz[:, 1] - 0.34) < 0.1
    xyz[at_seam, 1] += 0.16
    swayed = xyz + np.insert(rng.uniform(-0.03, 0.03, (len(xyz), 2)), 2, 0, axis=1)
    assert ((xyz[:, 1] < 0.5) != (swayed[:, 1] < 0.5)).sum() >= 5  # these crossed the seam
    poses = [pose_at(0, 0, sway_mrad=8), pose_at(0, 1, sway_mrad=8)]
    (first, mine), (second, theirs) = locate_in_each(poses, [(xyz, cards), (swayed, cards)])
    assert first.measured[at_seam].all()
    assert np.median(np.linalg.norm(first.xyz - second.xyz, axis=1)) < 0.01
    within_a_pixel = abs(first.xyz[:, 1] - 0.5) < poses[0].gsd_mm / 1000
    assert (mine != theirs)[~within_a_pixel].all() and (mine == theirs).sum() <= 1


def test_pebbles_that_match_where_fruit_does_not_leave_its_height_alone():
    rng = np.random.default_rng(2)
    xyz, cards = scatter(rng, [0.0, 0.85, 0.85])
    pebbles, unlike = xyz[:, 2] == 0, scatter(rng, [0])[1]
    from_aside = np.where(pebbles[:, None, None], cards, unlike)
    (first, _), _ = locate_in_each(
        [pose_at(0, 0), pose_at(0, 1)], [(xyz, cards), (xyz, from_aside)]
    )
    assert first.measured[pebbles].sum() >= 25
    assert first.fruit_z == RELIEF.fruit_z
    assert np.median(first.xyz[~pebbles, 2]) == pytest.approx(0.85, abs=0.02)


def test_a_crop_that_does_lie_on_the_ground_is_found_there():
    scene = scatter(np.random.default_rng(3), [0.05])
    (first, _), _ = locate_in_each([pose_at(0, 0), pose_at(0, 1)], [scene] * 2)
    assert first.fruit_z == pytest.approx(0.05, abs=0.03)


def test_a_hovering_drone_gives_the_typical_height():
    scene = scatter(np.random.default_rng(4), [0.5])
    (first, _), _ = locate_in_each([pose_at(0, 0), pose_at(0, 0.05)], [scene] * 2)
    assert not first.measured.any() and first.xyz[:, 2] == pytest.approx(RELIEF.fruit_z)
