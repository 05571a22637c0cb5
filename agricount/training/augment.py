"""Training crops: the papers' mosaic, scaling, turning and colour, and what a drone adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from agricount.detection.detector import PADDING_GREY
from agricount.geometry.boxes import Boxes
from agricount.training.camera_effects import any_light, retaken, small_sensor

SCALE_RANGE = (0.67, 1.42)
PASTED_SHARE = 0.2
SOFT_WEIGHT = 1.6  # of fruit under a typical blur
MIN_VISIBLE_SHARE = 0.4  # of a box that the crop cuts


@dataclass(frozen=True)
class Example:
    """An image at the network's scale. `weight` is how often it is drawn."""

    pixels: np.ndarray
    boxes: Boxes
    weight: float
    shrunk_emphasis: float = 0.0


def shrunk_emphasis(fruit_px: float) -> float:
    """Shrunk fruit is harder to see, the more so if it is small, and must not be counted less for
    that. It weighs more in the loss, by this power of how far it was shrunk."""
    return min(4.0, 68 / fruit_px)


def training_crop(
    examples: Sequence[Example], side: int, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """One view, or a mosaic of four. A box's confidence is its weight in the loss."""
    if rng.random() < 0.4:
        x, y = rng.integers(side // 4, side * 3 // 4, 2).tolist()
        panes = [(0, 0, x, y), (x, 0, side, y), (0, y, x, side), (x, y, side, side)]
    else:
        panes = [(0, 0, side, side)]
    weights = np.array([example.weight for example in examples])
    crop, labels = np.empty((side, side, 3), np.uint8), []

    def draw(size: tuple[int, int], odds: np.ndarray) -> tuple[np.ndarray, Boxes]:
        example = examples[rng.choice(len(odds), p=odds / odds.sum())]
        pixels, boxes = random_view(example, size, rng)
        if not len(example.boxes) and rng.random() < 0.3:  # ground comes in any colour
            pixels = np.ascontiguousarray(pixels[..., rng.permutation(3)])
        return pixels, boxes

    for x0, y0, x1, y1 in panes:
        pixels, boxes = draw((x1 - x0, y1 - y0), weights)
        # Never onto bare ground, where a round thing is a pebble. From any image alike.
        if len(boxes) and rng.random() < PASTED_SHARE:
            pasted = draw((x1 - x0, y1 - y0), np.array([len(e.boxes) > 0 for e in examples]))
            pixels, boxes = paste_fruit(pixels, boxes, *pasted, rng)
        crop[y0:y1, x0:x1] = any_light(pixels, rng)
        labels.append(boxes.moved((x0, y0)))
    crop, weight = _refocus(crop, rng)
    crop = small_sensor(crop, rng) if rng.random() < 0.12 else crop
    crop = retaken(crop, rng) if rng.random() < 0.5 else crop
    boxes = Boxes.join(labels)
    return crop, replace(boxes, confidence=boxes.confidence * weight)


def random_view(
    example: Example,
    size: tuple[int, int],
    rng: np.random.Generator,
    scales: tuple[float, float] = SCALE_RANGE,
) -> tuple[np.ndarray, Boxes]:
    """A part of the image, turned, flipped and scaled, and often near a fruit."""
    boxes, extent = example.boxes, np.array(example.pixels.shape[1::-1])
    scale = np.exp(rng.uniform(*np.log(scales)))
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    cos, sin = np.cos(turn), np.sin(turn)
    stretch = np.exp(rng.normal(0, 0.04)) * rng.choice([-1, 1])  # a tilted camera, and a flip
    linear = scale * np.array([[cos, -sin], [sin, cos]]) * [stretch, 1]

    centre = rng.random(2) * extent
    if len(boxes) and rng.random() < 0.4:
        centre = boxes.centres[rng.integers(len(boxes))] + rng.uniform(-0.4, 0.4, 2) * size
    margin = np.minimum(0.42 * min(size) / scale, extent / 2)
    shift = np.divide(size, 2) - linear @ centre.clip(margin, extent - margin)
    from_pixel_centres = np.column_stack([linear, shift + linear @ [0.5, 0.5] - 0.5])
    pixels = cv2.warpAffine(
        example.pixels,
        from_pixel_centres,
        size,
        flags=cv2.INTER_CUBIC if rng.random() < 0.6 else cv2.INTER_LINEAR,
        borderValue=(PADDING_GREY,) * 3,
    )
    # Fruit is round: turn the ellipse inside each box, since turning the box would inflate it.
    sizes = np.sqrt(boxes.sizes**2 @ (linear**2).T)
    weight = np.full(len(boxes), np.clip(scale, 0.75, 1) ** -example.shrunk_emphasis)
    whole = Boxes.around(boxes.centres @ linear.T + shift, sizes, weight, boxes.label)
    cut = whole.clipped((0, 0, *size))
    least_share = np.where(cut.label < 0, 0, MIN_VISIBLE_SHARE)  # any part of an unsure one counts
    return pixels, cut[cut.sizes.prod(axis=1) > least_share * sizes.prod(axis=1)]


def paste_fruit(
    pixels: np.ndarray, boxes: Boxes, other: np.ndarray, fruit: Boxes, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """Lays another view's fruit over this one, so that fruit is known apart from its setting."""
    mask, rim = np.zeros(pixels.shape[:2], np.uint8), rng.uniform(1, 10)
    for centre, size in zip(fruit.centres.tolist(), (fruit.sizes + rim).tolist(), strict=True):
        cv2.ellipse(mask, (centre, size, 0), (255,), cv2.FILLED)
    cover = cv2.blur(mask, (3, 3)).astype(np.float32) / 255
    x, y = boxes.centres.astype(int).T
    mixed = cv2.blendLinear(other, pixels, cover, 1 - cover)
    return mixed, Boxes.join([boxes[mask[y, x] == 0], fruit])


def _refocus(pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """At times softer pixels, and the weight that keeps their count the same."""
    if rng.random() < 0.25:
        sigma = rng.uniform(0.4, 0.9)
        return cv2.GaussianBlur(pixels, (0, 0), sigma), SOFT_WEIGHT ** (sigma / 0.65)
    return pixels, 1.0
