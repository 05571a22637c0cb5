import numpy as np
import pytest
from PIL import Image, ImageOps

from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.runtime.errors import UnusablePhotoError


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_follow_each_exif_turn(orientation):
    image, box = (
        Image.new("L", (40, 30)),
        Boxes(np.array([[3.0, 5, 9, 7]]), np.ones(1), np.zeros(1)),
    )
    image.paste(255, (3, 5, 9, 7))
    image.getexif()[0x112] = orientation
    upright = pixels.to_upright(box, image.size, orientation)
    assert tuple(upright.xyxy[0]) == ImageOps.exif_transpose(image).getbbox()
    assert (pixels.to_stored(upright, image.size, orientation).xyxy == box.xyxy).all()


@pytest.mark.parametrize("shrink", [1, 2])
@pytest.mark.parametrize("saving", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_the_top_of_a_photo_decodes_as_the_whole_does(frames, tmp_path, saving, shrink):
    Image.fromarray(frames[0].rgb).save(tmp_path / "a.jpg", comment=b"\xff\xc0" * 9, **saving)
    whole, top = (pixels.decode(tmp_path / "a.jpg", shrink, rows) for rows in (None, 333))
    assert np.array_equal(top[: 300 // shrink], whole[: 300 // shrink])
    assert len(top) < len(whole) or "progressive" in saving


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_follow_each_exif_turn(tmp_path, orientation):
    image = Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3))
    image.getexif()[0x112] = orientation
    image.save(tmp_path / "a.png", exif=image.getexif())
    assert np.array_equal(pixels.read_upright(tmp_path / "a.png"), ImageOps.exif_transpose(image))


def wrong_scan_header(data):
    at = data.index(b"\xff\xda") + 11
    return data[:at] + bytes(3) + data[at + 3 :]


QUIRKS = {
    "padded": lambda data: data[:-2] + bytes(16) + data[-2:],
    "padded to a sector": lambda data: data[:-2] + b"\x55" * 4000 + data[-2:] + bytes(99),
    "no end marker": lambda data: data[:-2],
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
    "wrong scan header": wrong_scan_header,
}
DAMAGE = {
    "cut short": lambda data: data[:-500],
    "cut short, then closed": lambda data: data[:-500] + data[-2:],
    "end never written": lambda data: data[:-3000] + bytes(3000),
    "a sector of zeros": lambda data: data[:5000] + bytes(512) + data[5512:],
    "a sector missing": lambda data: data[:5000] + data[5512:],
}


@pytest.fixture(scope="module")
def noise_jpeg():
    rgb = np.random.default_rng(0).integers(0, 255, (160, 240, 3), np.uint8)
    return pixels.encode_jpeg(rgb).tobytes()


@pytest.mark.parametrize("quirk", QUIRKS)
def test_harmless_jpeg_quirks_change_no_pixel(noise_jpeg, tmp_path, quirk):
    (tmp_path / "a.jpg").write_bytes(QUIRKS[quirk](noise_jpeg))
    clean = pixels.decode_jpeg(noise_jpeg)
    assert np.array_equal(pixels.decode(tmp_path / "a.jpg"), clean)
    assert np.array_equal(pixels.decode(tmp_path / "a.jpg", rows=64)[:48], clean[:48])


@pytest.mark.parametrize("damage", DAMAGE)
def test_no_quirk_hides_damage(noise_jpeg, tmp_path, damage):
    for quirk in bytes, *QUIRKS.values():
        (tmp_path / "a.jpg").write_bytes(quirk(DAMAGE[damage](noise_jpeg)))
        with pytest.raises(UnusablePhotoError, match="damaged"):
            pixels.decode(tmp_path / "a.jpg")
