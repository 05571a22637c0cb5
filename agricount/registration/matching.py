"""Features of a reduced photo, and the link that they make between two photos."""

from dataclasses import dataclass

import cv2
import numpy as np

from agricount.geometry.camera import as_complex, as_pairs, ray_slopes, with_spin
from agricount.geometry.shots import Shot

COARSE_SIDE_PX = 340  # foliage changes too much between views at finer scales
MAX_FEATURES = 1200
GRID = 6  # features are spread over this many cells each way
MIN_TIES, MAX_TIES = 12, 70
MIN_SPREAD = 0.06  # radians: one repeated plant or crate can match, but only in one spot
DISTANCE_RATIO = 0.82


@dataclass(frozen=True)
class Features:
    """The best first."""

    pixels: np.ndarray
    descriptors: np.ndarray


@dataclass(frozen=True)
class Link:
    """Tie points of two shots: their feature `ids` (n, 2) and `flat` points (n, 2, 2).

    In levelled views, as complex numbers, second = motion[0] * first + motion[1].
    """

    ids: np.ndarray
    flat: np.ndarray
    motion: np.ndarray
    support: int


def find_features(small: np.ndarray, shrink: int) -> Features:
    """`small` is the photo in grey, divided by `shrink` to about COARSE_SIDE_PX."""
    mean, spread = cv2.meanStdDev(small)
    gain = min(45 / max(spread.item(), 1), 6)  # dull light and bare soil still give features
    small = cv2.addWeighted(small, gain, small, 0, 128 - gain * mean.item())
    sift = cv2.SIFT.create(2 * MAX_FEATURES, nOctaveLayers=2, contrastThreshold=0.03)
    points, descriptors = sift.detectAndCompute(small, None)
    if not points:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.uint8))
    # OpenCV counts from pixel centres, and its doubled first octave adds a quarter of a pixel.
    at = np.asarray(cv2.KeyPoint.convert(points)) + 0.25
    cell = (at / small.shape[::-1] * GRID).astype(int) @ [1, GRID + 1]
    order = np.lexsort((at[:, 0], [-point.response for point in points], cell))
    rank_in_cell = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    best = order[np.argsort(rank_in_cell, kind="stable")[:MAX_FEATURES]]
    return Features((at[best] * shrink).astype("f4"), descriptors[best].astype(np.uint8))


def link_photos(features: tuple[Features, Features], shots: tuple[Shot, Shot]) -> Link | None:
    """It makes no use of the heading tags."""
    ids = _mutual_matches(features[0].descriptors, features[1].descriptors)
    # Every pair prefers the same features, so that their ties chain into long tracks.
    ids = ids[np.argsort(ids.sum(axis=1), kind="stable")]
    flat = [shots[n].camera.lens.flat(features[n].pixels[ids[:, n]]) for n in (0, 1)]
    return verified_link(ids, np.stack(flat, axis=1), shots)


def verified_link(ids: np.ndarray, flat: np.ndarray, shots: tuple[Shot, Shot]) -> Link | None:
    """Fits a similarity, which flat ground cannot make degenerate, and then admits the matches
    that parallax has moved along the baseline. The preferred matches come first."""
    if len(ids) < MIN_TIES:
        return None
    first, second = (ray_slopes(flat[:, n], with_spin(shots[n].camera.rotation, 0)) for n in (0, 1))
    tolerance = 0.02 + 0.15 * max(shot.tilt_sigma for shot in shots)
    matrix, agreeing = cv2.estimateAffinePartial2D(
        first, second, ransacReprojThreshold=tolerance, maxIters=1000
    )
    if matrix is None or agreeing.sum() < MIN_TIES * 2 // 3:
        return None
    gain, shift = as_complex(matrix[:, 0]), as_complex(matrix[:, 2])
    miss = as_complex(second) - gain * as_complex(first) - shift
    along, across = abs(as_pairs(miss * np.exp(-1j * np.angle(shift)))).T
    kept = np.flatnonzero((across < 1.5 * tolerance) & (along < tolerance + 0.45 * abs(shift)))
    core = np.unique(first[agreeing.ravel() > 0], axis=0)
    spread = np.median(np.hypot(*(core - np.median(core, axis=0)).T))
    if len(kept) < MIN_TIES or len(core) < 7 or spread < MIN_SPREAD or not 0.3 < abs(gain) < 3.3:
        return None
    best = kept[:MAX_TIES]
    return Link(ids[best].astype("i4"), flat[best].astype("f4"), np.array([gain, shift]), len(kept))


def _mutual_matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if min(len(first), len(second)) < MIN_TIES:
        return np.empty((0, 2), int)
    roots = [np.sqrt(d / (d.sum(1, keepdims=True, dtype="f4") + 1)) for d in (first, second)]
    likeness = roots[0] @ roots[1].T
    rows, nearest = np.arange(len(first)), likeness.argmax(axis=1)
    best = likeness[rows, nearest]
    mutual = best >= likeness.max(axis=0)[nearest]
    likeness[rows, nearest] = 0
    distinct = 1 - best < DISTANCE_RATIO**2 * (1 - likeness.max(axis=1))
    return np.column_stack([rows, nearest])[mutual & distinct]
