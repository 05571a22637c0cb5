"""Training crops that look like a drone's view, made from pictures that mostly do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.training import camera_effects as effects
from agricount.training.augment import Example, paste_fruit, random_view

SMALLEST_FRUIT_PX = 8  # smaller fruit is hardly told from a glint, and counts for little
SHADED_WEIGHT = 1.6
GROUND_TINTS = np.array([(1, 1, 1), (1.04, 1, 0.94), (1, 1.08, 0.6), (1.08, 1.06, 0.75)])


@dataclass(frozen=True)
class Scenes:
    """Draws crops from images with fruit and images of bare ground, each by its weight.

    The other fields are the shares of crops that get each treatment.
    """

    plants: Sequence[Example]
    ground: Sequence[Example]
    scales: tuple[float, float]
    bare: float
    noon: float
    gaps: float = 0.0
    pebbles: float = 0.0
    dark_soil: float = 0.0  # of those that are bare
    burnt: float = 0.0  # of those at noon
    dappled: float = 0.0  # of those at noon
    colour_cast: float = 0.0  # of those at noon
    pasted: float = 0.1
    noon_weight: float = 1.0  # of its fruit in the loss

    def draw(self, side: int, rng: np.random.Generator, bare: bool) -> tuple[np.ndarray, Boxes]:
        pixels, boxes = self._view(self.ground if bare else self.plants, side, rng)
        if bare:
            if self.dark_soil and rng.random() < self.dark_soil:
                pixels = _dark_soil(pixels, rng)
            elif rng.random() < 0.7:
                pixels = _any_soil(pixels, rng)
            pixels = _with_pebbles(pixels, rng) if rng.random() < self.pebbles else pixels
        elif rng.random() < self.pasted:
            pixels, boxes = paste_fruit(pixels, boxes, *self._view(self.plants, side, rng), rng)
        at_noon, unlit = rng.random() < self.noon, pixels
        if at_noon and not bare:
            pixels = _in_hard_sun(pixels, boxes if rng.random() < self.burnt else Boxes(), rng)
        if at_noon and not bare and self.dappled and rng.random() < self.dappled:
            pixels, boxes = _with_shaded_fruit(pixels, unlit, boxes, rng)
            pixels = _with_flecks(pixels, boxes, rng)
        weight = np.where(boxes.sizes.max(axis=1) < SMALLEST_FRUIT_PX, 0.4, 1)
        weight *= self.noon_weight if at_noon else 1
        boxes = replace(boxes, confidence=boxes.confidence * weight)
        if not bare and rng.random() < self.gaps * (2 if at_noon else 0.5):
            ground = _any_soil(self._view(self.ground, side, rng)[0], rng)
            pixels = _with_gaps(pixels, boxes, ground, rng)
        if at_noon:
            if self.colour_cast and rng.random() < self.colour_cast:
                pixels = effects.white_balance(pixels, rng)
            pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.2, 0.7))
            return _smeared_colour(effects.small_sensor(pixels, rng), rng), boxes
        return effects.any_light(pixels, rng) if rng.random() < 0.5 else pixels, boxes

    def _view(
        self, examples: Sequence[Example], side: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Boxes]:
        odds = np.array([example.weight for example in examples])
        example = examples[rng.choice(len(odds), p=odds / odds.sum())]
        return random_view(example, (side, side), rng, self.scales)


def _any_soil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same texture as sand, gravel, turf or straw, mostly in bright sun."""
    pixels = effects.saturated(pixels, rng.uniform(0.2, 1))
    level = rng.uniform(100, 190) * GROUND_TINTS[rng.integers(len(GROUND_TINTS))]
    shift = np.arange(256)[:, None, None] - np.array(cv2.mean(pixels)[:3])
    contrast = rng.uniform(25, 65) / (pixels[::3, ::3, 1].std() + 8)
    return cv2.LUT(pixels, (level + shift * contrast).clip(0, 255).astype(np.uint8))


