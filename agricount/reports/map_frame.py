"""Puts ground coordinates, in metres, onto the SVG map of a page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

MAP_WIDTH = 1000  # SVG units
TALLEST = 0.8  # of the width


@dataclass(frozen=True)
class MapFrame:
    """A map that is MAP_WIDTH wide, with north up and its ground in the middle."""

    west: float
    north: float
    per_m: float
    size: tuple[int, int]

    @classmethod
    def around(cls, shapes: Sequence[shapely.Geometry]) -> "MapFrame":
        west, south, east, north = shapely.total_bounds(shapes)
        per_m = MAP_WIDTH / max(east - west, (north - south) / TALLEST)
        size = MAP_WIDTH, math.ceil((north - south) * per_m)
        return cls((west + east - MAP_WIDTH / per_m) / 2, north, per_m, size)

    def place(self, xy: np.ndarray) -> np.ndarray:
        """(n, 2) points in SVG units."""
        return ((xy - (self.west, self.north)) * (self.per_m, -self.per_m)).round(1)

    def line(self, xy: np.ndarray) -> str:
        """An SVG path through (n, 2) points."""
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in self.place(xy).tolist())

    def outline(self, shapes: shapely.Geometry | np.ndarray) -> str:
        """An SVG path round polygons and their holes, without detail that is too fine to see."""
        rings = shapely.get_rings(shapely.get_parts(shapely.simplify(shapes, 0.5 / self.per_m)))
        return "".join(self.line(shapely.get_coordinates(ring)) + "z" for ring in rings)

    def scale_bar(self, unit: str = "m", units_per_m: float = 1.0) -> tuple[str, float]:
        """The label and the length of a round distance, up to a quarter of the map's width."""
        most = MAP_WIDTH / 4 / self.per_m * units_per_m
        power = 10 ** math.floor(math.log10(most))
        length = max(step * power for step in (1, 2, 5) if step * power <= most)
        return f"{length:g} {unit}", round(length / units_per_m * self.per_m, 1)
