"""Paints a north-up picture from a flight. Each photo shows the ground that it owns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from agricount.geometry.ownership import Neighbourhood, PosedFlight
from agricount.geometry.resampling import padded_grid, warp

STEP = 4  # output pixels that share an owner
BLEND_M = 0.25  # this far from any fruit, the surface is half way to the photo's typical height
Surface = Callable[[np.ndarray, float], np.ndarray]  # heights at xy, given the photo's typical one


@dataclass(frozen=True)
class Canvas:
    west: float
    north: float
    pixel_m: float
    size: tuple[int, int]

    @classmethod
    def over(cls, bounds: tuple[float, float, float, float], pixel_m: float) -> "Canvas":
        west, south, east, north = bounds
        width, height = (
            np.ceil(np.divide((east - west, north - south), pixel_m)).astype(int).tolist()
        )
        return cls(west, north, pixel_m, (max(width, 1), max(height, 1)))

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        width_m, height_m = (side * self.pixel_m for side in self.size)
        return self.west, self.north - height_m, self.west + width_m, self.north

    def pixels(self, xy: np.ndarray) -> np.ndarray:
        return (xy - (self.west, self.north)) / (self.pixel_m, -self.pixel_m)


@dataclass(frozen=True)
class PictureTile:
    """One photo's part of a picture, from the cell `corner` on. A cell is STEP pixels square.

    The masks have a value for each cell: whether the photo frames it, and whether it owns it.
    """

    corner: np.ndarray
    rgb: np.ndarray
    framed: np.ndarray
    owned: np.ndarray


class Picture:
    """RGBA on a canvas, to which patches are added."""

    def __init__(self, canvas: Canvas) -> None:
        self.size = canvas.size
        self.whole_cells = np.zeros((*_cells(canvas)[::-1] * STEP, 4), np.uint8)

    def add(self, patch: PictureTile) -> None:
        (x, y), (height, width) = patch.corner * STEP, patch.rgb.shape[:2]
        part = self.whole_cells[y : y + height, x : x + width]
        # Photos differ a little on the surface's height, which can leave a gap at a seam.
        shown = patch.owned | (patch.framed & (part[::STEP, ::STEP, 3] == 0))
        mask = shown.astype(np.uint8).repeat(STEP, 0).repeat(STEP, 1)
        cv2.copyTo(cv2.cvtColor(patch.rgb, cv2.COLOR_RGB2RGBA), mask, part)

    @property
    def rgba(self) -> np.ndarray:
        return self.whole_cells[: self.size[1], : self.size[0]]


def paint(
    flight: PosedFlight,
    canvas: Canvas,
    load_rgb: Callable[[int], np.ndarray],
    fruit_xyz: np.ndarray | None = None,
) -> np.ndarray:
    """RGBA. With `fruit_xyz`, photos are warped through those depths, so fruit lands on itself."""
    picture, surface = Picture(canvas), None
    if fruit_xyz is not None and len(fruit_xyz):
        surface = partial(_surface, KDTree(fruit_xyz[:, :2]), fruit_xyz[:, 2])
    for number in np.sort(flight.index.query(shapely.box(*canvas.bounds), "intersects")).tolist():
        around = flight.neighbourhood(number)
        frame = flight.owned_frame(around)
        if patch := patch_of(around, frame, canvas, partial(load_rgb, number), surface):
            picture.add(patch)
    return picture.rgba


def patch_of(
    around: Neighbourhood,
    owned_frame: np.ndarray,
    canvas: Canvas,
    load_rgb: Callable[[], np.ndarray],
    surface: Surface | None = None,
) -> PictureTile | None:
    """What a photo shows of the canvas, or None if it owns none of it.

    `owned_frame` has the (n, 2) corners of the part of the photo that it may own.
    """
    if not len(owned_frame):
        return None
    camera, relief = around.own.camera, around.own.relief
    reach = canvas.pixels(camera.at_height(owned_frame, relief.low_z)[:, :2]) / STEP
    start = np.floor(reach.min(axis=0)).clip(0, _cells(canvas)).astype(int)
    stop = np.ceil(reach.max(axis=0)).clip(0, _cells(canvas)).astype(int)
    if (start == stop).any():
        return None
    axes = np.diag([canvas.pixel_m, -canvas.pixel_m])
    corner = (canvas.west, canvas.north) + axes @ start * STEP
    xy = padded_grid(corner, axes, (stop - start) * STEP, STEP)
    xyz = np.insert(xy, 2, surface(xy, relief.fruit_z) if surface else relief.fruit_z, axis=2)
    inner = xyz[1:-1, 1:-1]
    framed = camera.project(inner.reshape(-1, 3))[1].reshape(inner.shape[:2])
    owned = framed.copy()
    owned[framed] = around.owns(inner[framed])
    return (
        PictureTile(start, warp(camera, load_rgb(), xyz, STEP), framed, owned)
        if owned.any()
        else None
    )


def _cells(canvas: Canvas) -> np.ndarray:
    return np.ceil(np.divide(canvas.size, STEP)).astype(int)


def _surface(fruit: KDTree, fruit_z: np.ndarray, xy: np.ndarray, typical_z: float) -> np.ndarray:
    """A Surface that passes through the fruit, and falls back to the typical height between."""
    gaps, nearest = fruit.query(xy, range(1, 5), distance_upper_bound=3 * BLEND_M)
    weights = (BLEND_M / (gaps + 0.005)) ** 3
    offsets = np.append(fruit_z, 0)[nearest] - typical_z
    return typical_z + (weights * offsets).sum(axis=-1) / (weights.sum(axis=-1) + 1)
