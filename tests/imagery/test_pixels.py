import numpy as np
import pytest
from PIL import Image, ImageOps

from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels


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
