import numpy as np
from PIL import Image, ImageDraw

from agricount.geometry.boxes import Boxes
from agricount.training.augment import Example, training_crop


def discs(rng, side=192):
    image, centres = (
        Image.new("RGB", (side, side), (40, 90, 40)),
        np.mgrid[24:side:48, 24:side:48].reshape(2, -1).T,
    )
    boxes = Boxes.around(
        centres + rng.integers(-10, 10, centres.shape),
        np.full(centres.shape, 16),
        np.ones(len(centres)),
        np.zeros(len(centres), int),
    )
    for box in boxes.xyxy:
        ImageDraw.Draw(image).ellipse((box - [0, 0, 1, 1]).tolist(), (230, 60, 40))
    return image, boxes


def test_augmentation_keeps_boxes_on_their_fruit():
    rng = np.random.default_rng(0)
    image, boxes = discs(rng)
    for _ in range(40):
        crop, labels = training_crop([Example(np.asarray(image), boxes, 1)], 128, rng)
        x, y = labels.centres.astype(int).T
        assert (crop[y, x, 0] > crop[y, x, 1]).all()
