"""Whether the ground that was photographed spreads across a block. Only shapes are needed."""

from dataclasses import dataclass

import numpy as np
import shapely

from agricount.fields.polygons import polygons_of

NEARLY_ALL = 0.85  # a block seen this much is scaled up wherever the rest lies
FEWEST_STATIONS = 4  # fewer patches than this are strips, or part of a whole flight
PROBES_A_SIDE = 30
SLIVER = 0.1  # of the usual patch's area: less is no station
# Ground is remote if it is farther from a photo than this many spacings of an even spread.
REACH_IN_SPACINGS = 1.2
MOST_REMOTE_FROM_STATIONS, MOST_REMOTE_FROM_STRIPS = 0.3, 0.15
LEAST_SPAN_OF_STRIPS = 0.6
WIDE_SPAN = 0.8  # always enough, however many stations there are
LEAST_CHANCE = 1e-4  # that random stations would crowd into so narrow a band
CHANCE_GAPS = 3.5  # random stations leave about this many stations' shares beyond their span
_ANGLES = np.linspace(0, np.pi, 18, endpoint=False)
DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Spread:
    """How the patches of ground seen lie in their block."""

    patches: int
    remote_share: float  # of the block, that is far from any patch
    span: float  # the share of the block in the narrowest straight band that holds every patch

    @classmethod
    def of(cls, block: shapely.Geometry, seen: shapely.Geometry, photo_m2: float) -> "Spread":
        probes, patches = probes_in(block, PROBES_A_SIDE), patches_of(seen)
        sides = sides_of(block)
        longest_m = np.hypot(*sides.T).max()
        if len(patches) >= FEWEST_STATIONS:
            spacing_m, most_m = np.sqrt(block.area / len(patches)), 0.35 * longest_m
        else:
            spacing_m, most_m = np.sqrt(block.area * photo_m2 / seen.area), 0.15 * longest_m
        reach_m = min(REACH_IN_SPACINGS * spacing_m, most_m)
        near = shapely.STRtree(patches).query(shapely.points(probes), "dwithin", reach_m)[0]

        directions = np.vstack([DIRECTIONS, sides / np.hypot(*sides.T)[:, None]])
        corners = shapely.get_coordinates(shapely.multipolygons(patches).convex_hull) @ directions.T
        along = probes @ directions.T
        within = (along >= corners.min(axis=0)) & (along <= corners.max(axis=0))
        return cls(len(patches), 1 - len(np.unique(near)) / len(probes), within.mean(axis=0).min())

    @property
    def is_even(self) -> bool:
        if self.patches < FEWEST_STATIONS:
            return self.remote_share < MOST_REMOTE_FROM_STRIPS and self.span >= LEAST_SPAN_OF_STRIPS
        chance = self.patches * self.span ** (self.patches - 1)
        crowded = self.span < WIDE_SPAN and chance < LEAST_CHANCE
        return self.remote_share < MOST_REMOTE_FROM_STATIONS and not crowded

    @property
    def unvisited_share(self) -> float:
        """The share of the block that the flight kept away from, beyond what chance explains."""
        by_chance = CHANCE_GAPS / (self.patches + 1) if self.patches >= FEWEST_STATIONS else 0
        return max(self.remote_share, 1 - self.span - by_chance)


def spreads_across(block: shapely.Geometry, seen: shapely.Geometry, photo_m2: float) -> bool:
    """Whether the ground `seen` in a block can speak for all of it."""
    seen = shapely.intersection(block, seen)
    if seen.area >= NEARLY_ALL * block.area:
        return True
    return seen.area >= photo_m2 / 2 and bool(Spread.of(block, seen, photo_m2).is_even)


def patches_of(seen: shapely.Geometry) -> np.ndarray:
    """The separate polygons of the ground seen, without slivers."""
    parts = polygons_of(seen)
    return parts[shapely.area(parts) > SLIVER * np.median(shapely.area(parts))]


def sides_of(shape: shapely.Geometry) -> np.ndarray:
    """Two (x, y) vectors: the sides of the smallest rectangle round a shape."""
    corners = shapely.get_coordinates(shape.oriented_envelope)
    return corners[[1, 3]] - corners[0]


def probes_in(shape: shapely.Geometry, per_side: int) -> np.ndarray:
    """(n, 2) points spread evenly over a polygon, about `per_side` squared of them."""
    frame = shape.oriented_envelope
    per_side = round(per_side * min(np.sqrt(frame.area / shape.area), 10))
    steps = (np.indices((per_side, per_side)).reshape(2, -1).T + 0.5) / per_side
    probes = shapely.get_coordinates(frame)[0] + steps @ sides_of(shape)
    shapely.prepare(shape)
    inside = probes[shapely.intersects_xy(shape, *probes.T)]
    return inside if len(inside) else shapely.get_coordinates(shape.point_on_surface())
