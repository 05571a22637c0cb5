import sys

import geopandas as gpd
import pandas as pd
import pytest

from tests.flights import run_limited


@pytest.mark.parametrize("to", ["csv", "geojson", "kml"])
def test_export_keeps_positions_and_text(surveyed, run, to):
    surveyed.detect(blocks=surveyed.blocks(**{"=1+1 <b>&": (-9, -9, 9, 9)}))
    run("export", surveyed.output, "--to", to)
    path, expected = (
        surveyed.folder / f"out.detections.{to}",
        surveyed.layer("detections").to_crs(4326),
    )
    exported = pd.read_csv(path) if to == "csv" else gpd.read_file(path)
    assert set(exported["block"]) == {"'" * (to == "csv") + "=1+1 <b>&"}
    lon = exported["lon"] if to == "csv" else exported.geometry.x
    assert lon.tolist() == pytest.approx(expected.geometry.x.tolist(), abs=1e-8)
    assert "--overwrite" in run("export", surveyed.output, "--to", to, status=1).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_keeps_the_earlier_export(surveyed):
    path = surveyed.folder / "out.detections.kml"
    path.write_text("earlier")
    arguments = "export", surveyed.output, "--to", "kml", "--overwrite"
    done = run_limited("RLIMIT_FSIZE", 100_000, *arguments)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert path.read_text() == "earlier"
