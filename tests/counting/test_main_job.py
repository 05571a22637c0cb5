import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import agricount
from agricount.cli import main
from agricount.survey.reading import SurveyFile
from tests.flights import ROOT, SAMPLES

NO_NETWORK = """
import sys
def forbid(event, arguments):
    if event.startswith(("socket.connect", "socket.getaddr", "socket.send", "os.fork")):
        print("NETWORK", event, arguments, file=sys.stderr)
        raise PermissionError(event)
from agricount.cli import main
sys.addaudithook(forbid)
try:
    main()
finally:
    assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]
    assert "torch" not in sys.modules
"""
# Of the fruit that shows. A tenth more or fewer would fall outside these.
SHARE_FOUND = {"blueberry": (0.95, 1.05), "pineapple": (1.05, 1.15)}


@pytest.mark.parametrize("crop", ["blueberry", "pineapple"])
def test_the_main_job_is_near_the_truth_and_uses_no_network(tmp_path, crop):
    blocks = SAMPLES / crop / "blocks.geojson"
    for arguments in (
        [
            "detect",
            SAMPLES / crop,
            "--crop",
            crop,
            "--blocks",
            blocks,
            "--device",
            "cpu",
            "-o",
            tmp_path / "out.gpkg",
        ],
        ["yield", "--density", tmp_path / "out.gpkg"],
    ):
        done = subprocess.run(
            [sys.executable, "-c", NO_NETWORK, *arguments, "-q"],
            capture_output=True,
            text=True,
            cwd=ROOT,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    found = pd.read_csv(tmp_path / "out.csv", index_col=[0, 1])["count"]
    true = pd.read_csv(SAMPLES / crop / "true_counts.csv", index_col=[0, 1]).loc[found.index]
    # `count` is the fruit of which a third shows. Some such berries are missed, as labellers miss
    # them, and red buds are found with less.
    assert found.between(0.65 * true["count"], 1.15 * true["on_plants"]).all(), found
    low, high = SHARE_FOUND[crop]
    assert low < found.sum() / true["count"].sum() < high
    assert pd.read_csv(tmp_path / "out.yield.csv").yield_t.iloc[-1] > 0


@pytest.fixture(scope="module")
def from_whole_frames(tmp_path_factory):
    """The blueberry sample's count when the network has searched all of every photo."""
    folder, flight = tmp_path_factory.mktemp("whole"), SAMPLES / "blueberry"
    planned = agricount.detect(flight, "blueberry", folder / "out.gpkg")
    gsd_mm = np.mean([pose.gsd_mm for pose in SurveyFile.open(planned.output).poses().values()])
    options = "--crop", "blueberry", "--gsd-mm", gsd_mm, "-o", folder / "boxes", "-q"
    main(["predict", *map(str, (flight, *options))], standalone_mode=False)
    whole = agricount.detect(flight, "blueberry", folder / "out.gpkg", boxes=folder / "boxes")
    return planned, whole


def test_planning_the_windows_loses_no_fruit(from_whole_frames):
    planned, whole = from_whole_frames
    assert planned.count == pytest.approx(whole.count, rel=0.02)


def test_false_berries_leave_the_area_seen_alone(from_whole_frames, tmp_path):
    usual = from_whole_frames[0]
    eager = agricount.detect(
        SAMPLES / "blueberry", "blueberry", tmp_path / "a.gpkg", confidence=0.2
    )
    assert eager.count > 1.2 * usual.count
    assert eager.seen_m2 == pytest.approx(usual.seen_m2, rel=0.04)
