"""Features of a reduced photo, and the link that they make between two photos."""

from dataclasses import dataclass

import cv2
import numpy as np

from agricount.geometry.camera import as_complex, as_pairs, ray_slopes, with_spin
from agricount.geometry.shots import Shot, widest_view_share

COARSE_SIDE_PX = 340  # foliage changes too much between views at finer scales
MAX_FEATURES = 1200
GRID = 6  # features are spread over this many cells each way
CONTRAST, MAX_CONTRAST_GAIN = 45, 6  # grey levels: dull light and bare soil still give features
DISTANCE_RATIO = 0.82
MIN_TIES, MAX_TIES = 12, 70
MIN_IN_PLANE, MIN_DISTINCT = 8, 7  # of the ties that fit the similarity with no parallax
MAX_HEIGHT_RATIO = 3.3
MAX_PARALLAX = 0.45  # of the shift between the photos
# These are radians for a wide-angle lens, and shrink with the field of view.
LEAST_TOLERANCE, TOLERANCE_PER_TILT = 0.02, 0.15
MIN_SPREAD = 0.06  # one repeated plant or crate can match, but only in one spot


@dataclass(frozen=True)
class Features:
    """A photo's SIFT features, the best first: (n, 2) pixels and (n, 128) descriptors."""

    pixels: np.ndarray
    descriptors: np.ndarray


@dataclass(frozen=True)
class Link:
    """Tie points of two shots: their feature `ids` (n, 2) and `normalised` coordinates (n, 2, 2).

    In levelled views, as complex numbers, second = motion[0] * first + motion[1]. `support` is
    how many ties there were before the best were kept.
    """

    ids: np.ndarray
    normalised: np.ndarray
    motion: np.ndarray
    support: int


def find_features(small: np.ndarray, shrink: int) -> Features:
    """The features of a grey photo that has been divided by `shrink`, to about COARSE_SIDE_PX."""
    mean, spread = cv2.meanStdDev(small)
    gain = min(CONTRAST / max(spread.item(), 1), MAX_CONTRAST_GAIN)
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
    """The link between two photos by their features, or None. It needs no heading tags."""
    ids = _mutual_matches(features[0].descriptors, features[1].descriptors)
    # Every pair prefers the same features, so that their ties chain into long tracks.
    ids = ids[np.argsort(ids.sum(axis=1), kind="stable")]
    ends = [shots[n].camera.lens.normalised(features[n].pixels[ids[:, n]]) for n in (0, 1)]
    return verified_link(ids, np.stack(ends, axis=1), shots)


def verified_link(ids: np.ndarray, normalised: np.ndarray, shots: tuple[Shot, Shot]) -> Link | None:
    """The link that these matches make, or None if they fit no one motion of the camera.

    It fits a similarity, which flat ground cannot make degenerate, and then admits the matches
    that parallax has moved along the baseline. The preferred matches must come first.
    """
    if len(ids) < MIN_TIES:
        return None
    first, second = (
        ray_slopes(normalised[:, n], with_spin(shots[n].camera.rotation, 0)) for n in (0, 1)
    )
    view_share = widest_view_share(shots)
    tilt_sigma = max(shot.tilt_sigma for shot in shots)
    tolerance = view_share * (LEAST_TOLERANCE + TOLERANCE_PER_TILT * tilt_sigma)
    matrix, in_plane = cv2.estimateAffinePartial2D(
        first, second, ransacReprojThreshold=tolerance, maxIters=1000
    )
    if matrix is None or not _are_widespread(first[in_plane.ravel() > 0], MIN_SPREAD * view_share):
        return None
    gain, shift = as_complex(matrix[:, 0]), as_complex(matrix[:, 2])
    residuals = as_complex(second) - gain * as_complex(first) - shift
    along, across = abs(as_pairs(residuals * np.exp(-1j * np.angle(shift)))).T
    kept = np.flatnonzero(
        (across < 1.5 * tolerance) & (along < tolerance + MAX_PARALLAX * abs(shift))
    )
    if len(kept) < MIN_TIES or not 1 / MAX_HEIGHT_RATIO < abs(gain) < MAX_HEIGHT_RATIO:
        return None
    best, motion = kept[:MAX_TIES], np.array([gain, shift])
    return Link(ids[best].astype("i4"), normalised[best].astype("f4"), motion, len(kept))


def _are_widespread(points: np.ndarray, least_spread: float) -> bool:
    """Whether there are enough points, in enough places. SIFT can give several at one spot."""
    places = np.unique(points, axis=0)
    if len(points) < MIN_IN_PLANE or len(places) < MIN_DISTINCT:
        return False
    return bool(np.median(np.hypot(*(places - np.median(places, axis=0)).T)) >= least_spread)


def _mutual_matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The (n, 2) rows of descriptors that are each other's nearest, and clearly so."""
    if min(len(first), len(second)) < MIN_TIES:
        return np.empty((0, 2), int)
    # RootSIFT vectors have length 1, so 1 - likeness is half their squared distance.
    roots = [np.sqrt(d / (d.sum(1, keepdims=True, dtype="f4") + 1)) for d in (first, second)]
    likeness = roots[0] @ roots[1].T
    rows, nearest = np.arange(len(first)), likeness.argmax(axis=1)
    best = likeness[rows, nearest]
    mutual = best >= likeness.max(axis=0)[nearest]
    likeness[rows, nearest] = 0
    distinct = 1 - best < DISTANCE_RATIO**2 * (1 - likeness.max(axis=1))
    return np.column_stack([rows, nearest])[mutual & distinct]
