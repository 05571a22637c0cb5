import numpy as np
import pytest
import rasterio
import rasterio.shutil


def test_a_mosaic_shows_each_fruit_where_it_was_detected(surveyed, run):
    run("mosaic", surveyed.output, "-o", surveyed.folder / "mosaic.tif", "--gsd-mm", 4)
    found = surveyed.layer("detections")[::5]
    with rasterio.open(surveyed.folder / "mosaic.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (raster.dataset_mask() > 0).sum() * 0.004**2 == pytest.approx(
            surveyed.layer("coverage").area[0], rel=0.03
        )
        pixels, at = (
            raster.read(2),
            rasterio.transform.rowcol(raster.transform, found.geometry.x, found.geometry.y),
        )
    in_photo = [
        surveyed.frames[row.photo].rgb[
            int(row.ymin + row.ymax) // 2, int(row.xmin + row.xmax) // 2, 1
        ]
        for row in found.itertuples()
    ]
    assert (
        np.corrcoef(pixels[tuple(np.clip(at, 0, np.subtract(pixels.shape, 1)[:, None]))], in_photo)[
            0, 1
        ]
        > 0.6
    )
