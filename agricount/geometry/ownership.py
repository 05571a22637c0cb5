"""A fruit belongs to the photo that looks most directly down on it, among those that frame it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from agricount.geometry.shots import Pose

PLAN_CELLS = 96  # along the frame's longer side
WINDOW_HEADROOM = 0.65  # of the height that depth searches above the typical fruit
MIN_UNMATCHED_OVERLAP = 0.1  # of a footprint


@dataclass(frozen=True)
class Neighbourhood:
    """A photo, and those that can frame any of its ground, nearest first.

    `numbers` are the rivals' places in the flight, and `number` the photo's own.
    """

    number: int
    own: Pose
    numbers: list[int]
    rivals: list[Pose]

    def owns(self, xyz: np.ndarray, slack_m: float = 0.0) -> np.ndarray:
        """Of (n, 3) points in the photo's frame. With slack, also those that it nearly owns."""
        rows, nadir = np.arange(len(xyz)), self.own.camera.position[:2]
        for number, rival in zip(self.numbers, self.rivals, strict=True):
            towards = rival.camera.position[:2] - nadir
            past_seam = (xyz[rows, :2] - nadir - towards / 2) @ towards
            past_seam -= slack_m * np.hypot(*towards)
            beaten = past_seam >= 0 if number < self.number else past_seam > 0
            # A larger group takes all that it frames, as a seam between groups rests on tags alone.
            if rival.group_size != self.own.group_size:
                beaten[:] = rival.group_size > self.own.group_size
            if beaten.any():
                pixels, framed = rival.camera.project(xyz[rows[beaten]])
                edge_px = slack_m / rival.camera.gsd_m(rival.relief.fruit_z)
                inside = (pixels >= edge_px) & (
                    pixels <= np.subtract(rival.camera.lens.size, edge_px)
                )
                beaten[beaten] = framed & inside.all(axis=1)
                rows = rows[~beaten]
        return np.isin(np.arange(len(xyz)), rows, kind="table")

    def chances(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether a fruit at each pixel may be the photo's, and whether it is at any depth."""
        possible = self._owned_levels(pixels, self.own.relief.high_z, self._slack_m).max(axis=0)
        certain = possible.copy()
        levels = self._owned_levels(pixels[possible], self.own.relief.high_z, -self._slack_m)
        certain[possible] = levels.min(axis=0)
        return possible, certain

    @cached_property
    def candidate_pixels(self) -> np.ndarray:
        """Points of a grid over the frame near which the photo may own fruit."""
        size, relief = self.own.camera.lens.size, self.own.relief
        axes = [np.linspace(0, side, round(PLAN_CELLS * side / max(size)) + 1) for side in size]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        # A hovering drone leaves cells so thin that they could fall between the grid's points.
        cell_m = max(size) / PLAN_CELLS * self.own.camera.gsd_m(relief.fruit_z)
        top_z = relief.fruit_z + WINDOW_HEADROOM * (relief.high_z - relief.fruit_z)
        return grid[self._owned_levels(grid, top_z, max(self._slack_m, 0.7 * cell_m)).max(axis=0)]

    @property
    def _slack_m(self) -> float:
        return self.own.distance_m * (0.005 + self.own.sway_mrad / 1000)

    def _owned_levels(self, pixels: np.ndarray, top_z: float, slack_m: float) -> np.ndarray:
        """(3, n): ownership of each ray's lowest, typical and highest point."""
        camera, relief = self.own.camera, self.own.relief
        slopes = camera.slopes(camera.lens.normalised(pixels))
        xyz = np.vstack([camera.along(slopes, z) for z in (relief.low_z, relief.fruit_z, top_z)])
        return self.owns(xyz, slack_m).reshape(3, -1)

    def windows(self) -> np.ndarray:
        """The parts of the frame on which to run the network, as (n, 4) xyxy."""
        size = self.own.camera.lens.size
        margin = 0.7 * max(size) / PLAN_CELLS * np.array([-1, -1, 1, 1])
        return (np.tile(self.candidate_pixels, 2) + margin).clip(0, np.tile(size, 2))

    def baseline(self, rival: Pose) -> float:
        return float(np.hypot(*(rival.camera.position - self.own.camera.position)[:2]))


def frame_round(windows: np.ndarray) -> np.ndarray:
    """The (n, 2) corners of the rectangle round some xyxy windows; none if there are none."""
    return shapely.get_coordinates(shapely.envelope(shapely.linestrings(windows.reshape(-1, 2))))


class PosedFlight:
    """The placed photos, indexed by the ground that they can see."""

    def __init__(self, photos: Sequence[Pose]) -> None:
        self.photos = photos
        self.reaches = shapely.buffer(
            [p.camera.footprint(p.relief.low_z).convex_hull for p in photos], 0.2, quad_segs=1
        )
        self.index = shapely.STRtree(self.reaches)
        self._owned_frames: dict[int, np.ndarray] = {}
        self.nadirs = np.array([photo.camera.position[:2] for photo in photos])

    def neighbourhood(self, number: int) -> Neighbourhood:
        found = np.sort(self.index.query(self.reaches[number], "intersects"))
        found = found[found != number]
        gaps = np.hypot(*(self.nadirs[found] - self.nadirs[number]).T)
        numbers = found[np.argsort(gaps, kind="stable")].tolist()
        return Neighbourhood(
            number, self.photos[number], numbers, [self.photos[n] for n in numbers]
        )

    def owned_frame(self, around: Neighbourhood) -> np.ndarray:
        """The `frame_round` a photo's windows. Remembered, since a mosaic asks for each tile."""
        if around.number not in self._owned_frames:
            self._owned_frames[around.number] = frame_round(around.windows())
        return self._owned_frames[around.number]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Of the ground that the photos frame, at the typical height of the fruit."""
        return tuple(shapely.total_bounds([photo.footprint for photo in self.photos]).tolist())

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
