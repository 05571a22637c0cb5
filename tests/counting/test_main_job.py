import subprocess
import sys

import pandas as pd
import pytest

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
"""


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
    # `count` is the fruit of which a third shows. Such berries are often missed, as labellers miss
    # them; red buds are found with less.
    assert found.between(0.65 * true["count"], 1.15 * true["on_plants"]).all(), found
    assert pd.read_csv(tmp_path / "out.yield.csv").yield_t.iloc[-1] > 0
