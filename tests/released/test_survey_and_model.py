import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest

import agricount
from agricount.detection.model_file import read_model
from agricount.detection.openvino_engine import OpenVinoEngine
from agricount.survey.reading import SurveyFile

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copy(HERE / "out.gpkg", tmp_path))


def test_a_survey_with_edits_gives_the_tonnes_that_it_gave(stored):
    agricount.estimate_yield(stored)
    now, then = (pd.read_csv(path / "out.yield.csv") for path in (stored.parent, HERE))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-6)
    assert stored.read_bytes() == (HERE / "out.gpkg").read_bytes()


def test_its_poses_and_points_open_whole(stored, run):
    survey = SurveyFile.open(stored)
    assert [pose.distance_m for pose in survey.poses().values()] == pytest.approx(
        [4.2] * 4, abs=0.3
    )
    run("export", stored, "--to", "geojson")
    assert len(gpd.read_file(stored.with_suffix(".detections.geojson"))) == 567 + 383


def test_it_is_kept_when_counted_again_since_it_cannot_show_whether_it_was_edited(surveyed):
    shutil.copy(HERE / "out.gpkg", surveyed.output)
    assert surveyed.detect(overwrite=True).kept.read_bytes() == (HERE / "out.gpkg").read_bytes()


def test_a_model_gives_what_it_gave(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _name: tmp_path)
    tile = (np.arange(64 * 64 * 3) * 37 % 256).astype(np.uint8).reshape(1, 64, 64, 3)
    found = OpenVinoEngine(read_model(HERE / "untrained.safetensors"), 1)(tile)[0]
    assert found == pytest.approx(np.load(HERE / "untrained.npy"), rel=0.02, abs=0.05)
