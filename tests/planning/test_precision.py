"""--after and --precision, on made-up surveys."""

import numpy as np
import pytest
import shapely

from agricount import AgricountError
from agricount.planning.stations import sample_block
from pipelines.simulated_fields import Field, Flown, grow, whole
from tests.planning.farms import ORIGIN
from tests.yields.surveys import MadeUp

BLOCKS = {"Even": shapely.box(0, 0, 120, 90), "Patchy": shapely.box(0, 90, 120, 180)}


@pytest.fixture(scope="module")
def field():
    """Rows that run north, across both blocks. A third of the northern one's plots are bare."""
    rng = np.random.default_rng(0)
    grown = grow(rng, rows=40, length_m=180, gradient=0, per_m2=3, shown_share=1, row_m=3)
    column, row = (grown.xy // 9).astype(int).T
    kept = (grown.xy[:, 1] < 90) | (rng.random((14, 20)) > 1 / 3)[column, row]
    return Field(120, 180, grown.rows_x, grown.xy[kept], np.ones(kept.sum(), bool))


def flown_as(made, field):
    footprints = [station.footprint(made.setup.shooting) for station in made.stations]
    return Flown(field, shapely.transform(np.array(footprints), lambda xy: xy - ORIGIN))


def survey(folder, flown):
    bounds = {name: block.bounds for name, block in BLOCKS.items()}
    return MadeUp.grown(folder, flown).write(bounds).path


@pytest.mark.parametrize("was_sampled", [True, False])
def test_each_block_gets_the_stations_that_its_own_variation_needs(
    plan, field, tmp_path, was_sampled
):
    flown = flown_as(plan(BLOCKS, stations=25), field) if was_sampled else whole(field)
    made = plan(BLOCKS, precision=10, after=survey(tmp_path, flown))
    even, patchy = made.block_rows()
    assert 8 <= even["stations"] < 25 and patchy["stations"] > 2 * even["stations"]
    assert max(even["precision"], patchy["precision"]) <= 0.1 and not made.notes

    # Bursts at that many fresh stations do land within about 10%.
    rng, block, shooting = np.random.default_rng(1), BLOCKS["Patchy"], made.setup.shooting
    xy = field.xy[field.xy[:, 1] > 90][::4]
    errors = []
    for _ in range(20):
        stations = sample_block("", block, patchy["stations"], shooting, rng)
        seen = block & shapely.union_all([station.footprint(shooting) for station in stations])
        errors.append(shapely.contains_xy(seen, *xy.T).mean() / (seen.area / block.area) - 1)
    assert 0.05 < 1.96 * np.std(errors) < 0.13


def test_lines_follow_the_rows_of_the_last_survey_across_the_long_side(plan, field, tmp_path):
    after = survey(tmp_path, flown_as(plan(BLOCKS), field))
    made = plan({"Even": BLOCKS["Even"]}, full=True, after=after, format="litchi")
    assert abs((made.stations[0].heading_deg + 90) % 180 - 90) < 1.5 and not made.notes


def test_a_block_that_the_survey_missed_is_named_and_another_farm_refused(plan, field, tmp_path):
    after = survey(tmp_path, flown_as(plan({"Even": BLOCKS["Even"]}), field))
    made = plan(
        {"Even": BLOCKS["Even"], "New": shapely.box(200, 0, 300, 90)}, precision=10, after=after
    )
    assert "says too little of New," in made.notes[0]
    with pytest.raises(AgricountError, match="touches none of the blocks"):
        plan({"Far": shapely.box(900, 0, 990, 90)}, after=after)
