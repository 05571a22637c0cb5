"""Paints a north-up picture from a flight. Each photo shows the ground that it owns."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from agricount.geometry.ownership import PosedFlight
from agricount.geometry.resampling import padded_grid, warp

STEP = 4  # output pixels that share an owner
BLEND_M = 0.25  # this far from any fruit, the surface is half way to the photo's typical height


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


def paint(
    flight: PosedFlight,
    canvas: Canvas,
    load_rgb: Callable[[int], np.ndarray],
    fruit_xyz: np.ndarray | None = None,
) -> np.ndarray:
    """RGBA. With `fruit_xyz`, photos are warped through those depths, so fruit lands on itself."""
    axes = np.diag([canvas.pixel_m, -canvas.pixel_m])
    grid = padded_grid(np.array([canvas.west, canvas.north]), axes, np.array(canvas.size), STEP)
    cells = np.array(grid.shape[1::-1]) - 2
    picture = np.zeros((*cells[::-1] * STEP, 4), np.uint8)
    fruit = None if fruit_xyz is None or not len(fruit_xyz) else KDTree(fruit_xyz[:, :2])
    for number in np.sort(flight.index.query(shapely.box(*canvas.bounds), "intersects")).tolist():
        around = flight.neighbourhood(number)
        camera, relief = around.own.camera, around.own.relief
        if not len(corners := flight.owned_frame(around)):
            continue
        reach = canvas.pixels(camera.at_height(corners, relief.low_z)[:, :2]) / STEP
        x0, y0 = np.floor(reach.min(axis=0)).clip(0, cells).astype(int)
        x1, y1 = np.ceil(reach.max(axis=0)).clip(0, cells).astype(int)
        if x1 == x0 or y1 == y0:
            continue
        xyz = np.insert(grid[y0 : y1 + 2, x0 : x1 + 2], 2, relief.fruit_z, axis=2)
        if fruit is not None and fruit_xyz is not None:
            xyz[..., 2] = _surface(xyz[..., :2], fruit, fruit_xyz[:, 2], relief.fruit_z)
        inner = xyz[1:-1, 1:-1].reshape(-1, 3)
        owned = camera.project(inner)[1]
        framed, part = owned.copy(), picture[y0 * STEP : y1 * STEP, x0 * STEP : x1 * STEP]
        owned[framed] = around.owns(inner[framed])
        if owned.any():
            # Photos differ a little on the surface's height, which can leave a gap at a seam.
            shown = owned | (framed & (part[::STEP, ::STEP, 3].ravel() == 0))
            mask = shown.reshape(y1 - y0, x1 - x0).repeat(STEP, 0).repeat(STEP, 1)
            np.copyto(
                part[..., :3], warp(camera, load_rgb(number), xyz, STEP), where=mask[..., None]
            )
            np.copyto(part[..., 3], 255, where=mask)
    return picture[: canvas.size[1], : canvas.size[0]]


def _surface(xy: np.ndarray, fruit: KDTree, fruit_z: np.ndarray, typical_z: float) -> np.ndarray:
    gaps, nearest = fruit.query(xy, range(1, 5), distance_upper_bound=3 * BLEND_M)
    weights = (BLEND_M / (gaps + 0.005)) ** 3
    offsets = np.append(fruit_z, 0)[nearest] - typical_z
    return typical_z + (weights * offsets).sum(axis=-1) / (weights.sum(axis=-1) + 1)
