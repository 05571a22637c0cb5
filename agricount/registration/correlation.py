"""Links two photos by large patches, where features fail.

From two sides, a closed canopy of thin leaves shares no small detail, but its coarse pattern of
light and dark stays. This needs the turn between the photos to be near what the tags say, or half
a circle from it.
"""

import cv2
import numpy as np

from agricount.geometry.camera import Camera, spin_of, with_spin
from agricount.geometry.resampling import view_from_above
from agricount.geometry.shots import Shot
from agricount.registration.matching import MAX_FEATURES, Link, verified_link

HALF_PATCH, PITCH = 14, 22  # pixels of the coarse photo
MIN_CORRELATION = 0.3
DISTINCT = 1.25  # the best peak over the next: rows and plants repeat
PEAK_RADIUS_PX = 4
DETAIL_SIGMA_PX = 4  # smoother changes of light are taken out
FEWEST_PATCHES = 4  # found one way, before the other way is tried
ID_CELLS, ID_SPAN = 2048, 4  # a match's id is its cell, in a grid over normalised coordinates
GOLDEN_RATIO = (5**0.5 - 1) / 2


def link_by_correlation(
    greys: tuple[np.ndarray, np.ndarray], shots: tuple[Shot, Shot]
) -> Link | None:
    """The link between two coarse grey photos, or None.

    Each photo's own grid of patches is sought in the other, so that ties chain into tracks.
    """
    for extra_turn in 0, np.pi:
        ids, ends = _seek(greys, shots, extra_turn)
        if len(ids) < FEWEST_PATCHES:
            continue
        back_ids, back_ends = _seek(greys[::-1], shots[::-1], extra_turn)
        ids, ends = np.vstack([ids, back_ids[:, ::-1]]), np.vstack([ends, back_ends[:, ::-1]])
        order = _scattered(ids.min(axis=1))
        if link := verified_link(ids[order], ends[order], shots):
            return link
    return None


def _scattered(patch_ids: np.ndarray) -> np.ndarray:
    """An order in which the first few patches, which a link keeps, lie all over the frame."""
    return np.argsort(patch_ids * GOLDEN_RATIO % 1, kind="stable")


def _seek(
    greys: tuple[np.ndarray, np.ndarray], shots: tuple[Shot, Shot], extra_turn: float
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and normalised coordinates of the first photo's patches that the second shows."""
    own, other = (shot.camera for shot in shots)
    step = own.lens.size[0] / greys[0].shape[1] / own.lens.focal_px[0]
    heights = [shot.height_m for shot in shots]
    ratio = float(np.clip(heights[0] / heights[1], 0.5, 2)) if heights[0] and heights[1] else 1.0
    source = _LevelView(own, greys[0], 0, step)
    spin = spin_of(other.rotation) - spin_of(own.rotation) + extra_turn
    target = _LevelView(other, greys[1], spin, step * ratio)

    side, rows = 2 * HALF_PATCH, []
    corners = np.mgrid[
        0 : source.detail.shape[0] - side : PITCH, 0 : source.detail.shape[1] - side : PITCH
    ]
    for number, (y, x) in enumerate(corners.reshape(2, -1).T.tolist()):
        if source.inside[y : y + side, x : x + side].all() and min(target.detail.shape) > side:
            scores = cv2.matchTemplate(
                target.detail, source.detail[y : y + side, x : x + side], cv2.TM_CCOEFF_NORMED
            )
            if peak := _distinct_peak(scores):
                rows.append((number, x, y, *peak))
    table = np.reshape(rows, (-1, 5))
    patches = source.normalised(table[:, 1:3] + HALF_PATCH)
    matches = target.normalised(table[:, 3:] + HALF_PATCH)
    cells = ((matches / ID_SPAN + 0.5) * ID_CELLS).astype(int) @ [1, ID_CELLS]
    # The ids of features come first, then those of the grid's patches, then those of matches.
    ids = MAX_FEATURES + np.column_stack([table[:, 0].astype(int), ID_CELLS + cells])
    return ids, np.stack([patches, matches], axis=1)


def _distinct_peak(scores: np.ndarray) -> tuple[float, float] | None:
    """The best score's x and y, refined by a parabola. None if it is weak or has a rival."""
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < MIN_CORRELATION or not (0 < x < scores.shape[1] - 1 and 0 < y < scores.shape[0] - 1):
        return None
    offsets = [
        (after - before) / max(4 * best - 2 * (before + after), 1e-6)
        for before, _, after in (scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x])
    ]
    top, left = max(y - PEAK_RADIUS_PX, 0), max(x - PEAK_RADIUS_PX, 0)
    scores[top : y + PEAK_RADIUS_PX + 1, left : x + PEAK_RADIUS_PX + 1] = 0
    return (x + offsets[0], y + offsets[1]) if best > DISTINCT * scores.max() else None


class _LevelView:
    """A photo's detail on the plane one unit below it, with `step` units to a pixel."""

    def __init__(self, camera: Camera, grey: np.ndarray, spin: float, step: float) -> None:
        self.camera = Camera(camera.lens, np.array([0, 0, 1.0]), with_spin(camera.rotation, spin))
        rim = self.camera.slopes(camera.lens.rim).clip(-1.5, 1.5)
        self.corner, self.step = rim.min(axis=0), step
        size = (np.ptp(rim, axis=0) / step).astype(int)
        axes = np.eye(2) * step
        view = view_from_above(self.camera, grey, self.corner, axes, size, 0).astype("f4")
        outline = ((rim - self.corner) / step).astype(np.int32)
        self.inside = cv2.fillPoly(np.zeros(view.shape, np.uint8), [outline], (1,))
        self.detail = (view - cv2.GaussianBlur(view, (0, 0), DETAIL_SIGMA_PX)) * self.inside

    def normalised(self, pixels: np.ndarray) -> np.ndarray:
        """The photo's own normalised coordinates of (n, 2) pixels of this view."""
        rays = np.insert(self.corner + pixels * self.step, 2, -1, axis=1) @ self.camera.rotation
        return rays[:, :2] / rays[:, 2:]
