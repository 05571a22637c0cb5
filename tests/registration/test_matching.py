import cv2
import numpy as np
import pytest

from agricount.geometry.camera import STRAIGHT_DOWN, Camera, Lens
from agricount.geometry.shots import Shot
from agricount.registration.correlation import link_by_correlation
from agricount.registration.layout import lay_out
from agricount.registration.matching import Link, find_features, link_photos, verified_link
from agricount.registration.pairs import find_links

SIZE = 340, 255
WIDE, TELE = (Lens(SIZE, (focal, focal), (170, 127.5)) for focal in (240, 1585))


def shot(lens=WIDE, north_m=0, height_m=5):
    camera = Camera(lens, np.array([0, north_m, height_m], float), STRAIGHT_DOWN)
    return Shot(camera, 1.5, 0.4, 0.02, True, True, height_m, 0.5)


def ground(seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((500, 340)), (0, 0), 2)
    return cv2.normalize(noise, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def by_features(greys, shots):
    return link_photos(tuple(find_features(grey, 1) for grey in greys), shots)


@pytest.mark.parametrize("link_by", [by_features, link_by_correlation])
@pytest.mark.parametrize("lens", [WIDE, TELE])
@pytest.mark.parametrize("turned", [False, True])
def test_a_link_gives_the_motion_between_two_photos(link_by, lens, turned):
    first, second = ground()[90:345], ground()[:255]  # the second is 90 pixels further north
    second = second[::-1, ::-1].copy() if turned else second
    gain, shift = link_by((first, second), (shot(lens), shot(lens))).motion
    sign = -1 if turned else 1
    assert gain == pytest.approx(sign, abs=0.01)
    assert shift * lens.focal_px[0] == pytest.approx(-90j * sign, abs=1)


@pytest.mark.parametrize("link_by", [by_features, link_by_correlation])
def test_other_ground_and_blank_photos_give_no_link(link_by):
    for other in ground(1)[:255], np.full(SIZE[::-1], 90, np.uint8):
        assert link_by((ground()[:255], other), (shot(), shot())) is None


def ties(spread, parallax=0.0):
    first = np.random.default_rng(0).uniform(-spread, spread, (40, 2))
    second = np.add(first, [0, 0.25])
    second[:15] += parallax
    return np.tile(np.arange(40), (2, 1)).T, np.stack([first, second], axis=1)


def test_parallax_is_admitted_only_along_the_baseline():
    assert verified_link(*ties(0.4, [0, 0.08]), (shot(), shot())).support == 40
    assert verified_link(*ties(0.4, [0.08, 0]), (shot(), shot())).support == 25


def test_one_matching_spot_is_no_link():
    assert verified_link(*ties(0.04), (shot(), shot())) is None


def correlated(north_m, true_height_m=None):
    """The pairs that are correlated. Given a height, features link the photos a metre apart."""
    shots, tried = [shot(north_m=north) for north in north_m], []

    def match(pairs):
        for a, b in pairs:
            linked = true_height_m and north_m[b] - north_m[a] == 1
            motion = np.array([1, -1j / true_height_m]) if linked else None
            yield Link(np.empty((0, 2)), np.empty((0, 2, 2)), motion, 50) if linked else None

    find_links(shots, match, lambda pairs: map(tried.append, pairs))
    return tried


def test_photos_may_overlap_more_than_their_height_tags_say():
    assert correlated([0, 6]) and not correlated([0, 12])
    assert (1, 2) in correlated([0, 1, 7, 8], true_height_m=10)


def test_stations_that_their_own_links_show_to_be_apart_are_not_correlated():
    assert not correlated([0, 1, 7, 8], true_height_m=5)


def test_the_layout_finds_a_false_link():
    def link(shift, support=50):
        return Link(np.empty((0, 2)), np.empty((0, 2, 2)), np.array([1, shift]), support)

    links = {(a, b): link(0.2j * (a - b)) for a in range(5) for b in range(a + 1, 5)}
    centre, gain, false = lay_out(5, links | {(0, 4): link(0.5, 15)}, 1)
    assert false == [(0, 4)]
    assert centre == pytest.approx(0.2j * np.arange(5), abs=0.01)
    assert gain == pytest.approx(1)
