import json
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.spatial import KDTree

from sample_flights.renderer.tagging import write_photo
from tests.planning.farms import ORIGIN, TWO_BLOCKS, hillside, lonlat, write_terrain
from tests.planning.safety import assert_safe, flights


def test_inspect(surveyed, run):
    (surveyed.folder / "crop.toml").write_text('name = "berry"\nfruit_height_m = 1.0\n')
    report = json.loads(
        run("inspect", surveyed.photos, "--crop", surveyed.folder / "crop.toml", "--json").stdout
    )
    assert (report["usable"], report["photos"], report["rtk"]) == (True, 8, True)
    assert (report["gsd_mm"], report["overlap"]) == pytest.approx((4.36, 0.67), abs=0.03)


def photograph(plan, folder, stations, lost=0):
    """Blank photos, tagged as a consumer drone would tag them at the stations' waypoints."""
    rng, rgb = np.random.default_rng(0), np.zeros((750, 1000, 3), np.uint8)
    first = len(list(folder.glob("*.JPG")))
    for station in stations:
        error_m = rng.normal(0, 1, 2)
        for xy, ground_m in list(zip(station.photos, station.ground_m, strict=True))[lost:]:
            tags = {
                "RelativeAltitude": f"{ground_m + plan.setup.shooting.height_m:+.1f}",
                "GimbalYawDegree": f"{station.heading_deg:+.1f}",
                "GimbalPitchDegree": "-90.0",
            }
            place, taken = lonlat(*xy + error_m - ORIGIN), datetime(2026, 7, 4, 10)
            first += 1
            write_photo(folder / f"{first}.JPG", rgb, place, taken + timedelta(0, first), tags, 5)
    return folder


@pytest.fixture
def inspect(run, tmp_path):
    """With a profile that has no model, to which small photos are not too coarse."""
    (tmp_path / "crop.toml").write_text('name = "berry"\nfruit_height_m = 0.85\n')
    return lambda *arguments, **options: run(
        "inspect", tmp_path / "photos", "--crop", tmp_path / "crop.toml", *arguments, **options
    )


@pytest.mark.parametrize("hilly", [False, True])
def test_missing_stations_are_named_and_planned_until_none_is_left(plan, inspect, tmp_path, hilly):
    ground = {"terrain": write_terrain(tmp_path / "dem.tif"), "take_off": lonlat(170, -40)}
    made = plan(stations=8, format="litchi", **ground if hilly else {})
    north, river = ([s for s in made.stations if s.block == name] for name in TWO_BLOCKS)
    photos = photograph(made, tmp_path / "photos", [*north[2:], river[0]])
    photograph(made, photos, north[:1], lost=1)
    for _ in range(2):  # the same two photos twice over are still two
        photograph(made, photos, north[1:2], lost=3)
    left = [north[1], *river[1:]]

    blocks = "--blocks", tmp_path / "blocks.geojson"
    report = json.loads(inspect(*blocks, "--plan", made.folder, "--json").stdout)
    numbers = {"North": [north[1].number], "Río": sorted(s.number for s in river[1:])}
    assert (report["missing_stations"], report["no_tonnage"]) == (numbers, ["Río"])
    assert report["height_m"] == pytest.approx(5, abs=0.1) and not report["skipped"]

    remaining = SimpleNamespace(
        files=list(map(Path, report["remaining"])), take_off=made.take_off, setup=made.setup
    )
    assert_safe(remaining, TWO_BLOCKS, *[hillside] if hilly else [])
    flown = pd.concat(flights(remaining)).query("photos > 0")[["x", "y", "height_m"]]
    planned = np.vstack([np.column_stack([s.photos - ORIGIN, s.ground_m + 5]) for s in left])
    assert len(flown) == len(planned) and KDTree(flown).query(planned)[0].max() < 0.02

    photograph(made, photos, left)
    printed = inspect("--plan", made.folder).stdout
    assert "Missing stations: none\nBlocks that would get no tonnage: none" in printed
    assert not (made.folder / "remaining").exists()


def test_a_line_that_is_missing_from_whole_coverage_is_planned_again(plan, inspect, tmp_path):
    blocks = {"A": shapely.box(0, 0, 30, 12)}
    made = plan(blocks, full=True)
    for station in made.stations[:2] + made.stations[4:]:
        photograph(made, tmp_path / "photos", [station])
    report = json.loads(inspect("--plan", made.folder, "--json").stdout)
    assert report["missing_stations"] == {"A": [3, 4]}
    files = list(map(Path, report["remaining"]))
    assert_safe(SimpleNamespace(files=files, take_off=made.take_off, setup=made.setup), blocks)


def test_blocks_alone_say_which_would_get_no_tonnage(plan, inspect, tmp_path):
    made = plan(stations=8)
    west = [s for s in made.stations if s.block == "Río" or s.xy[0] < ORIGIN[0] + 50]
    photograph(made, tmp_path / "photos", west)
    printed = inspect("--blocks", tmp_path / "blocks.geojson").stdout
    assert "would get no tonnage: North\n" in printed and "Missing" not in printed


def test_another_farms_plan_or_a_damaged_one_is_named(plan, inspect, tmp_path):
    made = plan(stations=1)
    photograph(made, tmp_path / "photos", made.stations)
    plan({"Far": shapely.box(900, 0, 990, 90)}, stations=1)
    assert "is at a station of the plan" in inspect("--plan", made.folder, status=1).output
    (made.folder / "plan.gpkg").write_text("nothing")
    assert "plan.gpkg is damaged" in inspect("--plan", made.folder, status=1).output
    assert "plan.gpkg does not exist" in inspect("--plan", tmp_path, status=1).output
