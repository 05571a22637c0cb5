import numpy as np
import pytest

from agricount.training import camera_effects


@pytest.mark.parametrize(
    "effect", [*camera_effects.CHANGES, camera_effects.small_sensor], ids=lambda f: f.__name__
)
def test_an_effect_changes_the_pixels_and_leaves_the_fruit_in_place(effect):
    rng, (y, x) = np.random.default_rng(0), np.indices((96, 128))
    fruit = np.hypot(x - 90, y - 30) < 8
    picture = np.where(fruit[..., None], (190, 200, 180), (30, 70, 30)).astype(np.uint8)
    for _ in range(10):
        changed = effect(picture, rng)
        assert changed.shape == picture.shape and (changed != picture).any()
        green = changed[..., 1].astype(float)
        bright = green > (green[fruit].mean() + green[~fruit].mean()) / 2
        assert (x[bright].mean(), y[bright].mean()) == pytest.approx((90, 30), abs=0.5)
