import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from agricount.planning.shooting import Shooting
from agricount.planning.stations import sample_block, spread_points
from tests.planning.farms import SHED, TWO_BLOCKS

SHOOTING = Shooting(
    height_m=5,
    clearance_m=3,
    gsd_mm=1.1,
    across_m=5.9,
    along_m=4.4,
    step_m=1.5,
    speed_m_s=1,
    hold_s=2,
    shutter=1000,
)


def test_every_part_of_a_block_has_the_same_chance_edges_included():
    block = shapely.union_all([*TWO_BLOCKS.values(), shapely.box(160, 0, 300, 4)])
    rng = np.random.default_rng(0)
    points = shapely.points(np.vstack([spread_points(block, 15, rng) for _ in range(600)]))
    rings = [block.buffer(-a) - block.buffer(-b) for a, b in ((0, 1), (1, 3), (3, 10), (10, 99))]
    cells = shapely.intersection(
        np.array(rings)[:, None], [shapely.box(x, -200, x + 100, 200) for x in (0, 100, 200)]
    ).ravel()
    cells = cells[shapely.area(cells) > 0]
    found = shapely.contains(cells[:, None], points).sum(axis=1)
    assert found.sum() == len(points) and not shapely.contains(SHED, points).any()
    assert stats.chisquare(found, shapely.area(cells) / block.area * len(points)).pvalue > 0.01


def test_stations_are_spread_far_more_evenly_than_by_chance():
    block, rng = shapely.box(0, 0, 200, 100), np.random.default_rng(0)
    middles = np.array([spread_points(block, 15, rng).mean(axis=0) for _ in range(200)])
    by_chance = np.array([200, 100]) / np.sqrt(12 * 15)
    assert (middles.std(axis=0) < 0.5 * by_chance).all()
    assert middles.mean(axis=0) == pytest.approx([100, 50], abs=1)


def test_the_drone_keeps_off_edges_and_holes_and_still_sees_its_station():
    block = TWO_BLOCKS["North"]
    stations = sample_block("North", block, 400, SHOOTING, np.random.default_rng(0))
    assert min(block.boundary.distance(shapely.Point(each.xy)) for each in stations) < 0.2
    for station in stations:
        burst = shapely.LineString(station.photos)
        assert len(station.photos) == 5 and block.buffer(-1.9).covers(burst)
        assert station.footprint(SHOOTING).distance(shapely.Point(station.xy)) < 0.5


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12)), min_size=3, max_size=7))
def test_any_shape_gets_its_stations_with_every_photo_over_it(corners):
    block = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
    if block.area:
        stations = sample_block("A", block, 4, SHOOTING, np.random.default_rng(0))
        photos = shapely.points(np.vstack([station.photos for station in stations]))
        assert len(stations) == 4 and shapely.dwithin(block, photos, 0.002).all()
