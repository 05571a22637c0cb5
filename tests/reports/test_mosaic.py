import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.enums import Resampling

from agricount.reports.mosaic import write_mosaic
from agricount.survey.reading import SurveyFile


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


def green_of(path):
    """Averaged over a few pixels, which leaves out the noise of compression."""
    with rasterio.open(path) as raster:
        smooth = {"out_shape": (60, 75), "resampling": Resampling.average}
        return raster.read(2, masked=True, **smooth).astype(float)


def test_photos_of_different_exposure_leave_no_seams(surveyed):
    survey, before, after = SurveyFile.open(surveyed.output), *(surveyed.folder / n for n in "ab")
    write_mosaic(survey, before, 20, surveyed.photos, 1)
    for number, path in enumerate(sorted(surveyed.photos.iterdir())):
        with Image.open(path) as photo:
            photo.point(lambda level, gain=(0.6, 1)[number % 2]: level * gain).save(path)
    write_mosaic(survey, after, 20, surveyed.photos, 1)
    # Left as they are, the two exposures would spread this by 0.25.
    assert np.ma.log((green_of(after) + 1) / (green_of(before) + 1)).std() < 0.05


@pytest.mark.parametrize(("room", "workers"), [(0.3, 1), (0.9, 2), (0.999, 2)])
def test_a_disk_that_fills_during_the_last_copy_keeps_the_good_file(
    surveyed, run, monkeypatch, room, workers
):
    resource = pytest.importorskip("resource")
    output = surveyed.folder / "mosaic.tif"
    output.write_bytes(b"the good file")

    def copy_to_a_small_disk(draft, copied, copy=rasterio.shutil.copy, **options):
        copy(draft, copied, **options)
        usual = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * copied.stat().st_size), usual[1]))
        try:
            copy(draft, copied, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    monkeypatch.setattr(rasterio.shutil, "copy", copy_to_a_small_disk)
    before = set(surveyed.folder.iterdir())
    options = "--gsd-mm", 12, "--overwrite", "--workers", workers, "--photos", surveyed.photos
    failed = run("mosaic", surveyed.output, "-o", output, *options, status=1)
    assert "mosaic.tif could not be written in full" in failed.stderr
    assert output.read_bytes() == b"the good file" and set(surveyed.folder.iterdir()) == before
