import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from agricount.geometry.ownership import PosedFlight
from tests.geometry.poses import RELIEF, pose_at

places = st.sampled_from([0.0, 0.02, 1.0, 2.0]) | st.floats(-3, 3).map(lambda x: round(x, 3))
stations = st.tuples(places, places, st.floats(4, 6), st.floats(0, 6.3))
flights = st.lists(stations, min_size=1, max_size=6).map(
    lambda rows: PosedFlight([pose_at(*row) for row in rows])
)
FRUIT = np.random.default_rng(0).uniform((-6, -6, 0), (6, 6, 1.5), (3000, 3))


def owners(flight, xyz):
    """(photos, n): whether each photo frames each point, and whether it owns it."""
    framed = np.array([pose.camera.project(xyz)[1] for pose in flight.photos])
    owned = np.array([flight.neighbourhood(n).owns(xyz) for n in range(len(framed))])
    return framed, framed & owned


@given(flights)
def test_each_fruit_that_is_framed_has_exactly_one_owner(flight):
    framed, owned = owners(flight, FRUIT)
    assert (owned.sum(axis=0) == framed.any(axis=0)).all()


@given(flights)
def test_the_windows_and_the_chances_lose_next_to_no_fruit_that_a_photo_owns(flight):
    owned, lost = owners(flight, FRUIT)[1], 0
    for number, mine in enumerate(owned):
        around = flight.neighbourhood(number)
        pixels = around.own.camera.project(FRUIT[mine])[0]
        windows = shapely.STRtree(shapely.box(*around.windows().T))
        shown = np.isin(np.arange(len(pixels)), windows.query(shapely.points(pixels))[0])
        lost += (~(shown & around.chances(pixels)[0])).sum()
    assert lost <= 0.005 * owned.sum()


def test_the_windows_spare_most_of_a_photo_in_the_middle_of_a_flight():
    flight = PosedFlight([pose_at(east, north) for east in (-2, 0, 2) for north in (-1, 0, 1)])
    shown = shapely.union_all(shapely.box(*flight.neighbourhood(4).windows().T))
    assert 0.09 < shown.area / (1368 * 770) < 0.25


def test_a_lone_photo_yields_all_that_a_matched_group_frames_and_is_unverified():
    lone = pose_at(0.5, 0.5, group=1, group_size=1)
    flight = PosedFlight([pose_at(0, 0, group_size=2), pose_at(0, 1, group_size=2), lone])
    framed, owned = owners(flight, FRUIT)
    assert not (owned[2] & framed[:2].any(axis=0)).any() and owned[2].any()
    footprints = np.array([pose.footprint for pose in flight.photos])
    assert flight.unverified(footprints).tolist() == [False, False, True]


@pytest.mark.parametrize(("north", "certain"), [(0.1, True), (0.5, False)])
def test_only_fruit_near_a_seam_depends_on_its_depth(north, certain):
    around = PosedFlight([pose_at(0, 0), pose_at(0, 1)]).neighbourhood(0)
    pixels = around.own.camera.project(np.array([[0, north, RELIEF.fruit_z]]))[0]
    assert [each.item() for each in around.chances(pixels)] == [True, certain]
