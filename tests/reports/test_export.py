import geopandas as gpd
import pandas as pd
import pytest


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
