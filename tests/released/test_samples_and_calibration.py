import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import agricount
from tests.flights import SHARED

HERE = Path(__file__).parent
USERS_FILES = SHARED.parent / "released" / "0.1.0"


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copyfile(HERE / "out.gpkg", tmp_path / "out.gpkg"))


def assert_same_figures(survey, earlier_table):
    now, then = map(pd.read_csv, (survey.with_suffix(".yield.csv"), earlier_table))
    then = then.drop(columns="assumptions")
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-6)


def test_samples_give_what_they_gave(stored):
    agricount.estimate_yield(stored, samples=HERE / "samples.csv")
    assert_same_figures(stored, HERE / "sampled.yield.csv")


def test_a_calibration_gives_what_it_gave(stored):
    agricount.estimate_yield(stored, calibration=HERE / "out.calibration.toml")
    assert_same_figures(stored, HERE / "carried.yield.csv")


def test_a_calibration_that_weighed_green_fruit_is_not_carried(stored):
    with pytest.raises(agricount.AgricountError, match="weighing unripe fruit"):
        agricount.estimate_yield(stored, calibration=HERE / "weighed_together.calibration.toml")


def test_its_plots_are_counted_again_for_the_class_that_was_picked(stored):
    """The sheet's `detected` has both classes, which made ripe fruit seem far too light."""
    sheet, path = pd.read_csv(HERE / "samples.csv"), stored.with_name("ripe.csv")
    sheet.drop(columns="picked").assign(kg=0.05, **{"class": "ripe"}).to_csv(path)
    (ratio,) = agricount.estimate_yield(stored, samples=path).ratios
    assert ratio.mean_detected < 0.2 * sheet.detected.mean()


def test_after_edits_its_sheet_needs_a_date(stored):
    with closing(sqlite3.connect(stored)) as database, database:
        database.execute("DELETE FROM detections WHERE fid % 2 = 0")
    with pytest.raises(agricount.AgricountError, match="fill in `date`"):
        agricount.estimate_yield(stored, samples=HERE / "samples.csv")
    dated = stored.with_name("dated.csv")
    pd.read_csv(HERE / "samples.csv").assign(date="2026-07-05").to_csv(dated)
    before = pd.read_csv(HERE / "sampled.yield.csv").yield_t.iloc[-1]
    total = agricount.estimate_yield(stored, samples=dated).total
    assert total.yield_t == pytest.approx(before, rel=0.05)


@pytest.mark.skipif(not USERS_FILES.exists(), reason="needs the shared data")
def test_files_from_outside_the_project(tmp_path):
    survey = Path(shutil.copyfile(USERS_FILES / "out.gpkg", tmp_path / "out.gpkg"))
    agricount.estimate_yield(survey, samples=USERS_FILES / "samples.csv")
    assert_same_figures(survey, USERS_FILES / "out.yield.csv")
