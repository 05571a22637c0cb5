"""Finds the patch of image round each fruit in a second photo, and where the two rays meet.

Both photos are laid on one level plane, with x along the baseline. A fruit's ray is then nearly a
row of the other view, and a band round that row allows for wind.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from agricount.geometry.resampling import view_from_above
from agricount.geometry.shots import Pose

HALF_PATCH = 0.6  # box sides
HALF_PATCH_PX = 4, 8  # the least and the most
STILL_BAND_PX = 1.5  # either side of the row, for the poses' error
NEAREST = 0.3  # of the distance to the fruit: nothing is sought closer to the camera
BLANK_RANGE = 4  # grey levels: a patch with no more than this matches anything
LEAST_VARIANCE = 0.25
MID_GREY = 128  # taken off, so that float32 keeps the variance exact


@dataclass(frozen=True)
class View:
    """A photo's pose, and its reduced picture in grey."""

    pose: Pose
    grey: np.ndarray


@dataclass(frozen=True)
class _Plane:
    """The level plane at height `z`, in pixels of `step_m`. `axes` has its x and y as columns."""

    z: float
    axes: np.ndarray
    step_m: float

    def pixels(self, xy: np.ndarray) -> np.ndarray:
        return xy @ self.axes / self.step_m

    def places(self, pixels: np.ndarray) -> np.ndarray:
        return pixels * self.step_m @ self.axes.T

    def picture(self, view: View, corner: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """What a photo shows of the plane, from the pixel `corner` to a little past `stop`."""
        size = np.ceil(stop - corner).astype(int) + 2
        steps = self.axes * self.step_m
        return view_from_above(
            view.pose.camera, view.grey, self.places(corner), steps, size, self.z
        )


def search(
    slopes: np.ndarray, side_px: float, own: View, rival: View
) -> tuple[np.ndarray, np.ndarray]:
    """For (n, 2) rays of `own`, the (n, 3) points at which `rival` sees the same, and the
    correlations. A match that cannot be right has a correlation of 0."""
    camera, eye = own.pose.camera, rival.pose.camera.position
    shrink = camera.lens.size[0] / own.grey.shape[1]
    east, north = (eye - camera.position)[:2]
    axes = np.array([[east, -north], [north, east]]) / np.hypot(east, north)
    plane = _Plane(own.pose.relief.fruit_z, axes, own.pose.gsd_mm / 1000 * shrink)
    half = int(np.clip(round(HALF_PATCH * side_px / shrink), *HALF_PATCH_PX))
    sway_m = max(own.pose.sway_mrad, rival.pose.sway_mrad) / 1000 * own.pose.distance_m
    band = STILL_BAND_PX + sway_m / plane.step_m

    at = plane.pixels(camera.along(slopes, plane.z)[:, :2])
    ends = _ends_of_rays(slopes, own.pose, eye, plane)
    low, high = ends.min(axis=0) - band - half, ends.max(axis=0) + band + half + 1
    own_corner, corner = np.floor(at.min(axis=0)) - half - 1, np.floor(low.min(axis=0))
    shifts, scores = _best_matches(
        plane.picture(own, own_corner, at.max(axis=0) + half),
        (at - own_corner).astype(int) - half,
        2 * half + 1,
        plane.picture(rival, corner, high.max(axis=0)),
        np.hstack([low - corner, high - corner + 1]).astype(int),
    )

    found = plane.places(at + shifts + corner - own_corner)
    mine, theirs = _nearest_points(slopes, found, own.pose, rival.pose, plane.z)
    rays_meet = np.hypot(*(mine - theirs)[:, :2].T) < 1.5 * (band + 1) * plane.step_m
    framed = rival.pose.camera.project(theirs)[1]
    return (mine + theirs) / 2, np.where(rays_meet & framed, scores, 0)


def _ends_of_rays(slopes: np.ndarray, own: Pose, eye: np.ndarray, plane: _Plane) -> np.ndarray:
    """(2, n, 2): the plane's pixels behind each ray's lowest and highest point, seen from `eye`."""
    ends = []
    for z in own.relief.low_z, own.relief.high_z:
        offsets = own.camera.along(slopes, z)[:, :2] - eye[:2]
        stretch = (eye[2] - plane.z) / max(eye[2] - z, NEAREST * own.distance_m)
        ends.append(plane.pixels(eye[:2] + offsets * stretch))
    return np.array(ends)


def _best_matches(
    source: np.ndarray, corners: np.ndarray, side: int, target: np.ndarray, areas: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each square patch of `source` moves to its best match in its xyxy area of `target`,
    and the correlation there.

    This is OpenCV's normalised matchTemplate, in half the time: the spreads are worked out once.
    """
    kernels, values = _unit_patches(source, corners, side), target.astype(np.float32) - MID_GREY
    weights, peaks = _inverse_spreads(values, side), np.empty((len(corners), 3))
    for row, (x0, y0, x1, y1) in enumerate(areas.tolist()):
        products = cv2.filter2D(values[y0:y1, x0:x1], -1, kernels[row], anchor=(0, 0))
        scores = products[: 1 - side, : 1 - side]
        scores *= weights[y0 : y0 + scores.shape[0], x0 : x0 + scores.shape[1]]
        _, score, _, (dx, dy) = cv2.minMaxLoc(scores)
        peaks[row] = x0 + dx, y0 + dy, score
    return peaks[:, :2] - corners, peaks[:, 2]


def _unit_patches(source: np.ndarray, corners: np.ndarray, side: int) -> np.ndarray:
    """(n, side, side), each with a mean of 0 and a length of 1. A blank one is all 0."""
    patches = sliding_window_view(source, (side, side))[corners[:, 1], corners[:, 0]]
    centred = patches - patches.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    lengths = np.linalg.norm(centred, axis=(1, 2), keepdims=True)
    blank = np.ptp(patches, axis=(1, 2), keepdims=True) <= BLANK_RANGE
    return centred / np.where(blank, np.float32("inf"), lengths)


def _inverse_spreads(values: np.ndarray, side: int) -> np.ndarray:
    """One over the length of the centred square patch whose top left corner is at each pixel."""
    means = cv2.boxFilter(values, -1, (side, side), anchor=(0, 0))
    variances = cv2.sqrBoxFilter(values, -1, (side, side), anchor=(0, 0)) - means * means
    return 1 / (side * np.sqrt(np.maximum(variances, LEAST_VARIANCE)))


def _nearest_points(
    slopes: np.ndarray, found_xy: np.ndarray, own: Pose, rival: Pose, plane_z: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) points on the two photos' rays, at the height where they come closest."""
    eye = rival.camera.position
    rival_slopes = (found_xy - eye[:2]) / (eye[2] - plane_z)
    apart = found_xy - own.camera.along(slopes, plane_z)[:, :2]
    parallax = rival_slopes - slopes
    z = plane_z + (apart * parallax).sum(axis=1) / (parallax**2).sum(axis=1).clip(1e-9)
    return own.camera.along(slopes, z), rival.camera.along(rival_slopes, z)
