import numpy as np
import pytest

from agricount.flight.tags import read_tags
from agricount.imagery import pixels
from agricount.imagery.geotag import geotag


@pytest.mark.parametrize("lonlat", [(-84.35123456, 10.52), (173.9999999999, -41.3), (-0.5, -0.25)])
def test_a_tagged_picture_keeps_its_pixels_and_reads_back_its_place(tmp_path, lonlat):
    jpeg = pixels.encode_jpeg(np.random.default_rng(0).integers(0, 255, (24, 32, 3), np.uint8))
    (tmp_path / "a.jpg").write_bytes(geotag(jpeg.tobytes(), *lonlat))
    assert read_tags(tmp_path / "a.jpg").lonlat == pytest.approx(lonlat, abs=1e-9)
    assert np.array_equal(pixels.decode(tmp_path / "a.jpg"), pixels.decode_jpeg(jpeg))
