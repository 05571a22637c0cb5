"""A fruit belongs to the photo that looks most directly down on it, among those that frame it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from agricount.geometry.shots import Placed

OUTRANKED_M = 1e4
PLAN_CELLS = 64  # along the frame's longer side
MIN_UNMATCHED_OVERLAP = 0.1  # of a footprint


@dataclass(frozen=True)
class Neighbourhood:
    """A photo, and those that can frame any of its ground, nearest first.

    `numbers` are the rivals' places in the flight, and `number` the photo's own.
    """

    number: int
    own: Placed
    numbers: list[int]
    rivals: list[Placed]

    def owns(self, xyz: np.ndarray, slack_m: float = 0.0) -> np.ndarray:
        """Of (n, 3) points in the photo's frame. With slack, also those that it nearly owns."""
        mine = self._remoteness(self.own, xyz) - slack_m
        rows = np.arange(len(xyz))
        for number, rival in zip(self.numbers, self.rivals, strict=True):
            theirs = self._remoteness(rival, xyz[rows])
            beaten = theirs <= mine[rows] if number < self.number else theirs < mine[rows]
            if beaten.any():
                pixels, framed = rival.camera.project(xyz[rows[beaten]])
                edge_px = slack_m / rival.camera.gsd_m(rival.relief.fruit_z)
                inside = (pixels >= edge_px) & (
                    pixels <= np.subtract(rival.camera.lens.size, edge_px)
                )
                beaten[beaten] = framed & inside.all(axis=1)
                rows = rows[~beaten]
        return np.isin(np.arange(len(xyz)), rows, kind="table")

    def chances(self, pixels: np.ndarray, margin_m: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Whether a fruit at each pixel may be the photo's, and whether it is at any depth."""
        camera, relief = self.own.camera, self.own.relief
        slopes = camera.slopes(camera.lens.flat(pixels))
        levels = relief.low_z, relief.fruit_z, relief.high_z
        xyz = np.vstack([camera.along(slopes, z) for z in levels])
        slack_m = margin_m + self.own.distance_m * (0.005 + self.own.sway_mrad / 1000)
        possible = self.owns(xyz, slack_m).reshape(3, -1).max(axis=0)
        rows = np.tile(possible, 3)
        certain = possible.copy()
        certain[possible] = self.owns(xyz[rows], -slack_m).reshape(3, -1).all(axis=0)
        return possible, certain

    @cached_property
    def candidate_pixels(self) -> np.ndarray:
        """Points of a grid over the frame near which the photo may own fruit."""
        size = self.own.camera.lens.size
        axes = [np.linspace(0, side, round(PLAN_CELLS * side / max(size)) + 1) for side in size]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        cell_m = max(size) / PLAN_CELLS * self.own.camera.gsd_m(self.own.relief.fruit_z)
        possible = self.chances(grid)[0]
        # A hovering drone leaves cells so thin that they fall between the grid's points.
        crowded = any(self.baseline(rival) < 3 * cell_m for rival in self.rivals[:1])
        return grid[
            self.chances(grid, 2 * cell_m)[0] if crowded or not possible.any() else possible
        ]

    @property
    def window(self) -> tuple[int, int, int, int] | None:
        """The part of the frame on which to run the network."""
        if not len(self.candidate_pixels):
            return None
        size = self.own.camera.lens.size
        margin = max(size) / PLAN_CELLS
        x0, y0 = (self.candidate_pixels.min(axis=0) - margin).clip(0).astype(int).tolist()
        x1, y1 = (self.candidate_pixels.max(axis=0) + margin).clip(0, size).astype(int).tolist()
        return x0, y0, x1, y1

    def baseline(self, rival: Placed) -> float:
        return float(np.hypot(*(rival.camera.position - self.own.camera.position)[:2]))

    def _remoteness(self, photo: Placed, xyz: np.ndarray) -> np.ndarray:
        """A larger group takes all that it frames: seams between groups rest on tags alone."""
        east, north, _ = photo.camera.position
        outranked = np.sign(self.own.group_size - photo.group_size) * OUTRANKED_M
        return np.hypot(xyz[:, 0] - east, xyz[:, 1] - north) + outranked


class Flight:
    """The placed photos, indexed by the ground that they can see."""

    def __init__(self, photos: Sequence[Placed]) -> None:
        self.photos = photos
        self.reaches = shapely.buffer(
            [p.camera.footprint(p.relief.low_z).convex_hull for p in photos], 0.2, quad_segs=1
        )
        self.index = shapely.STRtree(self.reaches)
        self.nadirs = np.array([photo.camera.position[:2] for photo in photos])

    def neighbourhood(self, number: int) -> Neighbourhood:
        found = np.sort(self.index.query(self.reaches[number], "intersects"))
        found = found[found != number]
        gaps = np.hypot(*(self.nadirs[found] - self.nadirs[number]).T)
        numbers = found[np.argsort(gaps, kind="stable")].tolist()
        return Neighbourhood(
            number, self.photos[number], numbers, [self.photos[n] for n in numbers]
        )

    def unverified(self, footprints: np.ndarray) -> np.ndarray:
        """Which photos overlap one of an equal or larger group that they were not matched to."""
        groups, sizes = np.array([(photo.group, photo.group_size) for photo in self.photos]).T
        doubtful = np.zeros(len(groups), bool)
        if len(set(groups)) > 1:
            own, other = self.index.query(footprints, "intersects")
            apart = (groups[own] != groups[other]) & (sizes[own] <= sizes[other])
            own, other = own[apart], other[apart]
            shared = shapely.area(shapely.intersection(footprints[own], footprints[other]))
            doubtful[own[shared > MIN_UNMATCHED_OVERLAP * shapely.area(footprints[own])]] = True
        return doubtful
