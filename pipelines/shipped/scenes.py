"""Training crops that look like a drone's view, made from pictures that mostly do not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from agricount.detection.detector import PADDING_GREY
from agricount.geometry.boxes import Boxes
from agricount.training import camera_effects as effects
from agricount.training.augment import Example, paste_fruit, random_view
from pipelines.shipped import canopy, soils, sunlight

EDGE_SHARE = 0.15


@dataclass(frozen=True)
class Scenes:
    """Draws crops from images with fruit and images of bare ground, each by its weight.

    A field with no other note is the share of crops that get that treatment.
    """

    plants: Sequence[Example]
    ground: Sequence[Example]
    scales: tuple[float, float]
    noon: float
    noon_zoom: float = 1.0  # times the largest scale: a drone sees small, green berries too
    noon_weight: float = 1.0  # of fruit at noon in the loss, since it is harder to see
    gaps: float = 0.0
    pebbles: float = 0.0
    dark_soil: float = 0.0  # of those that are bare
    burnt: float = 0.0  # of those at noon
    dappled: float = 0.0  # of those at noon
    glints: float = 0.0  # of those at noon
    pasted: float = 0.1
    dull: float = 0.0
    covered: float = 0.0
    overcast: float = 0.0  # of those not at noon
    sheeting: float = 0.0  # of those with no other gaps

    def draw(self, side: int, rng: np.random.Generator, bare: bool) -> tuple[np.ndarray, Boxes]:
        at_noon = rng.random() < self.noon
        zoom = self.noon_zoom if at_noon else 1
        pixels, boxes = self._view(self.ground if bare else self.plants, side, rng, zoom)
        if bare:
            pixels = self._as_soil(pixels, rng)
        else:
            pixels, boxes = self._crowded(pixels, boxes, rng)
            pixels = self._in_sun(pixels, boxes, rng) if at_noon else pixels
        if at_noon and rng.random() < self.glints:
            pixels = sunlight.with_glints(pixels, boxes, rng)
        if not at_noon and rng.random() < self.overcast:
            pixels = sunlight.under_cloud(pixels, boxes[boxes.label == sunlight.UNRIPE], rng)
        if not bare and rng.random() < self.gaps * (2 if at_noon else 0.5):
            ground = soils.any_soil(self._view(self.ground, side, rng)[0], rng)
            pixels = soils.with_gaps(pixels, boxes, ground, rng)
        elif rng.random() < self.sheeting:
            pixels = soils.with_gaps(pixels, boxes, soils.sheeting(side, rng), rng)
        if at_noon:
            pixels = _through_a_drones_camera(pixels, rng)
            boxes = replace(boxes, confidence=boxes.confidence * self.noon_weight)
        else:
            pixels = effects.any_light(pixels, rng) if rng.random() < 0.5 else pixels
            pixels = effects.any_tone(pixels, rng) if rng.random() < 0.25 else pixels
        return _at_the_edge(pixels, boxes, rng) if rng.random() < EDGE_SHARE else (pixels, boxes)

    def _as_soil(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < self.dark_soil:
            pixels = soils.dark_soil(pixels, rng)
        elif rng.random() < 0.7:
            pixels = soils.any_soil(pixels, rng)
        return soils.with_pebbles(pixels, rng) if rng.random() < self.pebbles else pixels

    def _crowded(
        self, pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator
    ) -> tuple[np.ndarray, Boxes]:
        """At times with more fruit, or with its fruit deeper among the leaves."""
        side = len(pixels)
        if rng.random() < self.pasted:
            pixels, boxes = paste_fruit(pixels, boxes, *self._view(self.plants, side, rng), rng)
        if rng.random() < self.dull:
            pixels = canopy.with_dull_fruit(pixels, boxes, rng)
        if rng.random() < self.covered:
            pixels = canopy.under_leaves(pixels, *self._view(self.plants, side, rng), rng)
        return pixels, boxes

    def _in_sun(self, unlit: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
        burnt = boxes if rng.random() < self.burnt else Boxes()
        pixels = sunlight.in_hard_sun(unlit, burnt, rng)
        if rng.random() < self.dappled:
            pixels = sunlight.with_shaded_fruit(pixels, unlit, boxes, rng)
            pixels = sunlight.with_flecks(pixels, boxes, rng)
        return pixels

    def _view(
        self, examples: Sequence[Example], side: int, rng: np.random.Generator, zoom: float = 1
    ) -> tuple[np.ndarray, Boxes]:
        odds = np.array([example.weight for example in examples])
        example = examples[rng.choice(len(odds), p=odds / odds.sum())]
        return random_view(example, (side, side), rng, (self.scales[0], self.scales[1] * zoom))


def _at_the_edge(
    pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """As in a photo's last tile, which the detector pads."""
    x, y = len(pixels) - rng.integers(4, 40, 2) * (rng.random(2) < 0.7)
    padded = np.full_like(pixels, PADDING_GREY)
    padded[:y, :x] = pixels[:y, :x]
    return padded, boxes.centred_in((0, 0, x, y)).clipped((0, 0, x, y))


def _through_a_drones_camera(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With any colour, tone and sharpness, so that none of them says how much fruit to expect."""
    warmth, gain = rng.normal(0.03, 0.2), rng.normal(0, 0.22)
    pixels = effects.with_light(
        pixels, effects.LINEAR * np.exp(gain + warmth * np.array([1, 0, -1]))
    )
    pixels = effects.haze(pixels, rng) if rng.random() < 0.1 else effects.any_tone(pixels, rng)
    if rng.random() < 0.75:
        pixels = effects.small_sensor(pixels, rng)
    if rng.random() < 0.3:
        pixels = (effects.soft_lens if rng.random() < 0.5 else effects.sharpening)(pixels, rng)
    return _smeared_colour(pixels, rng)


def _smeared_colour(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Denoising spreads colour much further than brightness."""
    planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    smeared = cv2.GaussianBlur(planes, (0, 0), rng.uniform(0.5, 2))
    smeared[..., 0] = planes[..., 0]
    return cv2.cvtColor(smeared, cv2.COLOR_YCrCb2RGB)
