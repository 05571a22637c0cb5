"""Flights and rasters that are too blurred or compressed are refused, with what to change."""

import cv2
import numpy as np
import piexif
import pytest
from PIL import Image

import agricount
from agricount.imagery.pixels import decode
from agricount.runtime.errors import AgricountError
from tests.counting.test_orthomosaic import detect, write
from tests.flights import SAMPLES


def spoilt_flight(folder, motion_px=1, quality=90, exposure=None):
    """Two photos of the sample flight, with their tags."""
    folder.mkdir()
    for path in sorted(SAMPLES.glob("blueberry/*.JPG"))[:2]:
        with Image.open(path) as photo:
            exif, xmp = piexif.load(photo.info["exif"]), photo.info["xmp"]
        if exposure:
            exif["Exif"][piexif.ExifIFD.ExposureTime] = exposure
        moved = Image.fromarray(cv2.blur(decode(path), (1, motion_px)))
        moved.save(folder / path.name, quality=quality, exif=piexif.dump(exif), xmp=xmp)
    return folder


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ({"motion_px": 8, "exposure": (1, 320)}, "too blurred.*DJI_000.*1/2000 s"),
        ({"motion_px": 4}, "too blurred.*1/1000 s"),
        ({"quality": 65}, "too compressed.*quality 65.*finest JPEG setting"),
    ],
)
def test_a_spoilt_flight_is_refused(tmp_path, fault, advice):
    photos = spoilt_flight(tmp_path / "photos", **fault)
    with pytest.raises(AgricountError, match=advice):
        agricount.detect(photos, "blueberry", tmp_path / "out.gpkg", height=5)
    assert not (tmp_path / "out.gpkg").exists()


@pytest.fixture(scope="module")
def bush():
    """A row with about 600 berries: with fewer, chance alone moves a count by 5%."""
    return decode(SAMPLES / "blueberry/DJI_0001.JPG")[:, 768:2048].clip(1)


def test_a_blurred_raster_is_refused(bush, tmp_path):
    path = write(tmp_path / "soft.tif", np.moveaxis(cv2.GaussianBlur(bush, (0, 0), 2.5), 2, 0))
    with pytest.raises(AgricountError, match=r"soft\.tif is too blurred.*1/1000 s"):
        detect(path)
    assert not path.with_suffix(".gpkg").exists()


def test_a_jpeg_raster_keeps_its_count_or_is_refused(bush, tmp_path):
    def saved(quality):
        options = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": quality}
        return write(tmp_path / f"{quality}.tif", np.moveaxis(bush, 2, 0), tiled=True, **options)

    assert detect(saved(75)).count == pytest.approx(detect(saved(100)).count, rel=0.05)
    with pytest.raises(AgricountError, match=r"too compressed.*quality is 30.*DEFLATE"):
        detect(saved(30))
