"""What sun, shade and cloud do to the leaves and berries of a training crop."""

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.training import camera_effects as effects
from pipelines.shipped.shapes import blobs, fruit_mask

UNRIPE = 1  # the blueberry models' class


def in_hard_sun(pixels: np.ndarray, burnt: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Pale things burn out, the `burnt` fruit most of all, and patches lie in blue shade."""
    pixels = _with_pale_fruit(pixels, burnt, rng) if len(burnt) else pixels
    pixels = effects.saturated(pixels, rng.uniform(0.85, 1.25))
    middle = effects.LINEAR[pixels[::4, ::4, 1]].mean() + 0.01
    light = rng.uniform(0.22, 0.5) * (effects.LINEAR / middle) ** rng.uniform(0.95, 1.35)
    light = light * np.exp(rng.normal(0, 0.1, 3))
    lit = effects.with_light(pixels, 1.08 * light / (1 + light**3) ** (1 / 3))
    if rng.random() < 0.65:
        return lit
    shade = (light.clip(0, 2) + 0.04) ** 0.8 * rng.uniform(0.12, 0.4) * np.array([0.8, 1, 1.1])
    sun = effects.patches(pixels.shape, rng)
    return cv2.blendLinear(lit, effects.with_light(pixels, shade), sun, 1 - sun)


def _with_pale_fruit(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Waxy fruit among dark green leaves, as highbush cultivars have."""
    fruit = cv2.GaussianBlur(fruit_mask(pixels.shape, boxes, -2), (0, 0), rng.uniform(1.2, 3))
    plain = cv2.medianBlur(pixels, int(rng.choice([1, 3, 5])))  # glare hides the calyx
    pale = effects.saturated(plain, rng.uniform(0.4, 0.9))
    cream = effects.with_light(pale, effects.LINEAR * rng.uniform((0.75, 1, 0.55), (1, 1.1, 1)))
    pale = cv2.copyTo(
        cream, fruit_mask(pixels.shape, boxes[boxes.label == UNRIPE], 0).astype(np.uint8), pale
    )
    leaves = effects.LINEAR * rng.uniform(0.3, 0.75) * rng.uniform((0.6, 1, 0.35), (0.95, 1, 0.8))
    return cv2.blendLinear(pale, effects.with_light(pixels, leaves), fruit, 1 - fruit)


def with_shaded_fruit(
    pixels: np.ndarray, unlit: np.ndarray, boxes: Boxes, rng: np.random.Generator
) -> np.ndarray:
    """Some clusters hang under leaves, where the light is green and they are as dark as those.

    They are taken from the `unlit` view, since the sun has burnt their detail away.
    """
    shade = effects.patches(pixels.shape, rng)
    x, y = boxes.centres.astype(int).T
    shaded = shade[y, x] > 0.5
    near = cv2.blur(fruit_mask(pixels.shape, boxes[shaded], rng.uniform(3, 30)), (5, 5))
    level = effects.LINEAR[unlit[y[shaded], x[shaded], 1]].max(initial=0.1)
    tint = rng.uniform((0.5, 1, 0.55), (0.8, 1, 0.95))
    light = rng.uniform(0.12, 0.45) * (effects.LINEAR / level) ** rng.uniform(0.8, 1.2) * tint
    dim = effects.with_light(effects.saturated(unlit, rng.uniform(0.5, 1)), light)
    return cv2.blendLinear(dim, pixels, near, 1 - near)


def with_flecks(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Lone spots of sun on a leaf, or of straw behind it. They are less round than a berry."""
    flecked, count = pixels.copy(), rng.integers(4, 30)
    colours = rng.uniform(150, 250, (count, 1)) * rng.uniform(
        (0.8, 1, 0.6), (1, 1, 0.95), (count, 3)
    )
    for outline, colour in zip(blobs(count, len(pixels), rng, 1.7), colours, strict=True):
        cv2.fillPoly(flecked, [(outline * 16).astype(np.int32)], colour.tolist(), cv2.LINE_AA, 4)
    grain = cv2.resize(rng.uniform(0.55, 1.1, (64, 64)).astype(np.float32), pixels.shape[1::-1])
    cover = grain.clip(max=1) * (1 - fruit_mask(pixels.shape, boxes, 8))
    return cv2.blendLinear(flecked, pixels, cover, 1 - cover)


def with_glints(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Scattered spots where the sun reaches a leaf or shines off it. They keep its texture."""
    side = len(pixels)
    cells = (side / rng.uniform(4, 12, 2)).astype(int)
    field = rng.standard_normal(cells, np.float32)
    field = cv2.resize(field, (side, side), interpolation=cv2.INTER_CUBIC)
    spots = ((field - rng.uniform(1.2, 2)) * rng.uniform(1.5, 5)).clip(0, 1)
    spots *= 1 - fruit_mask(pixels.shape, boxes, 6)
    shine = rng.uniform(0, 0.45) * rng.uniform((0.7, 1, 0.45), (1, 1, 0.9))
    lit = effects.with_light(pixels, effects.LINEAR * rng.uniform(2, 5) + shine)
    return cv2.blendLinear(lit, pixels, spots, 1 - spots)


def under_cloud(pixels: np.ndarray, unripe: Boxes, rng: np.random.Generator) -> np.ndarray:
    """In flat light their wax shows: leaves are grey-green, and unripe fruit is white or pink."""
    flat = effects.LINEAR ** rng.uniform(0.6, 1)
    leaves = effects.saturated(pixels, rng.uniform(0.45, 1))
    leaves = effects.with_light(leaves, flat * rng.uniform((0.7, 1, 0.85), (1.1, 1, 1.35)))
    pale = effects.saturated(pixels, rng.uniform(0.15, 0.7))
    tint = rng.uniform(0.9, 1.35) * rng.uniform((0.95, 1, 0.85), (1.3, 1, 1.2))
    fruit = cv2.GaussianBlur(fruit_mask(pixels.shape, unripe, -1), (0, 0), rng.uniform(1, 2))
    return cv2.blendLinear(effects.with_light(pale, flat * tint), leaves, fruit, 1 - fruit)
