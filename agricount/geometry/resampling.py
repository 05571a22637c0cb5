"""A photo as it would look from straight above."""

import cv2
import numpy as np

from agricount.geometry.camera import Camera

PLANE_STEP = 16  # output pixels between exactly projected points, on a level plane


def warp(camera: Camera, image: np.ndarray, grid_xyz: np.ndarray, step: int) -> np.ndarray:
    """`image` is the photo, shrunk by a whole factor. Each point of the (rows, columns, 3) grid
    is the centre of `step` x `step` output pixels; its outermost ring only guides the rest."""
    pixels, _ = camera.project(grid_xyz.reshape(-1, 3))
    coarse = pixels / round(camera.lens.size[0] / image.shape[1]) - 0.5
    lookup = cv2.resize(coarse.astype("f4").reshape(*grid_xyz.shape[:2], 2), None, fx=step, fy=step)
    inner = lookup[step:-step, step:-step]
    return cv2.remap(image, inner, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def padded_grid(corner: np.ndarray, axes: np.ndarray, size: np.ndarray, step: int) -> np.ndarray:
    """The xy of `warp`'s grid, where output pixel (x, y) shows corner + axes @ (x, y)."""
    cells = -(-size // step) + 2
    return corner + (np.stack(np.meshgrid(*map(np.arange, cells)), axis=-1) - 0.5) * step @ axes.T


def view_from_above(
    camera: Camera,
    image: np.ndarray,
    corner: np.ndarray,
    axes: np.ndarray,
    size: np.ndarray,
    z: float,
) -> np.ndarray:
    """At least `size` pixels of the level plane at height `z`."""
    grid = np.insert(padded_grid(corner, axes, size, PLANE_STEP), 2, z, axis=2)
    return warp(camera, image, grid, PLANE_STEP)