def _dark_soil(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Wet earth or mulch, on which whatever is pale stands out."""
    middle = effects.LINEAR[pixels[::4, ::4, 1]].mean() + 0.01
    light = rng.uniform(0.04, 0.16) * (effects.LINEAR / middle) ** rng.uniform(1, 1.8)
    return effects.with_light(pixels, light * rng.uniform((0.9, 1, 0.6), (1.5, 1, 1)))


def _blobs(count: int, side: int, rng: np.random.Generator, roughness: float = 1.0) -> np.ndarray:
    """(count, corners, 2): outlines about the size of a berry, anywhere in a crop."""
    radius = rng.uniform(3, 7) * np.exp(rng.normal(0, 0.35, (count, 1, 1)))
    turns = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.uniform(0, 1, (count, 1))
    outlines = np.stack([np.cos(turns), np.sin(turns)], axis=2) * radius
    outlines *= np.exp(rng.normal(0, roughness * rng.uniform(0.03, 0.18), (count, 9, 1)))
    outlines = outlines @ (np.eye(2) + rng.normal(0, roughness * 0.13, (count, 2, 2)))
    return outlines + rng.uniform(0, side, (count, 1, 2))


def _with_flecks(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Lone spots of sun on a leaf, or of straw behind it. They are yellower than a berry."""
    flecked, count = pixels.copy(), rng.integers(4, 30)
    colours = rng.uniform(150, 250, (count, 1)) * rng.uniform(
        (0.8, 1, 0.55), (1, 1, 0.8), (count, 3)
    )
    for outline, colour in zip(_blobs(count, len(pixels), rng, 1.7), colours, strict=True):
        cv2.fillPoly(flecked, [(outline * 16).astype(np.int32)], colour.tolist(), cv2.LINE_AA, 4)
    grain = cv2.resize(rng.uniform(0.55, 1.1, (64, 64)).astype(np.float32), pixels.shape[1::-1])
    cover = grain.clip(max=1) * (1 - _fruit_mask(pixels.shape, boxes, 8))
    return cv2.blendLinear(flecked, pixels, cover, 1 - cover)


def _with_shaded_fruit(
    pixels: np.ndarray, unlit: np.ndarray, boxes: Boxes, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """Some clusters hang under leaves, where the light is green and they are as dark as those.

    They are taken from the `unlit` view, since the sun has burnt their detail away.
    """
    shade = effects.patches(pixels.shape, rng)
    x, y = boxes.centres.astype(int).T
    shaded = shade[y, x] > 0.5
    near = cv2.blur(_fruit_mask(pixels.shape, boxes[shaded], rng.uniform(3, 30)), (5, 5))
    level = effects.LINEAR[unlit[y[shaded], x[shaded], 1]].max(initial=0.1)
    tint = rng.uniform((0.5, 1, 0.55), (0.8, 1, 0.95))
    light = rng.uniform(0.2, 0.45) * (effects.LINEAR / level) ** rng.uniform(0.8, 1.2) * tint
    dim = effects.with_light(effects.saturated(unlit, rng.uniform(0.5, 1)), light)
    weighted = replace(boxes, confidence=boxes.confidence * np.where(shaded, SHADED_WEIGHT, 1))
    return cv2.blendLinear(dim, pixels, near, 1 - near), weighted


def _with_pebbles(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pale stones, which only their setting tells from green berries in the sun."""
    count = int(np.exp(rng.uniform(1, 4.2)))
    outlines = _blobs(count, len(pixels), rng)
    colours = rng.uniform(170, 300, (count, 1)) * (1 - rng.random((count, 3)) * (0.04, 0.04, 0.12))
    shadow, darkness = rng.normal(0, 1.2, 2), rng.uniform(0.25, 0.9)
    pixels = pixels.copy()
    for outline, colour in zip(outlines, colours, strict=True):
        for shape, paint in (outline + shadow, colour * darkness), (outline, colour):
            corners = (shape * 16).astype(np.int32)
            cv2.fillPoly(pixels, [corners], paint.clip(0, 255).tolist(), cv2.LINE_AA, 4)
    return cv2.GaussianBlur(pixels, (0, 0), rng.uniform(0.4, 0.9))


def _fruit_mask(shape: tuple[int, ...], boxes: Boxes, rim_px: float) -> np.ndarray:
    mask = np.zeros(shape[:2], np.float32)
    sizes = (boxes.sizes + rim_px).clip(1)
    for centre, size in zip((boxes.centres - 0.5).tolist(), sizes.tolist(), strict=True):
        cv2.ellipse(mask, (centre, size, 0), (1,), cv2.FILLED)
    return mask


def _with_pale_fruit(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Waxy fruit among dark green leaves, as highbush cultivars have."""
    fruit = cv2.GaussianBlur(_fruit_mask(pixels.shape, boxes, -2), (0, 0), rng.uniform(1.2, 3))
    pale = effects.saturated(pixels, rng.uniform(0.4, 0.9))
    leaves = effects.LINEAR * rng.uniform(0.3, 0.75) * rng.uniform((0.6, 1, 0.35), (0.95, 1, 0.8))
    return cv2.blendLinear(pale, effects.with_light(pixels, leaves), fruit, 1 - fruit)


def _in_hard_sun(pixels: np.ndarray, burnt: Boxes, rng: np.random.Generator) -> np.ndarray:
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


def _with_gaps(
    pixels: np.ndarray, boxes: Boxes, ground: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """From above, sunlit ground shows between the leaves, in spots the size of a berry.

    It takes the place of the darkest parts, which are the depths of the bush.
    """
    depth = cv2.GaussianBlur(pixels[..., 1].astype(np.float32), (0, 0), rng.uniform(1, 2.2))
    gaps = (depth < np.quantile(depth[::4, ::4], rng.uniform(0.1, 0.5))).astype(np.float32)
    gaps *= effects.patches(pixels.shape, rng) if rng.random() < 0.6 else 1
    gaps *= 1 - _fruit_mask(pixels.shape, boxes, rng.uniform(-3, 1))
    gaps = cv2.GaussianBlur(gaps, (0, 0), 0.7)
    return cv2.blendLinear(ground, pixels, gaps, 1 - gaps)


def _smeared_colour(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Denoising spreads colour much further than brightness."""
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    smeared = cv2.GaussianBlur(planes, (0, 0), rng.uniform(0.5, 2))
    smeared[..., 0] = planes[..., 0]
    return cv2.cvtColor(smeared, cv2.COLOR_YCrCb2RGB)
