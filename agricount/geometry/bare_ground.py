"""Finds the ground on which nothing stands, so that the network need not look there.

Laid on the ground, two photos agree only where they both show the ground. Anything that stands on
it is out of place in one of them. No colour is assumed, and doubt always means "not bare".
"""

from dataclasses import dataclass

import cv2
import numpy as np

from agricount.geometry.patch_search import View
from agricount.geometry.resampling import padded_grid, warp

CELL_PX = 8  # of the halved previews: about four berries across
ALIKE = 0.75  # correlation
LEAST_VARIANCE = 4  # grey levels squared: a blank cell agrees with nothing
UNEVEN = 0.3  # of the fruit's height: the ground may rise this far above its usual level
LEVEL_STEP_PX = 1.5  # how far the other photo moves from one trial height to the next
MOST_LEVELS = 12
MARGIN_CELLS = 1  # kept round everything that is not bare


@dataclass(frozen=True)
class BareGround:
    """A mask of square cells, which starts at `corner`. Both are in the photo's own pixels."""

    cells: np.ndarray
    corner: np.ndarray
    cell_px: float

    def holds(self, pixels: np.ndarray) -> np.ndarray:
        """Whether each of (n, 2) pixels is on bare ground, and clear of anything else."""
        places = ((pixels - self.corner) // self.cell_px).astype(int)
        column, row = places.clip(0, np.subtract(self.cells.shape[::-1], 1)).T
        return self.cells[row, column]


def find_bare_ground(own: View, partner: View, windows: np.ndarray) -> BareGround:
    """The bare ground within the (n, 4) `windows` of `own`, as far as `partner` shows it too."""
    small = _halved(own.grey)
    shrink = round(own.pose.camera.lens.size[0] / small.shape[1])
    cell_px, most = CELL_PX * shrink, np.array(small.shape[::-1]) // CELL_PX
    start = (windows[:, :2].min(axis=0) // cell_px - MARGIN_CELLS).clip(0, most - 1).astype(int)
    stop = (windows[:, 2:].max(axis=0) // cell_px + 1 + MARGIN_CELLS).clip(1, most).astype(int)
    (x0, y0), (x1, y1) = start * CELL_PX, stop * CELL_PX
    mine = _Cells.of(small[y0:y1, x0:x1])

    camera = own.pose.camera
    grid = padded_grid(start * cell_px, np.eye(2) * shrink, (stop - start) * CELL_PX, CELL_PX)
    slopes = camera.slopes(camera.lens.normalised(grid.reshape(-1, 2)))
    other, best = _halved(partner.grey), np.zeros_like(mine.means)
    for z in _levels(own, partner, shrink):
        xyz = camera.along(slopes, z).reshape(*grid.shape[:2], 3)
        theirs = _Cells.of(warp(partner.pose.camera, other, xyz, CELL_PX))
        best = np.maximum(best, mine.correlation(theirs))
    return BareGround(_well_inside(best > ALIKE), start * cell_px, cell_px)


@dataclass(frozen=True)
class _Cells:
    """A grey picture, and the mean and variance in each of its cells."""

    values: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, grey: np.ndarray) -> "_Cells":
        values = grey.astype(np.float32)
        means = _cell_means(values)
        return cls(values, means, _cell_means(values * values) - means * means)

    def correlation(self, other: "_Cells") -> np.ndarray:
        shared = _cell_means(self.values * other.values) - self.means * other.means
        spreads = self.variances.clip(LEAST_VARIANCE) * other.variances.clip(LEAST_VARIANCE)
        return shared / np.sqrt(spreads)


def _cell_means(values: np.ndarray) -> np.ndarray:
    return cv2.resize(values, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)


def _halved(grey: np.ndarray) -> np.ndarray:
    return cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _levels(own: View, partner: View, shrink: int) -> np.ndarray:
    """The heights at which the ground is sought."""
    camera, relief = own.pose.camera, own.pose.relief
    top_z = relief.ground_z + UNEVEN * (relief.fruit_z - relief.ground_z)
    baseline_m = np.hypot(*(partner.pose.camera.position - camera.position)[:2])
    moved_m = (top_z - relief.low_z) * baseline_m / (camera.position[2] - relief.ground_z)
    steps = moved_m / (camera.gsd_m(relief.ground_z) * shrink) / LEVEL_STEP_PX
    return np.linspace(relief.low_z, top_z, min(int(steps) + 2, MOST_LEVELS))


def _well_inside(alike: np.ndarray) -> np.ndarray:
    """A lone cell that disagrees is noise, since no plant is so small. The rest gets a margin."""
    smoothed = cv2.medianBlur(alike.astype(np.uint8), 3)
    return cv2.erode(smoothed, np.ones((2 * MARGIN_CELLS + 1,) * 2, np.uint8)).astype(bool)
