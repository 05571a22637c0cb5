"""`batch`, and a cluster."""

import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

from agricount.batch.plan import Plan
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
        "detected,kg\n" + "".join(f"{n}00,{n}.{n}\n" for n in range(1, 7))
    )
    assert run("batch", plan).stdout == "Done: home/first\n"
    assert pd.read_csv(results / "season.csv").basis.tolist() == ["calibrated", "assumed"]
    assert (results / "first/out.gpkg").read_bytes() == survey

    fly("first", 4, number=1)
    assert run("batch", plan).stdout == "Done: home/first\n"
    assert pd.read_csv(results / "season.csv")["count"][0] == 2 * season["count"][0]
    assert survey in [path.read_bytes() for path in (results / "first").glob("out.2*.gpkg")]


def test_the_shipped_plan_is_valid():
    assert Plan.from_toml(ROOT / "pipelines/nightly.toml").farms


def test_a_cluster_that_loses_a_worker_gives_the_local_result(surveyed, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = surveyed.layer("detections")
    surveyed.output.unlink()
    with (
        distributed.LocalCluster(
            0, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            address,
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
        ]
        workers = [subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) for _ in range(2)]

        def kill_one_midway():
            while cluster.scheduler.n_tasks < 16 and workers[1].poll() is None:
                time.sleep(0.01)
            workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=60)
            threading.Thread(target=kill_one_midway, daemon=True).start()
            surveyed.detect(scheduler=address)
            assert workers[0].poll() is not None and workers[1].poll() is None
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    pd.testing.assert_frame_equal(surveyed.layer("detections"), expected)
