"""Each fruit's position in 3D, from where its patch of image is found in neighbouring photos.

A fruit is sought first in the photo across the nearest seam. Both photos then meet at the same
point, wind or no wind, and so agree on who owns it.
"""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.boxes import Boxes
from agricount.geometry.ownership import Neighbourhood
from agricount.geometry.resampling import view_from_above
from agricount.geometry.shots import Pose

MIN_BASELINE = 0.05  # of the distance to the fruit: a hovering drone gives no parallax
MAX_PARTNERS = 8
TRIES = 3
BEYOND_DOUBT, TRUSTED, PLAUSIBLE = 0.94, 0.87, 0.6  # correlation
SECOND_OPINION = 0.5  # what a match gains from another that agrees, as a share of its merit
SAME_CLUSTER = 2  # box sides
ODD_DEPTH = 0.09  # of the distance to the fruit, away from the median of its NEIGHBOURS
NEIGHBOURS = 25
SHARED_CELL = 3  # box sides: far from any seam, fruit this close share one search


def choose_partners(around: Neighbourhood) -> list[int]:
    """The rivals, by their place in `around.rivals`, in which the photo's fruit will be sought."""
    own = around.own
    usable = [
        n
        for n, rival in enumerate(around.rivals)
        if rival.group == own.group and around.baseline(rival) > MIN_BASELINE * own.distance_m
    ]
    if not usable:
        return []
    xyz = own.camera.at_height(around.candidate_pixels[::13], own.relief.fruit_z)
    ranks = _rank([around.rivals[n] for n in usable], xyz)
    weights = np.repeat(8.0 ** -np.arange(TRIES), len(xyz))  # first choices count most
    votes = np.bincount(ranks.ravel() + 1, weights, len(usable) + 1)[1:]
    return [usable[n] for n in np.argsort(-votes, kind="stable")[:MAX_PARTNERS] if votes[n]]


def locate(
    boxes: Boxes,
    at_seam: np.ndarray,
    around: Neighbourhood,
    grey: np.ndarray,
    partners: Mapping[int, Callable[[], np.ndarray]],
) -> tuple[np.ndarray, np.ndarray]:
    """(n, 3) positions, and which were measured; the rest take their neighbours' height.

    `grey` is the reduced photo, and `partners` gives those of the chosen rivals.
    """
    own, pixels = around.own, boxes.centres
    slopes = own.camera.slopes(own.camera.lens.flat(pixels))
    xyz = own.camera.along(slopes, own.relief.fruit_z)
    if not partners or not len(boxes):
        return xyz, np.zeros(len(boxes), bool)

    side_px = float(np.median(boxes.sizes))
    cells = pixels // (SHARED_CELL * side_px) @ [1, 1e6]
    sought = at_seam.copy()
    sought[np.unique(cells, return_index=True)[1]] = True
    rivals, greys = [around.rivals[n] for n in partners], list(partners.values())
    found, scores = np.zeros((TRIES, len(boxes), 3)), np.zeros((TRIES, len(boxes)))
    best, trust = np.zeros(len(boxes), int), np.zeros(len(boxes))
    for attempt, rank in enumerate(_rank(rivals, xyz)):
        sought &= at_seam | (attempt < TRIES - 1)  # away from seams, a height moves no count
        unsure = sought & (trust < np.where(at_seam, BEYOND_DOUBT, TRUSTED)) & (rank >= 0)
        for partner in np.unique(rank[unsure]):
            rows = np.flatnonzero(unsure & (rank == partner))
            found[attempt, rows], scores[attempt, rows] = _search(
                slopes[rows], side_px, own, grey, rivals[partner], greys[partner]()
            )
        best, trust = _vote(found[..., 2], scores, own)

    measured = trust >= TRUSTED
    xyz[measured] = found[best[measured], measured]
    if measured.any():
        # A patch at a plant's edge can lock on to the ground behind it.
        usual = np.median(
            _nearest_heights(pixels[measured], pixels, xyz[:, 2], measured)[1], axis=1
        )
        odd = abs(xyz[measured, 2] - usual) > ODD_DEPTH * own.distance_m
        measured[measured] = ~odd | (scores.max(axis=0)[measured] > BEYOND_DOUBT)
    if measured.any():
        gaps, heights = _nearest_heights(pixels, pixels, xyz[:, 2], measured)
        # A handful of matches among many fruit may be false: the usual height fills in for more.
        lacking = min(NEIGHBOURS, len(boxes)) - heights.shape[1]
        heights = np.pad(heights, ((0, 0), (0, lacking)), constant_values=own.relief.fruit_z)
        # Fruit that the next photos frame but do not show is taken to lie under the rest.
        hidden = scores.any(axis=0)
        borrowed = np.where(
            hidden, *np.percentile(heights, [50 * (1 - measured[hidden].mean()), 50], axis=1)
        )
        borrowed = np.where(gaps[:, 0] < SAME_CLUSTER * side_px, heights[:, 0], borrowed)
        xyz[~measured] = own.camera.along(slopes[~measured], borrowed[~measured])
    return xyz, measured


