"""Training crops: the papers' mosaic, scaling, turning and colour, and what a drone adds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from agricount.detection.detector import PADDING_GREY
from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import decode_jpeg, encode_jpeg

SCALE_RANGE = (0.67, 1.42)
PASTED_SHARE = 0.2
SOFT_WEIGHT = 2.2  # of fruit under a typical blur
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
        pixels, boxes = _random_view(example, size, rng)
        if not len(example.boxes) and rng.random() < 0.3:  # ground comes in any colour
            pixels = np.ascontiguousarray(pixels[..., rng.permutation(3)])
        return pixels, boxes

    for x0, y0, x1, y1 in panes:
        pixels, boxes = draw((x1 - x0, y1 - y0), weights)
        if rng.random() < PASTED_SHARE:  # from any image alike, which favours the extra sets
            pasted = draw((x1 - x0, y1 - y0), np.array([len(e.boxes) > 0 for e in examples]))
            pixels, boxes = _paste_fruit(pixels, boxes, *pasted, rng)
        crop[y0:y1, x0:x1] = _relight(pixels, rng)
        labels.append(boxes.moved((x0, y0)))
    crop, weight = _refocus(crop, rng)
    boxes = Boxes.join(labels)
    return _degrade(crop, rng), replace(boxes, confidence=boxes.confidence * weight)


def _random_view(
    example: Example, size: tuple[int, int], rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    boxes, extent = example.boxes, np.array(example.pixels.shape[1::-1])
    scale = np.exp(rng.uniform(*np.log(SCALE_RANGE)))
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
    return pixels, cut[cut.sizes.prod(axis=1) > MIN_VISIBLE_SHARE * sizes.prod(axis=1)]


def _relight(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exposure, white balance, contrast, saturation, and patches of hard sun."""
    saturation = np.exp(rng.normal(0, 0.2))
    colour = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
    pixels = cv2.transform(pixels, colour)
    gain = 2 ** (rng.triangular(-1.0, 0, 0.9) + rng.normal(0, 0.05, 3))
    gamma = np.exp(rng.normal(0, 0.18))
    curve = 128 * (np.arange(256)[:, None, None] / 128) ** gamma * gain
    lit = cv2.LUT(pixels, curve.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.25:
        height, width = pixels.shape[:2]
        cell = int(rng.integers(12, 60))
        noise = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        field = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
        sun = (field * cell / 3 + 0.5).clip(0, 1)
        bright, dark = (
            cv2.LUT(pixels, (curve * factor).clip(0, 255).astype(np.uint8))
            for factor in (rng.uniform(1, 1.6), rng.uniform(0.5, 0.9))
        )
        return cv2.blendLinear(bright, dark, sun, 1 - sun)
    return lit


def _paste_fruit(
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
    """Softer or crisper pixels, and the weight that keeps their count the same."""
    if rng.random() < 0.3:
        sigma = rng.uniform(0.4, 0.9)
        return cv2.GaussianBlur(pixels, (0, 0), sigma), SOFT_WEIGHT ** (sigma / 0.65)
    if rng.random() < 0.3:
        return _unsharp_masked(pixels, 0.8, 0.6), SOFT_WEIGHT**-0.5
    return pixels, 1.0


def small_sensor(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A drone's camera: a soft lens, detail smeared by denoising, and edges sharpened again."""
    soft = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 1.2))
    smeared = cv2.bilateralFilter(soft, 5, rng.uniform(15, 60), 2)
    return _sharpened(smeared, rng)


def _sharpened(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return _unsharp_masked(pixels, rng.uniform(0.3, 1.3), rng.uniform(0.8, 2))


def _unsharp_masked(pixels: np.ndarray, amount: float, sigma: float) -> np.ndarray:
    soft = cv2.GaussianBlur(pixels, (0, 0), sigma)
    return cv2.addWeighted(pixels, 1 + amount, soft, -amount, 0)


def _degrade(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Motion blur, the camera's sharpening, noise and JPEG."""
    if rng.random() < 0.2:
        kernel = np.zeros((7, 7), np.float32)
        turn, length = rng.uniform(0, np.pi), rng.uniform(1.5, 3.5)
        path = 3 + np.linspace(-0.5, 0.5, 16)[:, None] * length * [np.cos(turn), np.sin(turn)]
        np.add.at(kernel, tuple(path.round().astype(int).T), 1 / 16)
        pixels = cv2.filter2D(pixels, -1, kernel)
    if rng.random() < 0.35:
        pixels = (small_sensor if rng.random() < 0.35 else _sharpened)(pixels, rng)
    if rng.random() < 0.15:
        grain = rng.integers(0, 17, pixels.shape, np.uint8)
        strength = rng.uniform(0.3, 1)
        pixels = cv2.addWeighted(pixels, 1, grain, strength, -8 * strength)
    if rng.random() < 0.2:
        top, left = rng.integers(16, size=2)  # a tile can start anywhere in the JPEG's blocks
        padded = np.pad(pixels, ((top, 0), (left, 0), (0, 0)), "edge")
        pixels = decode_jpeg(encode_jpeg(padded, int(rng.integers(45, 95))))[top:, left:]
    return pixels
