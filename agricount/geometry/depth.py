"""Each fruit's position in 3D, from where its patch of image is found in neighbouring photos.

A fruit is sought first in the photo across the nearest seam. Both photos then meet at the same
point, wind or no wind, and so agree on who owns it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.boxes import Boxes
from agricount.geometry.ownership import Neighbourhood
from agricount.geometry.patch_search import View, search
from agricount.geometry.shots import Pose

MIN_BASELINE = 0.05  # of the distance to the fruit: a hovering drone gives no parallax
MAX_PARTNERS = 8
PARTNER_SAMPLING = 13  # one candidate pixel in this many votes on the partners
LATER_CHOICE_WEIGHT = 1 / 8  # of a second choice against a first, and a third against a second
TRIES = 3
BEYOND_DOUBT, TRUSTED, PLAUSIBLE = 0.94, 0.87, 0.6  # correlation
SECOND_OPINION = 0.5  # what a match gains from another that agrees, as a share of its merit
AGREEING = 0.01  # of the distance to the fruit: in still air, two such heights are the same
SWAY_IN_HEIGHT = 2  # a plant that sways by a length seems to rise or sink by this many
SAME_CLUSTER = 2  # box sides
ODD_DEPTH = 0.09  # of the distance to the fruit, away from the median of its NEIGHBOURS
NEIGHBOURS = 25  # also the fewest heights that are believed over the tie points'
SHARED_CELL = 3  # box sides: far from any seam, fruit this close share one search
OFF_THE_GROUND = 0.4  # of the way from the ground to the typical fruit


@dataclass(frozen=True)
class Located:
    """(n, 3) positions, which of them were measured, and the typical height of the fruit."""

    xyz: np.ndarray
    measured: np.ndarray
    fruit_z: float


@dataclass(frozen=True)
class _Matches:
    """Each fruit's best match: its (n, 3) position, and how far it is trusted.

    `correlation` is the best of any single try, and 0 for a fruit that no partner was asked for.
    """

    xyz: np.ndarray
    trust: np.ndarray
    correlation: np.ndarray


def choose_partners(around: Neighbourhood) -> list[int]:
    """The rivals, by their place in `around.rivals`, in which the photo's fruit will be sought."""
    own = around.own
    usable = [
        n
        for n, rival in enumerate(around.rivals)
        if rival.group == own.group
        and around.baseline(rival) > MIN_BASELINE * _wide_angle_distance_m(own)
    ]
    if not usable:
        return []
    xyz = own.camera.at_height(around.candidate_pixels[::PARTNER_SAMPLING], own.relief.fruit_z)
    ranks = _rank([around.rivals[n] for n in usable], xyz)
    weights = np.broadcast_to(LATER_CHOICE_WEIGHT ** np.arange(TRIES)[:, None], ranks.shape)
    votes = np.bincount(ranks[ranks >= 0], weights[ranks >= 0], len(usable))
    return [usable[n] for n in np.argsort(-votes, kind="stable")[:MAX_PARTNERS] if votes[n]]


def locate(
    boxes: Boxes,
    at_seam: np.ndarray,
    around: Neighbourhood,
    grey: np.ndarray,
    partners: Mapping[int, Callable[[], np.ndarray]],
) -> Located:
    """Where each fruit is. Fruit whose depth cannot be measured takes its neighbours' height.

    `at_seam` marks the fruit whose owner depends on its depth. `grey` is the reduced photo, and
    `partners` gives those of the chosen rivals.
    """
    own = around.own
    slopes = own.camera.slopes(own.camera.lens.normalised(boxes.centres))
    if not partners or not len(boxes):
        xyz = own.camera.along(slopes, own.relief.fruit_z)
        return Located(xyz, np.zeros(len(boxes), bool), own.relief.fruit_z)

    matches = _match(boxes, slopes, at_seam, around, View(own, grey), partners)
    measured = _believable(matches, boxes.centres, own)
    typical = _typical(matches, measured, own)
    xyz = own.camera.along(slopes, _borrowed_heights(matches, measured, typical, boxes, own))
    xyz[measured] = matches.xyz[measured]
    enough = typical.sum() >= NEIGHBOURS
    return Located(
        xyz, measured, float(np.median(xyz[typical, 2])) if enough else own.relief.fruit_z
    )


def _match(
    boxes: Boxes,
    slopes: np.ndarray,
    at_seam: np.ndarray,
    around: Neighbourhood,
    view: View,
    partners: Mapping[int, Callable[[], np.ndarray]],
) -> _Matches:
    """Seeks each fruit in one partner after another, nearest first, until it is sure."""
    own, side_px = around.own, float(np.median(boxes.sizes))
    rivals, greys = [around.rivals[n] for n in partners], list(partners.values())
    sought = at_seam | _one_in_each_cell(boxes.centres, SHARED_CELL * side_px)
    sure_at = np.where(at_seam, BEYOND_DOUBT, TRUSTED)
    found, scores = np.zeros((TRIES, len(boxes), 3)), np.zeros((TRIES, len(boxes)))
    best, trust = np.zeros(len(boxes), int), np.zeros(len(boxes))
    for attempt, rank in enumerate(_rank(rivals, own.camera.along(slopes, own.relief.fruit_z))):
        if attempt == TRIES - 1:
            sought = at_seam  # away from seams, a height moves no count
        unsure = sought & (trust < sure_at) & (rank >= 0)
        for partner in np.unique(rank[unsure]):
            rows = np.flatnonzero(unsure & (rank == partner))
            found[attempt, rows], scores[attempt, rows] = search(
                slopes[rows], side_px, view, View(rivals[partner], greys[partner]())
            )
        best, trust = _vote(found[..., 2], scores, own)
    return _Matches(found[best, np.arange(len(boxes))], trust, scores.max(axis=0))


