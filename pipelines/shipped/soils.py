"""Ground as a drone sees it, around and between the plants of a training crop."""

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.training import camera_effects as effects
from pipelines.shipped.shapes import blobs, fruit_mask

GROUND_TINTS = np.array([(1, 1, 1), (1.04, 1, 0.94), (1, 1.08, 0.6), (1.08, 1.06, 0.75)])


def any_soil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same texture as sand, gravel, turf or straw, mostly in bright sun."""
    pixels = effects.saturated(pixels, rng.uniform(0.2, 1))
    level = rng.uniform(100, 220) * GROUND_TINTS[rng.integers(len(GROUND_TINTS))]
    shift = np.arange(256)[:, None, None] - np.array(cv2.mean(pixels)[:3])
    contrast = rng.uniform(25, 65) / (pixels[::3, ::3, 1].std() + 8)
    return cv2.LUT(pixels, (level + shift * contrast).clip(0, 255).astype(np.uint8))


def dark_soil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Wet earth or mulch, on which whatever is pale stands out."""
    middle = effects.LINEAR[pixels[::4, ::4, 1]].mean() + 0.01
    light = rng.uniform(0.04, 0.16) * (effects.LINEAR / middle) ** rng.uniform(1, 1.8)
    return effects.with_light(pixels, light * rng.uniform((0.9, 1, 0.6), (1.5, 1, 1)))


def sheeting(side: int, rng: np.random.Generator) -> np.ndarray:
    """Plain blue or white, as of a crate, a tarpaulin, or the sky in a puddle."""
    blue = np.array([rng.uniform(0.3, 0.6), rng.uniform(0.6, 0.85), 1])
    colour = rng.uniform(190, 265) * (1 + rng.uniform(0, 1.1) * (blue - 1))
    return np.full((side, side, 3), colour.clip(0, 255), np.uint8)


def with_pebbles(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pale stones, which only their setting tells from green berries in the sun."""
    count = int(np.exp(rng.uniform(1, 6.3)))  # from a few stones to gravel
    outlines = blobs(count, len(pixels), rng)
    colours = rng.uniform(170, 300, (count, 1)) * (1 - rng.random((count, 3)) * (0.04, 0.04, 0.12))
    shadow, darkness = rng.normal(0, 1.2, 2), rng.uniform(0.25, 0.9)
    pixels = pixels.copy()
    for outline, colour in zip(outlines, colours, strict=True):
        for shape, paint in (outline + shadow, colour * darkness), (outline, colour):
            corners = (shape * 16).astype(np.int32)
            cv2.fillPoly(pixels, [corners], paint.clip(0, 255).tolist(), cv2.LINE_AA, 4)
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.9))


def with_gaps(
    pixels: np.ndarray, boxes: Boxes, ground: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """From above, sunlit ground shows between the leaves, in spots the size of a berry.

    It takes the place of the darkest parts, which are the depths of the bush.
    """
    depth = cv2.GaussianBlur(pixels[..., 1].astype(np.float32), (0, 0), rng.uniform(1, 2.2))
    gaps = (depth < np.quantile(depth[::4, ::4], rng.uniform(0.1, 0.5))).astype(np.float32)
    gaps *= effects.patches(pixels.shape, rng) if rng.random() < 0.6 else 1
    gaps *= 1 - fruit_mask(pixels.shape, boxes, rng.uniform(-3, 1))
    gaps = cv2.GaussianBlur(gaps, (0, 0), 0.7)
    return cv2.blendLinear(ground, pixels, gaps, 1 - gaps)
