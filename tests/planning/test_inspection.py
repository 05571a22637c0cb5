import json

import pytest


def test_inspect(surveyed, run):
    (surveyed.folder / "crop.toml").write_text('name = "berry"\nfruit_height_m = 1.0\n')
    report = json.loads(
        run("inspect", surveyed.photos, "--crop", surveyed.folder / "crop.toml", "--json").stdout
    )
    assert (report["usable"], report["photos"], report["rtk"]) == (True, 8, True)
    assert (report["gsd_mm"], report["overlap"]) == pytest.approx((4.36, 0.67), abs=0.03)
