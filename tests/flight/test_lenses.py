from datetime import datetime

import cv2
import numpy as np
import pytest
import shapely

from agricount.flight.tags import read_tags
from agricount.runtime.errors import UnusablePhotoError
from sample_flights.renderer.tagging import write_photo
from tests.flight.test_tags import DJI, SKYDIO, tags_of

FOCAL_MM, EQUIVALENT_MM, ZOOM, PX_PER_UNIT, UNIT = 0x920A, 0xA405, 0xA404, 0xA20E, 0xA210
FOLDING = "3662.86,3656.26,-20.92,-6.99,-0.262478,0.115395,0.000433033,0.000161658,-0.0442181"
UNFOLDED = "3657.02,3650.62,-4.03,23.1,-0.267098,0.111977,0.000924881,0.0000882056,-0.0331614"


def phantom_rtk(tmp_path, dewarp, **options):
    xmp = (
        f'<a {DJI} d:CalibratedOpticalCenterX="2736" d:CalibratedOpticalCenterY="1824" '
        f'd:CalibratedFocalLength="3666.67" d:DewarpData="2020-01-01;{dewarp}" d:DewarpFlag="0"/>'
    )
    return tags_of(tmp_path, xmp, size=(1368, 912), **options).lens


@pytest.mark.parametrize(
    ("size", "shrink"), [((5472, 3078), 1), ((4864, 3648), 1), ((2736, 1824), 2)]
)
def test_sensor_modes_share_one_focal_length(tmp_path, size, shrink):
    write_photo(tmp_path / "a.jpg", np.zeros((*size[::-1], 3), np.uint8), None, datetime.min, {})
    assert read_tags(tmp_path / "a.jpg").lens.focal_px[0] == pytest.approx(3666.67 / shrink)


def test_stale_and_junk_focal_plane_tags(tmp_path):
    stale = {0x920A: (43, 10), 0xA002: 4000, 0xA003: 3000, 0xA20E: (16393, 1), 0xA210: 2}
    assert tags_of(tmp_path, exif={"Exif": stale}).lens.focal_px[0] == pytest.approx(832.6, abs=1)
    junk = stale | {0xA20E: (72, 1), 0xA405: 24}
    assert tags_of(tmp_path, exif={"Exif": junk}).lens.focal_px[0] == pytest.approx(832, abs=2)


@pytest.mark.parametrize(("flag", "k1"), [(0, [-0.2]), (1, [])])
def test_dewarp_data_is_rescaled_and_never_applied_twice(tmp_path, flag, k1):
    xmp = (
        f'<a {DJI} d:CalibratedOpticalCenterX="2400" d:CalibratedOpticalCenterY="1800" '
        'd:CalibratedFocalLength="3600" d:DewarpData="x;3600,3600,8,0,-0.2,0.1,0,0,0" '
        f'd:DewarpFlag="{flag}"/>'
    )
    lens = tags_of(tmp_path, xmp).lens
    assert (lens.focal_px[0], list(lens.brown[:1])) == (900, k1)


@pytest.mark.parametrize("k3", ["-0.0442181", "-0.04", "-0.06"])
def test_dewarp_data_that_folds_in_the_corners(tmp_path, k3):
    lens = phantom_rtk(tmp_path, FOLDING.replace("-0.0442181", k3))
    same_model = shapely.Polygon(phantom_rtk(tmp_path, UNFOLDED).rim)
    assert shapely.Polygon(lens.rim).is_valid
    assert shapely.Polygon(lens.rim).area == pytest.approx(same_model.area, rel=0.05)
    pixels = np.mgrid[0:1369:57, 0:913:57].reshape(2, -1).T
    assert lens.pixels(lens.normalised(pixels)) == pytest.approx(pixels, abs=0.05)


def test_short_of_the_corners_the_distortion_is_opencvs(tmp_path):
    lens, rays = phantom_rtk(tmp_path, FOLDING), np.array([[0.85, 0.6, 1], [-0.3, 0.5, 1]])
    (fx, fy), (cx, cy) = lens.focal_px, lens.centre_px
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, np.array(lens.brown))[0]
    assert lens.pixels(rays[:, :2]) == pytest.approx(expected[:, 0])


def test_dewarp_data_of_no_possible_lens(tmp_path):
    with pytest.raises(UnusablePhotoError, match="no possible lens"):
        phantom_rtk(tmp_path, "3660,3660,0,0,-2,0,0,0,0")


@pytest.mark.parametrize(
    ("plain", "when_zoomed"),
    [
        ({FOCAL_MM: (45, 10), EQUIVALENT_MM: 24}, {}),
        ({FOCAL_MM: (45, 10), EQUIVALENT_MM: 24}, {EQUIVALENT_MM: 48}),
        ({FOCAL_MM: (123, 10), EQUIVALENT_MM: 24}, {EQUIVALENT_MM: 48}),
        ({FOCAL_MM: (299, 10), EQUIVALENT_MM: 162}, {}),
        ({FOCAL_MM: (299, 10), EQUIVALENT_MM: 162}, {EQUIVALENT_MM: 324}),
        ({FOCAL_MM: (45, 10), PX_PER_UNIT: (190, 1), UNIT: 4}, {}),
    ],
)
def test_digital_zoom_counts_once(tmp_path, plain, when_zoomed):
    def focal_px(exif):
        return tags_of(tmp_path, exif={"Exif": exif}).lens.focal_px[0]

    assert focal_px(plain | when_zoomed | {ZOOM: (2, 1)}) == pytest.approx(2 * focal_px(plain))
    assert focal_px(plain | {ZOOM: (0, 0)}) == focal_px(plain | {ZOOM: (0, 1)}) == focal_px(plain)


@pytest.mark.parametrize(("dewarp", "focal_px"), [(FOLDING, 3662.86), ("", 3666.67)])
def test_digital_zoom_magnifies_a_calibration(tmp_path, dewarp, focal_px):
    lens = phantom_rtk(tmp_path, dewarp, exif={"Exif": {ZOOM: (2, 1)}})
    assert lens.focal_px[0] == pytest.approx(2 * focal_px / 4)


def test_a_long_lens(tmp_path):
    lens = tags_of(tmp_path, exif={"Exif": {FOCAL_MM: (299, 10), EQUIVALENT_MM: 162}}).lens
    assert lens.focal_px[0] * 4000 / 1200 == pytest.approx(18_650, rel=0.01)


@pytest.mark.parametrize(("centre_x", "focal_px"), [(604, 700), (1989, 832)])
def test_skydios_calibration_is_used_only_on_its_own_frame(tmp_path, centre_x, focal_px):
    xmp = (
        f'<a {SKYDIO} s:DewarpData="0.13, -0.25, 0.11"><s:CalibratedFocalLength s:X="700" '
        f's:Y="700"/><s:CalibratedOpticalCenter s:X="{centre_x}" s:Y="447"/></a>'
    )
    lens = tags_of(tmp_path, xmp, exif={"Exif": {EQUIVALENT_MM: 24}}).lens
    assert lens.focal_px[0] == pytest.approx(focal_px, abs=1)
