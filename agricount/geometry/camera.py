"""Pixel to world and world to pixel. A camera's axes are the image's right, down and forward."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

STRAIGHT_DOWN = np.diag([1.0, -1.0, -1.0])  # with the top of the image to the north


@dataclass(frozen=True)
class Lens:
    """The tags' Brown model, and a `refinement` (focal gain, k1, k2) that comes before it.

    A flat point is (x / z, y / z) in the camera's axes.
    """

    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    focal_sigma: float = 0.01  # as a share
    brown: tuple[float, ...] = ()  # k1, k2, p1, p2, k3
    refinement: tuple[float, ...] = (1.0, 0.0, 0.0)

    def pixels(self, flat: np.ndarray) -> np.ndarray:
        """(n, 2) flat points to pixels."""
        gain, k1, k2 = self.refinement
        x, y = flat.T
        spread = x * x + y * y
        stretch = gain * (1 + spread * (k1 + spread * k2))
        x, y = x * stretch, y * stretch
        if self.brown:
            k1, k2, p1, p2, k3 = self.brown
            spread = x * x + y * y
            shared = 1 + spread * (k1 + spread * (k2 + spread * k3)) + 2 * (p1 * y + p2 * x)
            x, y = x * shared + p2 * spread, y * shared + p1 * spread
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.column_stack([x * fx + cx, y * fy + cy])

    def flat(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels to flat points."""
        focal = np.multiply(self.focal_px, self.refinement[0])
        flat = (pixels - self.centre_px) / focal
        for _ in range(60):
            miss = pixels - self.pixels(flat)
            if abs(miss).max(initial=0) < 0.01:
                break
            flat = (flat + miss / focal).clip(-3, 3)
        return flat

    @cached_property
    def rim(self) -> np.ndarray:
        """Flat points round the frame."""
        frame = shapely.box(0, 0, *self.size).segmentize(max(self.size) / 8)
        return self.flat(shapely.get_coordinates(frame)[:-1])

    @cached_property
    def reach(self) -> float:
        """The flat radius of the farthest corner."""
        return float(np.hypot(*self.rim.T).max())


@dataclass(frozen=True, eq=False)
class Camera:
    lens: Lens
    position: np.ndarray
    rotation: np.ndarray  # camera axes to world axes

    def project(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(n, 3) points to their pixels, and whether each is in the frame."""
        x, y, depth = ((xyz - self.position) @ self.rotation).T
        # Far outside the frame a distortion polynomial folds back into it.
        radius = np.maximum(np.hypot(x, y), 1e-9)
        depth = np.maximum(depth, radius / (1.05 * self.lens.reach))
        pixels = self.lens.pixels(np.column_stack([x / depth, y / depth]))
        (u, v), (width, height) = pixels.T, self.lens.size
        return pixels, (u >= 0) & (u < width) & (v >= 0) & (v < height)

    def at_height(self, pixels: np.ndarray, z: ArrayLike) -> np.ndarray:
        """Where the rays through (n, 2) pixels reach height `z`, as (n, 3)."""
        return self.along(self.slopes(self.lens.flat(pixels)), z)

    def slopes(self, flat: np.ndarray) -> np.ndarray:
        return ray_slopes(flat, self.rotation)

    def along(self, slopes: np.ndarray, z: ArrayLike) -> np.ndarray:
        drop = np.broadcast_to(self.position[2] - np.asarray(z), len(slopes))
        return self.position + np.column_stack([slopes * drop[:, None], -drop])

    def footprint(self, z: float) -> shapely.Polygon:
        outline = shapely.Polygon(self.along(self.slopes(self.lens.rim), z)[:, :2])
        return outline if outline.is_valid else outline.convex_hull

    def gsd_m(self, z: float) -> float:
        """Metres per pixel at height `z`, in the middle of the frame."""
        distance = (self.position[2] - z) / -self.rotation[2, 2]
        return float(distance / (self.lens.focal_px[0] * self.lens.refinement[0]))


def ray_slopes(flat: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """How far east and north each ray goes for a metre of descent."""
    rays = flat @ rotation[:, :2].T + rotation[:, 2]
    return rays[:, :2] / np.maximum(-rays[:, 2:], 0.1)


def turn(angle: float) -> np.ndarray:
    """Anticlockwise from above, in radians."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def spin_of(rotation: np.ndarray) -> float:
    """The angle from east to the image's right: minus the heading."""
    return float(np.arctan2(rotation[1, 0], rotation[0, 0]))


def tilt_of(rotation: np.ndarray) -> float:
    """The angle from straight down."""
    return float(np.arccos(np.clip(-rotation[2, 2], -1, 1)))


def with_spin(rotation: np.ndarray, spin: float) -> np.ndarray:
    return turn(spin - spin_of(rotation)) @ rotation


def as_complex(points: np.ndarray) -> np.ndarray:
    """East + i north, so that a product turns and scales."""
    return points[..., 0] + 1j * points[..., 1]


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)
