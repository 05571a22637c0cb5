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

HALF_PATCH, PITCH = 14, 22
MIN_CORRELATION = 0.3
DISTINCT = 1.25  # the best peak over the next: rows and plants repeat
MIN_OVERLAP = 0.15
ID_CELLS = 2048


def worth_correlating(shots: tuple[Shot, Shot]) -> bool:
    """Whether, by their tags, the photos overlap."""
    if not all(shot.height_m for shot in shots):
        return True
    first, second = (s.camera.footprint(s.camera.position[2] - (s.height_m or 0)) for s in shots)
    return bool(first.intersection(second).area > MIN_OVERLAP * first.area)


def link_by_correlation(
    greys: tuple[np.ndarray, np.ndarray], shots: tuple[Shot, Shot]
) -> Link | None:
    """Each photo's own grid of patches is sought in the other, so that ties chain into tracks."""
    for extra_turn in 0, np.pi:
        ids, flat = _seek(greys, shots, extra_turn)
        if len(ids) < 4:
            continue
        back_ids, back_flat = _seek(greys[::-1], shots[::-1], extra_turn)
        ids, flat = np.vstack([ids, back_ids[:, ::-1]]), np.vstack([flat, back_flat[:, ::-1]])
        mixed = np.argsort(
            ids.min(axis=1) * 0.618 % 1, kind="stable"
        )  # spreads those that are kept
        if link := verified_link(ids[mixed], flat[mixed], shots):
            return link
    return None


def _seek(
    greys: tuple[np.ndarray, np.ndarray], shots: tuple[Shot, Shot], extra_turn: float
) -> tuple[np.ndarray, np.ndarray]:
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
    flat = np.stack(
        [source.flat(table[:, 1:3] + HALF_PATCH), target.flat(table[:, 3:] + HALF_PATCH)], 1
    )
    cells = ((flat[:, 1] + 2) * ID_CELLS / 4).astype(int) @ [1, ID_CELLS]
    return MAX_FEATURES + np.column_stack([table[:, 0].astype(int), ID_CELLS + cells]), flat


def _distinct_peak(scores: np.ndarray) -> tuple[float, float] | None:
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < MIN_CORRELATION or not (0 < x < scores.shape[1] - 1 and 0 < y < scores.shape[0] - 1):
        return None
    offsets = [
        (after - before) / max(4 * best - 2 * (before + after), 1e-6)
        for before, _, after in (scores[y, x - 1 : x + 2], scores[y - 1 : y + 2, x])
    ]
    scores[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5] = 0
    return (x + offsets[0], y + offsets[1]) if best > DISTINCT * scores.max() else None


class _LevelView:
    """A photo's detail on the plane one unit below it, with `step` units to a pixel."""

    def __init__(self, camera: Camera, grey: np.ndarray, spin: float, step: float) -> None:
        self.camera = Camera(camera.lens, np.array([0, 0, 1.0]), with_spin(camera.rotation, spin))
        rim = self.camera.slopes(camera.lens.rim).clip(-1.5, 1.5)
        self.corner, self.step = rim.min(axis=0), step
        size = (np.ptp(rim, axis=0) / step).astype(int)
        view = view_from_above(self.camera, grey, self.corner, np.eye(2) * step, size, 0).astype(
            "f4"
        )
        outline = ((rim - self.corner) / step).astype(np.int32)
        self.inside = cv2.fillPoly(np.zeros(view.shape, np.uint8), [outline], (1,))
        self.detail = (view - cv2.GaussianBlur(view, (0, 0), 4)) * self.inside

    def flat(self, pixels: np.ndarray) -> np.ndarray:
        rays = np.insert(self.corner + pixels * self.step, 2, -1, axis=1) @ self.camera.rotation
        return rays[:, :2] / rays[:, 2:]