def _wide_angle_distance_m(pose: Pose) -> float:
    """The distance to the fruit, or for a long lens that from which a wide one shows as much."""
    return pose.distance_m * pose.camera.lens.view_share


def _one_in_each_cell(pixels: np.ndarray, cell_px: float) -> np.ndarray:
    chosen = np.zeros(len(pixels), bool)
    chosen[np.unique(pixels // cell_px @ [1, 1j], return_index=True)[1]] = True
    return chosen


def _vote(z: np.ndarray, scores: np.ndarray, own: Pose) -> tuple[np.ndarray, np.ndarray]:
    """From (TRIES, n) matches, each fruit's best and its score, raised where others agree.

    Of the matches that agree, the first is taken: it is the one across the nearest seam.
    """
    tolerance_m = own.distance_m * (AGREEING + SWAY_IN_HEIGHT * own.sway_mrad / 1000)
    agree = (abs(z[:, None] - z) < tolerance_m) & (scores > PLAUSIBLE)
    merit = (scores - PLAUSIBLE).clip(0)
    merit_of_others = (agree * merit).sum(axis=1) - merit
    support = np.where(merit > 0, scores + SECOND_OPINION * merit_of_others, 0)
    winner, fruit = support.argmax(axis=0), np.arange(z.shape[1])
    return agree[winner, :, fruit].argmax(axis=1), support[winner, fruit]


def _believable(matches: _Matches, pixels: np.ndarray, own: Pose) -> np.ndarray:
    """Which matches to use. A patch at a plant's edge can lock on to the ground behind it, so a
    height unlike those around it must be beyond doubt."""
    trusted, z = matches.trust >= TRUSTED, matches.xyz[:, 2]
    if not trusted.any():
        return trusted
    usual = np.median(_nearest_heights(pixels[trusted], pixels[trusted], z[trusted]), axis=1)
    odd = np.zeros(len(z), bool)
    odd[trusted] = abs(z[trusted] - usual) > ODD_DEPTH * _wide_angle_distance_m(own)
    return trusted & (~odd | (matches.correlation > BEYOND_DOUBT))


def _typical(matches: _Matches, measured: np.ndarray, own: Pose) -> np.ndarray:
    """The measured fruit whose heights stand for the rest.

    Pebbles that were taken for fruit match far more readily than fruit among leaves. So what lies
    on the ground is left out, unless it is most of what was sought, as with a crop that lies there.
    """
    relief = own.relief
    least_z = relief.ground_z + OFF_THE_GROUND * (relief.fruit_z - relief.ground_z)
    on_ground = measured & (matches.xyz[:, 2] < least_z)
    if on_ground.sum() > (matches.correlation > 0).sum() / 2:
        return measured
    return measured & ~on_ground


def _borrowed_heights(
    matches: _Matches, measured: np.ndarray, typical: np.ndarray, boxes: Boxes, own: Pose
) -> np.ndarray:
    """A height for each fruit, from measured fruit in its own cluster or else from those around."""
    pixels, z = boxes.centres, matches.xyz[:, 2]
    if not measured.any():
        return np.full(len(boxes), own.relief.fruit_z)
    heights = _nearest_heights(pixels, pixels[typical], z[typical])
    # A handful of matches among many fruit may be false: the usual height fills in for more.
    lacking = min(NEIGHBOURS, len(boxes)) - heights.shape[1]
    heights = np.pad(heights, ((0, 0), (0, lacking)), constant_values=own.relief.fruit_z)
    # Fruit that the next photos frame but do not show is taken to lie under the rest.
    sought = matches.correlation > 0
    hidden_share = 1 - measured[sought].mean()
    under, among = np.percentile(heights, [50 * hidden_share, 50], axis=1)
    gaps_px, nearest = KDTree(pixels[measured]).query(pixels)
    in_cluster = gaps_px < SAME_CLUSTER * np.median(boxes.sizes)
    return np.select([in_cluster, sought], [z[measured][nearest], under], among)


def _nearest_heights(pixels: np.ndarray, known_pixels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """(n, up to NEIGHBOURS): the heights `z` of the known fruit nearest to each pixel."""
    if not len(z):
        return np.empty((len(pixels), 0))
    return z[KDTree(known_pixels).query(pixels, range(1, min(NEIGHBOURS, len(z)) + 1))[1]]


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
