from datetime import datetime

import geopandas as gpd
import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

import agricount
from agricount.flight.tags import LOOKING_AHEAD, attitude_from
from agricount.geometry.camera import Camera, Lens
from sample_flights.renderer.tagging import write_photo

RTK_LENS = Lens((5472, 3648), (3657, 3651), (2732, 1847), brown=(-0.267, 0.112, 9e-4, 9e-5, -0.033))


@given(st.floats(0, 5472), st.floats(0, 3648), st.floats(-180, 180), st.floats(-100, -75))
def test_pixel_to_world_and_back(x, y, yaw, pitch):
    camera = Camera(RTK_LENS, np.array([5e5, 4e6, 5]), attitude_from(yaw, pitch, 0, LOOKING_AHEAD))
    pixels, _ = camera.project(camera.at_height(np.array([[x, y]]), 0.8))
    assert pixels[0] == pytest.approx([x, y], abs=0.05)


def test_distortion_does_not_fold_far_ground_into_the_frame():
    camera = Camera(RTK_LENS, np.array([0, 0, 5]), attitude_from(0, -90, 0, LOOKING_AHEAD))
    east = np.linspace(6, 100, 2000)
    assert not camera.project(np.column_stack([east, 0 * east, 0 * east]))[1].any()


@pytest.mark.parametrize(
    ("lon", "lat", "heading", "epsg"),
    [
        (120.1, 60.6, 0, 32651),  # each is near its zone's edge
        (-84.05, 10.5, 77, 32616),
        (173.9, -41.3, -160, 32759),
        (-71.9, -35.4, 135, 32719),
        (179.99999, -16.8, 90, 32760),
    ],
)
def test_a_known_pixel_lands_on_its_coordinates(tmp_path, frames, lon, lat, heading, epsg):
    tags = {"RelativeAltitude": 20.85, "GimbalYawDegree": heading, "GimbalPitchDegree": -90}
    write_photo(tmp_path / "photos/a.jpg", frames[0].rgb, (lon, lat), datetime(2026, 1, 1), tags)
    (tmp_path / "classes.txt").write_text("ripe\n")
    (tmp_path / "a.txt").write_text("0 0.9 0.2 0.01 0.01\n")
    agricount.detect(tmp_path / "photos", "blueberry", tmp_path / "out.gpkg", boxes=tmp_path)

    right, ahead = np.array([0.4 * 1368, 0.3 * 769]) * 20 / (3666.67 / 4)
    earth, bearing = pyproj.Geod(ellps="WGS84"), heading + np.degrees(np.arctan2(right, ahead))
    true = earth.fwd(lon, lat, bearing, np.hypot(right, ahead))[:2]
    found = gpd.read_file(tmp_path / "out.gpkg", layer="detections")
    assert found.crs.to_epsg() == epsg
    assert earth.inv(*true, *found.to_crs(4326).geometry[0].coords[0])[2] < 0.015
