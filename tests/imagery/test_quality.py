import cv2
import numpy as np
import pytest
from PIL import Image

from agricount.counting.clarity import LEAST_DETAIL
from agricount.imagery.pixels import decode
from agricount.imagery.quality import detail, photo_quality
from tests.flights import SAMPLES


@pytest.fixture(scope="module")
def bushes():
    return decode(SAMPLES / "blueberry/DJI_0001.JPG", rows=1100)[:1024, 800:1824]


def test_detail_ignores_exposure_and_haze(bushes):
    for changed in bushes // 2, bushes // 2 + 100:
        assert detail(changed) == pytest.approx(detail(bushes), rel=0.02)


@pytest.mark.parametrize("length", [6, 8, 16, 30])
def test_motion_of_any_length_and_direction_takes_most_detail_away(bushes, length):
    steps = round(length / 2**0.5)
    for kernel in np.ones((1, length)), np.ones((length, 1)), np.eye(steps):
        assert detail(cv2.filter2D(bushes, -1, kernel / kernel.sum())) < 0.5 * detail(bushes)


def test_a_streak_that_loses_fruit_is_told_from_a_soft_lens_that_does_not(bushes):
    streaked, soft = cv2.blur(bushes, (4, 1)), cv2.GaussianBlur(bushes, (0, 0), 1)
    assert detail(streaked) < LEAST_DETAIL < detail(soft)


def test_sharp_stripes_are_not_taken_for_a_streak(bushes):
    stripes = 40 * (np.arange(bushes.shape[1]) % 6 < 3)[:, None]  # as of a net or a drip line
    assert detail((bushes // 2 + stripes).astype(np.uint8)) > LEAST_DETAIL


def test_blur_is_judged_at_the_scale_that_is_asked_for(bushes):
    enlarged = cv2.resize(bushes, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert detail(enlarged, scale=1 / 3) == pytest.approx(detail(bushes), rel=0.15)
    assert detail(enlarged) < 0.4 * detail(bushes)


def test_only_the_ground_shown_is_measured(bushes):
    half_blurred = np.hstack([cv2.blur(bushes, (8, 8)), bushes])
    left = np.arange(16)[None].repeat(8, axis=0) < 8
    assert detail(half_blurred, shown=left) < 0.5 * detail(half_blurred, shown=~left)
    assert np.isnan(detail(half_blurred, shown=left & ~left))
    assert np.isnan(detail(bushes[:100])) and np.isnan(detail(bushes * 0))


@pytest.mark.parametrize("quality", [25, 50, 70, 95])
def test_jpeg_quality_is_read_from_the_file(bushes, tmp_path, quality):
    Image.fromarray(bushes[:64, :64]).save(tmp_path / "a.jpg", quality=quality)
    assert photo_quality(tmp_path / "a.jpg") == quality
