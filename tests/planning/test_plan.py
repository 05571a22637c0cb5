import json

import geopandas as gpd
import pytest
import shapely

from agricount import AgricountError
from agricount.planning.drones import load_drone, shipped_drones
from tests.flights import SAMPLES
from tests.planning.farms import TWO_BLOCKS, lonlat, on_map, write_blocks


def test_the_command_writes_missions_a_page_and_layers(run, tmp_path):
    blocks, folder = write_blocks(tmp_path / "blocks.kml"), tmp_path / "missions"
    arguments = "plan", blocks, "--crop", "blueberry", "--drone", "mavic-3e", "--level"
    printed = json.loads(run(*arguments, "-o", folder, "--json").stdout)
    assert (printed["stations"], printed["photos"], printed["height_m"]) == (30, 150, 5)
    missions = [f"mission-0{number + 1}.kmz" for number in range(printed["batteries"])]
    assert sorted(path.name for path in folder.iterdir()) == [*missions, "plan.gpkg", "plan.html"]
    stations = gpd.read_file(folder / "plan.gpkg", layer="stations")
    for name, block in TWO_BLOCKS.items():
        own = stations[stations["block"] == name]
        assert sorted(own["station"]) == list(range(1, 16)) and own.within(on_map(block)).all()
    waypoints = gpd.read_file(folder / "plan.gpkg", layer="waypoints")
    assert waypoints[["mission", "index", "height_m", "photo"]].iloc[0].tolist() == [1, 0, 30, 0]

    assert "--overwrite" in run(*arguments, "-o", folder, status=1).output
    assert "has been flown" in run(*arguments, "-o", folder, "--overwrite").stdout


def test_a_new_plan_leaves_no_mission_of_the_old_and_all_of_the_users_files(plan):
    folder = plan(format="litchi").folder
    (folder / "my notes.csv").write_text("kept")
    plan(stations=4)
    names = sorted(path.name for path in folder.iterdir())
    assert names == ["mission-01.kmz", "my notes.csv", "plan.gpkg", "plan.html"]


def test_the_seed_and_the_block_alone_settle_its_stations(plan):
    def north(made):
        return {tuple(each.xy.round(3)) for each in made.stations if each.block == "North"}

    first = north(plan())
    assert north(plan({"North": TWO_BLOCKS["North"]})) == first
    assert not north(plan(seed=1)) & first


def test_a_block_too_small_to_be_worth_sampling_is_flown_whole(plan):
    blocks = {"Trial": shapely.box(0, 0, 20, 10), "Main": shapely.box(30, 0, 130, 60)}
    assert [row["whole"] for row in plan(blocks).block_rows()] == [True, False]
    assert [row["stations"] for row in plan(blocks, stations=5).block_rows()] == [5, 5]


@pytest.mark.parametrize("crop", ["blueberry", "pineapple"])
@pytest.mark.parametrize("drone", shipped_drones())
def test_every_camera_gets_a_scale_that_the_model_takes_from_a_safe_height(crop, drone):
    from agricount.crops import load_crop
    from agricount.detection.model_file import load_model
    from agricount.planning.shooting import choose_shooting

    profile, card, camera = load_crop(crop)[0], load_model(crop, None).card, load_drone(drone)
    shooting = choose_shooting(profile, card, camera, settle_s=0)
    gsd_mm = 1000 * (shooting.height_m - profile.fruit_height_m) / camera.focal_px
    assert shooting.gsd_mm == pytest.approx(gsd_mm) and 1 <= gsd_mm / card.gsd_mm < 1.2
    assert shooting.clearance_m >= 3 and shooting.step_m <= shooting.along_m / 2
    assert shooting.speed_m_s / shooting.shutter <= gsd_mm / 1000


def test_a_drone_from_a_file_or_a_photo(plan, tmp_path):
    (tmp_path / "mine.toml").write_text("pixels = [6000, 4000]\nfocal_px = 9000\nformat = 'qgc'\n")
    made = plan(drone=tmp_path / "mine.toml", stations=4)
    assert (made.setup.shooting.height_m, made.files[0].suffix) == (10, ".plan")
    photographed = load_drone(SAMPLES / "blueberry" / "DJI_0001.JPG")
    assert (photographed.name, photographed.pixels) == ("DJI Phantom 4 Pro", (5472, 3078))
    assert load_drone("Mavic 3E") == shipped_drones()["mavic-3e"]

    (tmp_path / "small.toml").write_text("pixels = [4032, 3024]\nfocal_px = 2000\n")
    with pytest.raises(AgricountError, match=r"lowest safe height, 5 m, .* too coarse"):
        plan(drone=tmp_path / "small.toml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": False}, "Give one of --level and --terrain"),
        ({"level": True, "terrain": "dem.tif"}, "Give one of --level and --terrain"),
        ({"terrain": "dem.tif"}, "dem.tif does not exist"),
        ({"full": True, "stations": 5}, "each replaces the others"),
        ({"precision": 10}, "needs --after"),
        ({"precision": 0.1, "after": "out.gpkg"}, "--precision is a percentage"),
        ({"stations": 0}, "--stations must lie from 1 to 500"),
        ({"transit_height": 4}, "--transit-height must lie from 10 to 120"),
        ({"transit_height": float("nan")}, "--transit-height must lie"),
        ({"take_off": lonlat(0, 0)[::-1]}, "Give the longitude first"),
        ({"take_off": (46.5, 120)}, "Give the longitude first"),
        ({"drone": "kite"}, "nor one of: mavic-3e, "),
        ({"format": "gpx"}, "must be one of dji-pilot"),
        ({"drone": "air-2s", "format": "dji-pilot"}, "no codes are known"),
        ({"blocks": {"A": shapely.box(0, 0, 900, 900)}, "full": True}, "the limit is 100,000"),
        ({"blocks": TWO_BLOCKS | {"Far": shapely.box(4e4, 0, 4.01e4, 99)}}, "each farm by itself"),
    ],
)
def test_what_cannot_be_flown_is_refused_and_nothing_is_written(plan, tmp_path, options, message):
    with pytest.raises(AgricountError, match=message):
        plan(**options)
    assert not (tmp_path / "missions").exists()
