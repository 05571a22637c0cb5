"""Replays every written file as a flight."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from agricount import AgricountError
from agricount.planning.formats import FORMATS
from agricount.planning.routes import short_route
from tests.planning.farms import ORIGIN, TWO_BLOCKS, hillside, lonlat, write_terrain
from tests.planning.safety import assert_safe, flights

SMALL_BLOCKS = {
    "Notched": shapely.box(90, 5, 130, 30).difference(shapely.box(100, 14, 106, 20)),
    "Wedge": shapely.Polygon([(95, -20), (125, -22), (120, -38), (104, -33), (103, -27)]),
}


def assert_takes_the_planned_photos(plan):
    planned = gpd.read_file(plan.folder / "plan.gpkg", layer="waypoints")
    flown = pd.concat(flights(plan), ignore_index=True)
    assert flown["photos"].tolist() == planned["photo"].astype(int).tolist()
    assert flown["photos"].sum() == plan.photos
    assert np.allclose(flown[["x", "y"]], planned.get_coordinates() - ORIGIN, atol=0.005)
    assert np.allclose(flown[["height_m", "heading_deg"]], planned[["height_m", "heading_deg"]])
    return flown.assign(block=planned["block"], station=planned["station"])


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_flies_the_plan_and_no_low_leg_between_stations(plan, format):
    made = plan(format=format)
    assert_safe(made, TWO_BLOCKS)
    flown = assert_takes_the_planned_photos(made)
    photos = flown[flown["photos"] > 0]
    assert photos.groupby(["block", "station"]).size().tolist() == [5] * 30
    assert set(photos["height_m"]) == {5} and photos["wait_s"].min() >= 2
    follows_a_photo = photos.index[np.isin(photos.index - 1, photos.index)]
    assert (photos["station"].diff()[follows_a_photo] == 0).all()
    assert flown["speed_m_s"][flown["height_m"].diff(-1) > 0].max() <= 2  # on the way down


@pytest.mark.parametrize("format", FORMATS)
def test_heights_follow_the_terrain_and_clear_its_ridge(plan, tmp_path, format):
    terrain = write_terrain(tmp_path / "dem.tif")
    made = plan(format=format, terrain=terrain, take_off=lonlat(170, -40), transit_height=20)
    assert_safe(made, TWO_BLOCKS, hillside, transit_m=20)
    photos = assert_takes_the_planned_photos(made).query("photos > 0")
    above_m = photos["height_m"] + hillside(170, -40) - hillside(photos["x"], photos["y"])
    assert above_m.median() == pytest.approx(5, abs=0.1) and photos["height_m"].min() < 0
    assert made.return_height_m >= hillside(150, -10) - hillside(170, -40) + 20


@pytest.mark.parametrize("format", ["dji-pilot", "litchi"])
def test_whole_coverage_is_safe_and_leaves_no_gap(plan, tmp_path, format):
    made = plan(SMALL_BLOCKS, full=True, format=format, terrain=write_terrain(tmp_path / "dem.tif"))
    assert_safe(made, SMALL_BLOCKS, hillside)
    assert_takes_the_planned_photos(made)
    seen = shapely.union_all([each.footprint(made.setup.shooting) for each in made.stations])
    assert (made.blocks.intersection(seen).area / made.blocks.area).min() > 0.995


@pytest.mark.parametrize(("options", "heading_deg"), [({}, 91.7), ({"row_heading": 20}, 20)])
def test_lines_run_along_the_rows(plan, options, heading_deg):
    """The block's long side runs to the map's east, which is 91.7 degrees from true north."""
    stops = next(flights(plan({"A": shapely.box(0, 0, 40, 20)}, full=True, **options)))
    assert np.allclose(stops["heading_deg"], heading_deg, atol=0.1)
    east, north = stops[["x", "y"]].diff().dropna().to_numpy().T
    assert np.median(np.degrees(np.arctan2(east, north)) % 180) + 1.67 == pytest.approx(
        heading_deg, abs=0.2
    )


@pytest.mark.parametrize("drone", ["mavic-3e", "mini-4-pro", "air-2s"])
def test_every_mission_fits_a_battery_and_every_photo_its_interval(plan, drone):
    made = plan(drone=drone, stations=40)
    seconds = []
    for stops in flights(made):
        leg_m = np.linalg.norm(np.diff(stops[["x", "y", "height_m"]], axis=0), axis=1)
        step_s = leg_m / stops["speed_m_s"][:-1].to_numpy() + stops["wait_s"][1:].to_numpy()
        assert step_s[stops["photos"][1:] > 0].min() >= made.setup.drone.interval_s
        seconds.append(step_s.sum())
    a_battery_s = np.bincount(made.batteries, seconds)
    assert len(a_battery_s) > 2 and a_battery_s.max() < 0.65 * 60 * made.setup.drone.flight_minutes


def test_a_block_beyond_one_battery_is_refused(plan):
    with pytest.raises(AgricountError, match="too far for one battery"):
        plan(take_off=lonlat(8000, 0))


def test_a_long_way_out_is_split_into_legs_that_litchi_takes(plan):
    made = plan(format="litchi", stations=2, take_off=lonlat(2600, 0))
    assert_safe(made, TWO_BLOCKS)
    assert any("hard to see" in warning for warning in made.warnings())


def test_a_route_through_a_shuffled_grid_is_nearly_the_shortest():
    points = np.random.default_rng(0).permutation(np.indices((8, 8)).reshape(2, -1).T * 10.0)
    order = short_route(points, np.zeros(2), np.zeros(2))
    stops = np.vstack([[0, 0], points[order], [0, 0]])
    assert sorted(order) == list(range(64))
    assert np.hypot(*np.diff(stops, axis=0).T).sum() < 1.08 * 640