def _vote(z: np.ndarray, scores: np.ndarray, own: Pose) -> tuple[np.ndarray, np.ndarray]:
    """From (TRIES, n) matches, each fruit's best and its score, raised where others agree.

    Of the matches that agree, the first is taken: it is the one across the nearest seam.
    """
    agree = abs(z[:, None] - z) < own.distance_m * (0.01 + own.sway_mrad / 500)
    agree &= scores > PLAUSIBLE
    merit = (scores - PLAUSIBLE).clip(0)
    support = (scores + SECOND_OPINION * ((agree * merit).sum(axis=1) - merit)) * (merit > 0)
    winner, fruit = support.argmax(axis=0), np.arange(z.shape[1])
    return agree[winner, :, fruit].argmax(axis=1), support[winner, fruit]


def _rank(rivals: list[Pose], xyz: np.ndarray) -> np.ndarray:
    """(TRIES, n): the nearest rivals that frame each point, or -1."""
    gaps = np.full((len(rivals) + TRIES, len(xyz)), np.inf)
    for n, rival in enumerate(rivals):
        gap = np.hypot(*(xyz - rival.camera.position)[:, :2].T)
        rows = np.flatnonzero(gap < np.sort(gaps[: n + TRIES], axis=0)[TRIES - 1])
        rows = rows[rival.camera.project(xyz[rows])[1]]
        gaps[n, rows] = gap[rows]
    order = np.argsort(gaps, axis=0, kind="stable")[:TRIES]
    return np.where(np.isfinite(np.take_along_axis(gaps, order, axis=0)), order, -1)


def _search(
    slopes: np.ndarray,
    side_px: float,
    own: Pose,
    grey: np.ndarray,
    rival: Pose,
    rival_grey: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Both photos are laid on one level plane, with x along the baseline. A fruit's ray is then
    nearly a row of the rival's view, and a band round that row allows for wind."""
    camera, eye, relief = own.camera, rival.camera.position, own.relief
    plane_z, shrink = relief.fruit_z, camera.lens.size[0] / grey.shape[1]
    step_m = camera.gsd_m(plane_z) * shrink
    east, north = (eye - camera.position)[:2]
    axes = np.array([[east, -north], [north, east]]) / np.hypot(east, north)
    half = int(np.clip(round(0.6 * side_px / shrink), 4, 8))
    band = 1.5 + max(own.sway_mrad, rival.sway_mrad) / 1000 * own.distance_m / step_m

    def seen_by_rival(z: float) -> np.ndarray:
        offsets = camera.along(slopes, z)[:, :2] - eye[:2]
        return (
            eye[:2] + offsets * (eye[2] - plane_z) / max(eye[2] - z, 0.3 * own.distance_m)
        ) @ axes

    at = camera.along(slopes, plane_z)[:, :2] @ axes / step_m
    ends = np.array([seen_by_rival(relief.low_z), seen_by_rival(relief.high_z)]) / step_m
    low, high = ends.min(axis=0) - band - half, ends.max(axis=0) + band + half + 1

    def view(photo: Pose, image: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        size = np.ceil(stop - start).astype(int) + 2
        return view_from_above(
            photo.camera, image, axes @ start * step_m, axes * step_m, size, plane_z
        )

    own_corner, corner = np.floor(at.min(axis=0)) - half - 1, np.floor(low.min(axis=0))
    own_view = view(own, grey, own_corner, at.max(axis=0) + half)
    rival_view = view(rival, rival_grey, corner, high.max(axis=0))
    patches = (at - own_corner).astype(int) - half
    areas = np.hstack([low - corner, high - corner + 1]).astype(int)
    peaks, side = [], 2 * half + 1
    for (x, y), (x0, y0, x1, y1) in zip(patches.tolist(), areas.tolist(), strict=True):
        patch, area = own_view[y : y + side, x : x + side], rival_view[y0:y1, x0:x1]
        _, score, _, (dx, dy) = cv2.minMaxLoc(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED))
        peaks.append((x0 + dx - x, y0 + dy - y, score if np.ptp(patch) > 4 else 0))
    shifts, scores = np.hsplit(np.array(peaks), [2])

    on_plane = (at + shifts + corner - own_corner) * step_m @ axes.T
    rival_slopes = (on_plane - eye[:2]) / (eye[2] - plane_z)
    apart = on_plane - camera.along(slopes, plane_z)[:, :2]
    parallax = rival_slopes - slopes
    z = plane_z + (apart * parallax).sum(axis=1) / (parallax**2).sum(axis=1).clip(1e-9)
    mine, theirs = camera.along(slopes, z), rival.camera.along(rival_slopes, z)
    rays_meet = np.hypot(*(mine - theirs)[:, :2].T) < 1.5 * (band + 1) * step_m
    return (mine + theirs) / 2, scores[:, 0] * (rays_meet & rival.camera.project(theirs)[1])


def _nearest_heights(
    places: np.ndarray, pixels: np.ndarray, z: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far from each place the nearest `known` fruit are, and their heights."""
    gaps, nearest = KDTree(pixels[known]).query(places, range(1, min(NEIGHBOURS, known.sum()) + 1))
    return gaps, z[known][nearest]
