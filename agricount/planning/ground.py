"""What a route needs to know of the ground under it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class GroundHeights(Protocol):
    """Heights are metres above the take-off point."""

    def under(self, photos: np.ndarray) -> np.ndarray:
        """The level to keep the height from, at each of (n, 2) photos."""

    def highest_along(self, start: np.ndarray, end: np.ndarray) -> float:
        """The highest ground under a straight leg, or beside it."""

    @property
    def highest_m(self) -> float:
        """The highest ground under any leg, or any straight way home."""


@dataclass(frozen=True)
class Level:
    """Ground at one height."""

    highest_m: float = 0.0

    def under(self, photos: np.ndarray) -> np.ndarray:
        return np.full(len(photos), self.highest_m)

    def highest_along(self, start: np.ndarray, end: np.ndarray) -> float:
        return self.highest_m
