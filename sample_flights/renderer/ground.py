"""Soil, and what lies on it: grass, weeds, gravel, mulch and fallen leaves."""

from dataclasses import dataclass

import cv2
import numpy as np

from .scene import Kind, Pieces, any_direction, tints

TEXTURE_SIDE = 509


class Noise:
    """Smooth values of unit spread at any place."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.texture = rng.standard_normal((TEXTURE_SIDE, TEXTURE_SIDE), np.float32) * 1.4

    def __call__(self, x: np.ndarray, y: np.ndarray, cell_m: float) -> np.ndarray:
        """`x` and `y` are 2D arrays."""
        cos, sin = (float(f(cell_m * 1e4) / cell_m) for f in (np.cos, np.sin))  # hides the grid
        u, v = np.asarray(x * cos + y * sin, "f4"), np.asarray(y * cos - x * sin, "f4")
        return cv2.remap(self.texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@dataclass(frozen=True)
class Cover:
    """Pieces per square metre."""

    grass: float = 700
    weeds: float = 1.5
    gravel: float = 40
    mulch: float = 120
    soil: tuple[float, float, float] = (140, 115, 90)


def cover_ground(bounds: np.ndarray, cover: Cover, rng: np.random.Generator) -> Pieces:
    """`bounds` is [[west, south], [east, north]]."""
    area_m2 = np.prod(bounds[1] - bounds[0])

    def scatter(per_m2: float, patch_m: float, height_m: float) -> np.ndarray:
        count = int(per_m2 * area_m2)
        patches = rng.uniform(*bounds, (int(area_m2 / patch_m**2 / 5) + 1, 2))
        xy = rng.choice(patches, count) + rng.normal(0, patch_m, (count, 2))
        return np.column_stack([xy, rng.uniform(0.001, height_m, count)])

    def lying(count: int, shortest_m: float, longest_m: float) -> np.ndarray:
        half_length = np.exp(rng.uniform(np.log(shortest_m), np.log(longest_m), (count, 1))) / 2
        return any_direction(rng, count, rng.normal(0, 0.3, count)) * half_length

    def sized(
        kind: Kind, at: np.ndarray, along: np.ndarray, slim: float, *ends: tuple[int, int, int]
    ) -> Pieces:
        width = np.linalg.norm(along, axis=1) * slim * rng.uniform(0.5, 1, len(at))
        roll, bend = rng.normal(0, [[0.4], [0.3 / slim**0.5]], (2, len(at)))
        return Pieces.of(kind, at, along, width, tints(rng, len(at), *ends, spread=0.2), roll, bend)

    grass, stones = scatter(cover.grass, 0.2, 0.06), scatter(cover.gravel, 0.4, 0.01)
    chips = scatter(cover.mulch, 0.3, 0.015)
    weeds = np.repeat(scatter(cover.weeds, 0.5, 0.15), 14, axis=0)
    fronds = lying(len(weeds), 0.012, 0.07)
    weeds += fronds * rng.uniform(1, 3, (len(weeds), 1)) * [1, 1, 0]
    straw, lush, pale, dark = (175, 170, 100), (75, 130, 50), (215, 210, 200), (115, 108, 105)
    return Pieces.join(
        [
            sized(Kind.BLADE, grass, lying(len(grass), 0.04, 0.16), 0.06, straw, lush),
            sized(Kind.STONE, stones, lying(len(stones), 0.006, 0.04), 1, pale, dark),
            sized(
                Kind.STEM, chips, lying(len(chips), 0.01, 0.06), 0.3, (95, 62, 52), (200, 170, 140)
            ),
            sized(Kind.LEAF, weeds, fronds, 0.8, (60, 115, 60), (135, 170, 80)),
        ]
    )
