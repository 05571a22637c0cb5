"""`batch`, and a cluster."""

import shutil

import numpy as np
import pandas as pd

from agricount.batch.settings import BatchSettings
from agricount.imagery.pixels import decode
from sample_flights.renderer.flight import FIRST_PHOTO
from sample_flights.renderer.tagging import write_photo
from tests.flights import ROOT, SAMPLES, SITE

PLAN = """
inbox = "inbox"
results = "results"
settle_minutes = {}
[farms.home]
crop = "blueberry"
samples = "samples"
"""


def test_a_season_of_nightly_runs(tmp_path, run):
    bush = decode(SAMPLES / "blueberry/DJI_0001.JPG")[500:1269, 3000:4368]
    inbox, results, plan = (
        tmp_path / "inbox/home",
        tmp_path / "results/home",
        tmp_path / "nightly.toml",
    )

    def fly(name, day, number=0):
        tags = {"RelativeAltitude": 1.8, "GimbalYawDegree": 0, "GimbalPitchDegree": -90}
        site = SITE[0] + number / 1000, SITE[1]
        write_photo(
            inbox / name / f"{number}.JPG",
            np.ascontiguousarray(bush),
            site,
            FIRST_PHOTO.replace(day=day),
            tags,
        )

    fly("first", 4)
    (tmp_path / "samples").mkdir()
    plan.write_text(PLAN.format(5))
    assert "Still being copied" in run("batch", plan).stdout and not results.exists()

    plan.write_text(PLAN.format(0))
    fly("second", 11)
    (inbox / "broken").mkdir()
    assert "home/broken" in run("batch", plan, "-q", status=1).stderr
    season = pd.read_csv(results / "season.csv")
    assert season.date.tolist() == ["2026-07-04", "2026-07-11"] and "total" not in set(season.block)
    assert "<svg" in (results / "season.html").read_text()
    shutil.rmtree(inbox / "broken")
    assert run("batch", plan, "-q").output == ""

    survey = (results / "first/out.gpkg").read_bytes()
    (tmp_path / "samples/first.csv").write_text(
        "detected,ripe_kg\n" + "".join(f"{n}00,{n}.{n}\n" for n in range(1, 7))
    )
    assert run("batch", plan).stdout == "Done: home/first\nDone: home/second\n"
    assert pd.read_csv(results / "season.csv").basis.tolist() == ["calibrated", "carried"]
    assert (results / "first/out.gpkg").read_bytes() == survey

    fly("first", 4, number=1)
    assert run("batch", plan).stdout == "Done: home/first\n"
    assert pd.read_csv(results / "season.csv")["count"][0] == 2 * season["count"][0]
    assert survey in [path.read_bytes() for path in (results / "first").glob("out.2*.gpkg")]


def test_the_shipped_plan_is_valid():
    assert BatchSettings.from_toml(ROOT / "pipelines/nightly.toml").farms
