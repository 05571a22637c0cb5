"""A scene is a heap of flat pieces in 3D. Axes are east, north and up, in metres."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike


class Kind(IntEnum):
    """Sets a piece's outline and how it is shaded."""

    LEAF = 0
    BLADE = 1
    STEM = 2
    STONE = 3
    BERRY = 4
    CONE = 5  # a pineapple's body, or a bud
    CALYX = 6


@dataclass
class Pieces:
    """A piece spans centre + s * along + (t + bend * (s * s - 1)) * across, for s, t in -1..1."""

    kind: np.ndarray
    centre: np.ndarray
    along: np.ndarray
    across: np.ndarray
    colour: np.ndarray  # RGB, 0..255 in even light
    bend: np.ndarray
    fruit: np.ndarray  # the fruit that it is part of, or -1

    @classmethod
    def of(
        cls,
        kind: Kind,
        centre: np.ndarray,
        along: np.ndarray,
        half_width: ArrayLike,
        colour: ArrayLike,
        roll: ArrayLike = 0.0,
        bend: ArrayLike = 0.0,
        fruit: ArrayLike = -1,
    ) -> "Pieces":
        count = len(centre)
        sideways = direction(np.arctan2(along[:, 1], along[:, 0]) + np.pi / 2, roll)
        return cls(
            np.full(count, kind),
            centre,
            along,
            sideways * np.reshape(half_width, (-1, 1)),
            np.broadcast_to(colour, (count, 3)),
            np.broadcast_to(bend, count),
            np.broadcast_to(fruit, count),
        )

    @classmethod
    def join(cls, parts: Iterable["Pieces"]) -> "Pieces":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, rows: np.ndarray) -> "Pieces":
        return Pieces(*(getattr(self, f.name)[rows] for f in fields(self)))


@dataclass
class Planting:
    """Plants, with each fruit's position and index into `classes`."""

    pieces: Pieces
    classes: tuple[str, ...]
    fruit_xyz: np.ndarray
    fruit_label: np.ndarray


def direction(azimuth: ArrayLike, rise: ArrayLike = 0.0) -> np.ndarray:
    azimuth, rise = np.broadcast_arrays(azimuth, rise)
    level = np.cos(rise)
    return np.stack([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(rise)], axis=-1)


def any_direction(rng: np.random.Generator, count: int, rise: ArrayLike = 0.0) -> np.ndarray:
    return direction(rng.uniform(0, 2 * np.pi, count), rise)


def tints(
    rng: np.random.Generator, count: int, first: ArrayLike, second: ArrayLike, spread: float = 0.12
) -> np.ndarray:
    """Colours between two, each a little lighter or darker."""
    mix = rng.random((count, 1))
    between = np.multiply(first, mix) + np.multiply(second, 1 - mix)
    return between * np.exp(rng.normal(0, spread, (count, 1)) + rng.normal(0, 0.025, (count, 3)))
