"""Which blocks get a tonnage, and whether it is right."""

import numpy as np
import pytest
import shapely

from agricount.yields.spread import probes_in, spreads_across
from pipelines import simulated_fields as fields
from pipelines.simulate_intervals import simulate
from tests.yields.surveys import MadeUp


def stations(width, height, count):
    corners = np.random.default_rng(0).uniform(0, (width - 6, height - 3.5), (count, 2))
    return shapely.union_all(shapely.box(*corners.T, *(corners + np.array([6, 3.5])).T))


@pytest.mark.parametrize(
    ("seen", "spread"),
    [
        (shapely.box(0, 0, 180, 100), True),
        (stations(200, 100, 25), True),
        (shapely.union_all([shapely.box(0, y, 200, y + 6) for y in range(8, 100, 20)]), True),
        (shapely.box(0, 0, 67, 100), False),
        (shapely.box(0, 0, 200, 60), False),
        (stations(67, 100, 12), False),
        (shapely.box(90, 45, 96, 49), False),
    ],
)
def test_which_coverage_speaks_for_a_block(seen, spread):
    assert spreads_across(shapely.box(0, 0, 200, 100), seen, photo_m2=21) is spread


@pytest.mark.parametrize("angle", range(0, 180, 22))
def test_probes_fill_a_turned_block(angle):
    assert len(probes_in(shapely.affinity.rotate(shapely.box(0, 0, 80, 130), angle), 10)) == 100


@pytest.mark.parametrize("way", fields.WAYS)
def test_each_way_of_flying_gives_the_right_count_or_none(way):
    """A few fields show a bias. The coverage takes hundreds: see pipelines/simulate_intervals."""
    found = simulate(way, fields=5)
    assert found["answered"] == 1 or way in fields.DOUBTFUL_WAYS
    if found["answered"]:
        assert abs(found["bias_exact"]) < 0.08 and found["held"] >= 0.75


def test_blocks_are_moved_onto_plainly_planted_ground(tmp_path):
    plants = fields.narrow(np.random.default_rng(0))
    shifted = fields.Flown(plants, fields.whole(plants, 8).frames, (2.5, 1), fields.GPS_SIGMA_M)
    result = MadeUp.grown(tmp_path, shifted).write().estimate()
    assert result.total["count"] == pytest.approx(plants.shows.sum(), rel=0.01)
    assert "moved onto the planted ground" in str(result)


def test_a_count_that_false_boxes_could_explain_is_no_crop(picked):
    """The field shows 15 fruit a square metre, of which one block keeps 2."""
    plants = picked.flown.field
    detected = plants.shows & ((plants.xy[:, 1] < 12) | (np.arange(len(plants.xy)) % 8 == 0))
    picked.write({"Bushes": (0, 0, 15, 12), "Gravel": (0, 12, 15, 24)}, 1.0, detected)
    bushes, gravel, total = (row for _, row in picked.estimate().table.iterrows())
    assert gravel["count"] > 0 and np.isnan([gravel.yield_t, gravel.t_per_ha]).all()
    assert "could all be false" in gravel.note and total.yield_t == bushes.yield_t > 0
