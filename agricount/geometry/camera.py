"""Pixel to world and world to pixel. A camera's axes are the image's right, down and forward."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

MAX_FOCAL_SIGMA = 0.1  # a focal length less sure than this was guessed, not read from the tags
STRAIGHT_DOWN = np.diag([1.0, -1.0, -1.0])  # with the top of the image to the north
WIDE_ANGLE_REACH = 0.8  # of a 27 mm equivalent lens; most drones' main cameras are wider
LEAST_RADIAL_SLOPE = 0.4  # a fisheye's at a wide angle's corner; a flatter curve is about to fold
UNDISTORT_STEPS, UNDISTORT_TOLERANCE_PX = 60, 0.01
MAX_NORMALISED = 3  # 72 degrees off the axis
LEAST_DESCENT = 0.1  # rays nearer the horizon than this are bent down, so that they reach ground


@dataclass(frozen=True)
class Lens:
    """Maps between pixels and normalised coordinates, which are (x / z, y / z) in camera axes.

    `brown` is the distortion that the tags give. `refinement` is what the bundle adjustment adds,
    and applies first.
    """

    size: tuple[int, int]
    focal_px: tuple[float, float]
    centre_px: tuple[float, float]
    focal_sigma: float = 0.01  # as a share
    brown: tuple[float, ...] = ()  # k1, k2, p1, p2, k3
    refinement: tuple[float, ...] = (1.0, 0.0, 0.0)  # focal gain, k1, k2

    def pixels(self, normalised: np.ndarray) -> np.ndarray:
        """The pixels of (n, 2) normalised coordinates."""
        gain, k1, k2 = self.refinement
        x, y = normalised.T
        radius2 = x * x + y * y
        stretch = gain * (1 + radius2 * (k1 + radius2 * k2))
        x, y = x * stretch, y * stretch
        if self.brown:
            x, y = self._distorted(x, y)
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.column_stack([x * fx + cx, y * fy + cy])

    def normalised(self, pixels: np.ndarray) -> np.ndarray:
        """The normalised coordinates of (n, 2) pixels, free of distortion."""
        focal = np.multiply(self.focal_px, self.refinement[0])
        normalised = (pixels - self.centre_px) / focal
        for _ in range(UNDISTORT_STEPS):
            residual = pixels - self.pixels(normalised)
            if abs(residual).max(initial=0) < UNDISTORT_TOLERANCE_PX:
                break
            normalised = (normalised + residual / focal).clip(-MAX_NORMALISED, MAX_NORMALISED)
        return normalised

    @cached_property
    def rim(self) -> np.ndarray:
        """The frame's outline, as (n, 2) normalised coordinates."""
        frame = shapely.box(0, 0, *self.size).segmentize(max(self.size) / 8)
        return self.normalised(shapely.get_coordinates(frame)[:-1])

    @cached_property
    def reach(self) -> float:
        """The normalised radius of the farthest corner: the tangent of half the field of view."""
        return float(np.hypot(*self.rim.T).max())

    @property
    def view_share(self) -> float:
        """The field of view as a share of a wide angle's, up to 1. Angular tolerances are set for
        a wide angle, and shrink by this for a long lens."""
        return min(self.reach / WIDE_ANGLE_REACH, 1.0)

    @cached_property
    def trusted_radius(self) -> float:
        """The normalised radius out to which the tags' distortion polynomial holds.

        Factory calibrations are not fitted in the corners, and some fold back before them.
        """
        k1, k2, _, _, k3 = self.brown or (0,) * 5
        radii = np.linspace(0, MAX_NORMALISED, 3001)
        slopes = np.polyval([7 * k3, 5 * k2, 3 * k1, 1], radii**2)
        return float(radii[slopes < LEAST_RADIAL_SLOPE].min(initial=MAX_NORMALISED))

    def _distorted(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Brown's model. Past the trusted radius, its radial curve goes on as a straight line."""
        k1, k2, p1, p2, k3 = self.brown
        radius2 = x * x + y * y
        radius = np.sqrt(radius2).clip(1e-12)
        inner = np.minimum(radius, self.trusted_radius)
        curved = inner * np.polyval([k3, k2, k1, 1], inner**2)
        stretch = (curved + LEAST_RADIAL_SLOPE * (radius - inner)) / radius + 2 * (p1 * y + p2 * x)
        return x * stretch + p2 * radius2, y * stretch + p1 * radius2


@dataclass(frozen=True, eq=False)
class Camera:
    """A lens at a place in the world, whose axes are east, north and up."""

    lens: Lens
    position: np.ndarray
    rotation: np.ndarray  # camera axes to world axes

    def project(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 2) pixels of (n, 3) points, and whether each is in the frame."""
        x, y, depth = ((xyz - self.position) @ self.rotation).T
        # Points far outside the frame are drawn in to just past its corners, where the lens holds.
        radius = np.maximum(np.hypot(x, y), 1e-9)
        depth = np.maximum(depth, radius / (1.05 * self.lens.reach))
        pixels = self.lens.pixels(np.column_stack([x / depth, y / depth]))
        (u, v), (width, height) = pixels.T, self.lens.size
        return pixels, (u >= 0) & (u < width) & (v >= 0) & (v < height)

    def at_height(self, pixels: np.ndarray, z: ArrayLike) -> np.ndarray:
        """Where the rays through (n, 2) pixels reach height `z`, as (n, 3)."""
        return self.along(self.slopes(self.lens.normalised(pixels)), z)

    def slopes(self, normalised: np.ndarray) -> np.ndarray:
        """The `ray_slopes` of (n, 2) normalised coordinates."""
        return ray_slopes(normalised, self.rotation)

    def along(self, slopes: np.ndarray, z: ArrayLike) -> np.ndarray:
        """Where rays of these (n, 2) slopes reach height `z`, as (n, 3)."""
        drop = np.broadcast_to(self.position[2] - np.asarray(z), len(slopes))
        return self.position + np.column_stack([slopes * drop[:, None], -drop])

    def footprint(self, z: float) -> shapely.Polygon:
        """What the frame covers of the level plane at height `z`."""
        outline = shapely.Polygon(self.along(self.slopes(self.lens.rim), z)[:, :2])
        return outline if outline.is_valid else outline.convex_hull

    def gsd_m(self, z: float) -> float:
        """Metres per pixel at height `z`, in the middle of the frame."""
        distance = (self.position[2] - z) / -self.rotation[2, 2]
        return float(distance / (self.lens.focal_px[0] * self.lens.refinement[0]))


def ray_slopes(normalised: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """How far east and north each ray goes for a metre of descent, as (n, 2)."""
    rays = normalised @ rotation[:, :2].T + rotation[:, 2]
    return rays[:, :2] / np.maximum(-rays[:, 2:], LEAST_DESCENT)


def turn(angle: float) -> np.ndarray:
    """The rotation about the vertical by `angle` radians, anticlockwise from above."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def spin_of(rotation: np.ndarray) -> float:
    """The angle from east to the image's right: minus the heading."""
    return float(np.arctan2(rotation[1, 0], rotation[0, 0]))


def tilt_of(rotation: np.ndarray) -> float:
    """The angle from straight down."""
    return float(np.arccos(np.clip(-rotation[2, 2], -1, 1)))


def with_spin(rotation: np.ndarray, spin: float) -> np.ndarray:
    """The rotation, turned about the vertical until it has this spin."""
    return turn(spin - spin_of(rotation)) @ rotation


def as_complex(points: np.ndarray) -> np.ndarray:
    """Points as east + i north, so that one product both turns and scales them."""
    return points[..., 0] + 1j * points[..., 1]


def as_pairs(points: np.ndarray) -> np.ndarray:
    """Complex points as (..., 2) east and north."""
    return np.stack([points.real, points.imag], axis=-1)
