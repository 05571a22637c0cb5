"""What `batch` does from week to week. `detect` is stood in for by made-up surveys."""

import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from agricount.batch import detect_step
from agricount.batch.run import run_batch
from agricount.batch.settings import BatchSettings
from agricount.runtime.files import file_hash
from pipelines.simulated_fields import grow, whole
from tests.flights import ROOT
from tests.yields.surveys import MadeUp

PLAN = """
inbox = "inbox"
results = "results"
settle_minutes = 0
[farms.home]
crop = "blueberry"
model = "ours.safetensors"
samples = "samples"
"""
FIRST, SECOND = "2026-07-04", "2026-07-11"


@pytest.fixture
def farm(tmp_path, monkeypatch, run):
    plants = grow(np.random.default_rng(0), 4, 12, per_m2=50, shown_share=0.25, row_m=3)
    field, results, counted = MadeUp.grown(tmp_path, whole(plants)), tmp_path / "results/home", []

    def week(day):
        return field.but(path=results / day / "out.gpkg", date=day)

    def detect(flight, crop, output, model, **options):
        counted.append(flight.name)
        week(flight.name).write(model_sha256=file_hash(tmp_path / model))
        return SimpleNamespace(up_to_date=False)

    def fly(day):
        (tmp_path / "inbox/home" / day).mkdir(parents=True)
        (tmp_path / "inbox/home" / day / "a.jpg").touch()

    def night(settings="", status=0):
        (tmp_path / "nightly.toml").write_text(PLAN + settings)
        return run("batch", tmp_path / "nightly.toml", "-q", status=status).stderr

    def season():
        return pd.read_csv(results / "season.csv")

    monkeypatch.setattr(detect_step, "detect", detect)
    (tmp_path / "samples").mkdir()
    (tmp_path / "ours.safetensors").write_text("first weights")
    fly(FIRST)
    return SimpleNamespace(week=week, fly=fly, night=night, season=season, counted=counted)


def write_samples(path):
    path.write_text("detected,ripe_kg\n" + "".join(f"{n}00,{n}.{n}\n" for n in range(1, 7)))


def test_plots_are_drawn_and_their_calibration_is_carried_forward(farm):
    settings = 'plots = 8\npick_rate = 50\nfarm = "La Loma"\n'
    farm.night(settings)
    assert farm.season().basis.tolist() == ["assumed"]
    assert "La Loma" in farm.week(FIRST).beside(".plots.html").read_text("utf-8")
    farm.week(FIRST).pick()
    farm.fly(SECOND)
    farm.night(settings)
    season = farm.season()
    assert season.basis.tolist() == ["calibrated", "carried"]
    assert season.yield_t[1] == pytest.approx(season.yield_t[0])
    assert season.picker_days[0] == pytest.approx(season.ripe_t[0] * 20)
    assert farm.night(settings) == "" and farm.counted == [FIRST, SECOND]


def test_new_weights_are_noticed_and_take_no_old_calibration(farm, tmp_path):
    write_samples(tmp_path / f"samples/{FIRST}.csv")
    farm.night()
    shutil.rmtree(tmp_path / "inbox/home" / FIRST)
    farm.fly(SECOND)
    farm.night()
    assert farm.season().basis.tolist()[-1] == "carried"
    (tmp_path / "ours.safetensors").write_text("better weights")
    assert "another model" in farm.night()
    assert farm.counted == [FIRST, SECOND, SECOND] and farm.season().basis.tolist()[-1] == "assumed"


def test_results_that_were_rewritten_by_hand(farm, tmp_path):
    misnamed = tmp_path / "samples/4 July.csv"
    write_samples(misnamed)
    assert "4 July.csv is named after none" in farm.night()
    farm.week(FIRST).estimate(samples=misnamed)
    assert "calibrated by hand, and is kept" in farm.night()
    assert farm.season().basis.tolist() == ["calibrated"]

    misnamed.rename(tmp_path / f"samples/{FIRST}.csv")
    farm.night()
    table = farm.week(FIRST).beside(".yield.csv")
    before = table.read_text()
    farm.week(FIRST).estimate()
    assert "rewritten by hand" in farm.night() and table.read_text() == before
    assert farm.night() == ""


def test_an_upgrade_does_not_count_a_flight_again(farm, tmp_path):
    for name in "bcd":
        (tmp_path / "inbox/home" / FIRST / f"{name}.jpg").touch()
    survey = farm.week(FIRST).path
    survey.parent.mkdir(parents=True)
    shutil.copyfile(ROOT / "tests/released/out.gpkg", survey)
    survey.with_name(".detect.done").write_text("a key from release 0.1.0")
    (tmp_path / "old.toml").write_text(PLAN.replace('model = "ours.safetensors"\n', ""))
    assert run_batch(BatchSettings.read(tmp_path / "old.toml")).done == [f"home/{FIRST}"]
    assert not farm.counted
