import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely

from agricount import AgricountError
from agricount.fields.row_file import RowFile
from agricount.fields.row_finding import find_rows, share_near
from agricount.fields.row_picture import rows_in_picture
from agricount.geometry.orthophoto import Canvas
from pipelines import simulate_rows
from tests.flights import SHARED

CRS = pyproj.CRS.from_epsg(32632)
BLOCK = shapely.box(0, 0, 18, 30)
EASTINGS = 1.5 + 3 * np.arange(6)


def planted(per_row=900, seed=0):
    """Fruit in six rows that run north, with twice as much in the first."""
    rng = np.random.default_rng(seed)
    east = np.append(EASTINGS, EASTINGS[0]).repeat(per_row)
    return np.column_stack([rng.normal(east, 0.25), rng.uniform(0, 30, len(east))])


@pytest.mark.parametrize("kind", simulate_rows.KINDS)
def test_simulated_fields_meet_the_targets(kind):
    found = simulate_rows.score_kind(kind, range(2))
    assert found["fruit in its own row"] >= 0.99 and found["number of rows right"] == 1
    assert found["gaps found"] >= 0.9 and found["gaps false"] < 0.1


def test_plants_that_line_up_across_curved_rows_are_not_taken_for_rows():
    assert simulate_rows.score_kind("vegetables", range(2019, 2020))["number of rows right"] == 1


def test_no_rows_are_invented():
    assert simulate_rows.count_invented([*range(10), 43, 46, 53, 3094]) == 0  # the last are small


@pytest.mark.parametrize("xy", [np.empty((0, 2)), np.ones((1, 2)), np.ones((50, 2))])
def test_a_point_or_none_is_no_row(xy):
    assert find_rows(xy, BLOCK, BLOCK) is None


@pytest.mark.parametrize(("turn_deg", "first"), [(0, 0), (40, 0), (-50, 0), (50, -1), (180, -1)])
def test_rows_are_numbered_from_the_west_or_the_north(turn_deg, first):
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    turn = np.array([[cos, sin], [-sin, cos]])
    xy, block = planted() @ turn, shapely.transform(BLOCK, lambda points: points @ turn)
    rows = find_rows(xy, block, block)
    assert rows.names == list("123456")
    assert np.bincount(rows.locate(xy)[0])[first] == pytest.approx(1800, abs=5)


def test_stations_that_cut_their_outer_rows_give_the_true_spacing():
    xy = np.vstack([planted(seed=n)[:-900] + np.array([18 * n, 0]) for n in range(4)])
    centres = np.array([(4.5 + 12 * n, north) for n in range(6) for north in (6, 22)])
    seen = shapely.union_all(shapely.box(*(centres - 3.1).T, *(centres + 3.1).T))
    rows = find_rows(xy[shapely.contains_xy(seen, xy)], shapely.box(0, 0, 72, 30), seen)
    assert rows.spacing_m == pytest.approx(3, rel=0.02)


def test_the_picture_shows_rows_that_thin_fruit_cannot():
    """The alleys are greener than the bushes, and two rows have no fruit."""
    rng, canvas = np.random.default_rng(0), Canvas.over(BLOCK.bounds, 0.1)
    in_row = np.abs((np.arange(180) + 0.5) * 0.1 % 3 - 1.5) < 0.5
    rgb = np.where(in_row[:, None], (50, 70, 50), (90, 160, 70)) + rng.normal(0, 9, (300, 180, 3))
    rgb, xy = rgb.astype("u1"), planted(3)[:12]
    rows = rows_in_picture(rgb, canvas, xy, BLOCK, BLOCK)
    assert shapely.get_x(shapely.centroid(rows.lines)) == pytest.approx(EASTINGS, abs=0.15)
    # Stripes that the fruit does not follow, as a mower leaves, are no rows.
    assert rows_in_picture(rgb, canvas, rng.uniform(0, (18, 30), (40, 2)), BLOCK, BLOCK) is None


def own_rows(path, names="FEDCBA", east=0.0):
    """Listed from the east, drawn southwards, and the last broken by a track."""
    lines = [shapely.LineString([(x + east, 31), (x + east, -1)]) for x in EASTINGS[::-1]]
    lines[-1] = lines[-1].difference(shapely.box(0, 10, 18, 12))
    gpd.GeoDataFrame({"Name": list(names)}, geometry=lines, crs=CRS).to_file(path)
    return RowFile.read(path, CRS)


@pytest.mark.parametrize("east", [0, 1.1])
def test_own_rows_keep_their_names_and_follow_the_plants(tmp_path, east):
    xy = planted()
    rows = own_rows(tmp_path / "rows.gpkg", east=east).rows_in(BLOCK, BLOCK, xy)
    assert rows.names == list("ABCDEF") and rows.length_m == pytest.approx([30] * 6)
    assert np.bincount(rows.locate(xy)[0]).tolist() == [1800, *[900] * 5]
    assert rows.locate(xy)[1] == pytest.approx(xy[:, 1], abs=1e-6)  # from the south end
    assert rows.moved_m == pytest.approx(east, abs=0.05)


def test_own_rows_that_cannot_be_used_say_why(tmp_path):
    with pytest.raises(AgricountError, match="2 rows of one block are called A"):
        own_rows(tmp_path / "twice.gpkg", "FEDCAA").rows_in(BLOCK, BLOCK, planted())
    gpd.GeoDataFrame(geometry=[BLOCK], crs=CRS).to_file(tmp_path / "blocks.gpkg")
    with pytest.raises(AgricountError, match=r"blocks\.gpkg holds no lines"):
        RowFile.read(tmp_path / "blocks.gpkg", CRS)
    crosswise = planted()[:, ::-1]
    assert not own_rows(tmp_path / "rows.gpkg").rows_in(BLOCK, BLOCK, crosswise).fits


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_real_broccoli_stands_in_parallel_rows():
    tile, near, headings = shapely.box(0, 0, 3, 3), [], []
    for _, heads in pd.read_csv(SHARED / "broccoli/points.csv").groupby("image"):
        if len(xy := heads[["x", "y"]].to_numpy() * 0.004) >= 15:
            rows = find_rows(xy, tile, tile)
            near.append((share_near(rows, xy), len(xy)))
            headings.append(rows.heading_deg)
    share = np.average([s for s, _ in near], weights=[count for _, count in near])
    assert share > 0.97 and np.ptp(headings) < 5
