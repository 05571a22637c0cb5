"""Chooses the pairs of photos to match, so that the work grows with the photos and no faster."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np
from scipy.spatial import Delaunay, KDTree

from agricount.geometry.graph import components
from agricount.geometry.shots import Shot
from agricount.registration.group_fit import first_guess
from agricount.registration.layout import Pair
from agricount.registration.link_graph import Links, edges_of, linked_sets, neighbours_of
from agricount.registration.matching import Link

GPS_SLACK_M = 10.0
LEAST_HEIGHT_M = 5.0  # is assumed, as the take-off point may be high
REACH_IN_STEPS = 4  # for a shot with no height
RESCUE_NEIGHBOURS = 10
FEWEST_FOR_DELAUNAY = 5
MIN_OVERLAP = 0.15  # for correlation
TAKE_OFF_ALLOWANCE_M = 6  # the ground may lie this far below the take-off point
LEAST_SHIFT = 0.05  # of the height: a shorter link says little of it

Matcher = Callable[[list[Pair]], Iterable[Link | None]]
Runner = Callable[[Iterable[Callable[[], np.ndarray]]], Iterable[np.ndarray]]


def find_links(
    shots: Sequence[Shot],
    match: Matcher,
    correlate: Matcher | None = None,
    run: Runner | None = None,
) -> Links:
    """The links between the shots, which are in the order taken.

    It tries neighbours in time and by GPS, then near photos of groups that are still apart, and
    then neighbours in the layout that those links give. `correlate` is the slower way, for where
    `match` leaves a gap. `run` may give the layouts to other machines.
    """
    search = _Search(shots, match, correlate)
    count, numbers = len(shots), np.arange(len(shots))
    search.attempt(np.column_stack([numbers[:-1], numbers[1:]]), _natural_neighbours(search.xy))

    labels = components(count, edges_of(search.links))
    nearest = KDTree(search.xy).query(search.xy, range(1, min(RESCUE_NEIGHBOURS, count) + 1))[1]
    pairs = np.column_stack([np.repeat(numbers, nearest.shape[1]), nearest.ravel()])
    search.attempt(pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]])

    tasks = (
        partial(_layout_neighbours, members, [shots[n] for n in members], _motions(links))
        for members, links in linked_sets(search.links)
    )
    search.attempt(*(run(tasks) if run else (task() for task in tasks)))
    return search.links


class _Search:
    """The links found so far. No pair is tried twice, or if its photos are too far apart."""

    def __init__(self, shots: Sequence[Shot], match: Matcher, correlate: Matcher | None) -> None:
        self.links: Links = {}
        self.xy = np.array([shot.camera.position[:2] for shot in shots])
        self._shots, self._match, self._correlate = shots, match, correlate
        self._reach_m, self._tried = _reach_m(shots, self.xy), set[Pair]()

    def attempt(self, *candidates: np.ndarray) -> None:
        """Tries the pairs in these (n, 2) arrays."""
        pairs = np.vstack([np.empty((0, 2), int), *candidates])
        pairs = np.unique(np.sort(pairs, axis=1), axis=0)
        gaps_m = np.hypot(*(self.xy[pairs[:, 0]] - self.xy[pairs[:, 1]]).T)
        near = pairs[(gaps_m <= self._reach_m[pairs].max(axis=1)) & (pairs[:, 0] != pairs[:, 1])]
        fresh = [(a, b) for a, b in near.tolist() if (a, b) not in self._tried]
        self._tried.update(fresh)
        self._link(fresh, self._match)
        if self._correlate:
            self._link(self._gaps_among(fresh), self._correlate)

    def _link(self, pairs: list[Pair], match: Matcher) -> None:
        self.links.update((p, link) for p, link in zip(pairs, match(pairs), strict=True) if link)

    def _gaps_among(self, pairs: list[Pair]) -> list[Pair]:
        """The pairs that may overlap, but are joined neither directly nor through a third photo."""
        linked, heights_m = neighbours_of(self.links), self._heights_m()
        return [
            (a, b)
            for a, b in pairs
            if (a, b) not in self.links
            and linked[a].isdisjoint(linked[b])
            and _may_overlap([(self._shots[n], heights_m[n]) for n in (a, b)])
        ]

    def _heights_m(self) -> list[float | None]:
        """The most that each shot may be above the ground, or None if its tags do not say.

        A link shows how far the ground moved between two fixes, and so how far below it is. Only a
        shot without one needs an allowance, which would make neighbouring stations seem to overlap.
        """
        measured = defaultdict(list)
        for (a, b), link in self.links.items():
            if (shift := abs(link.motion[1])) > LEAST_SHIFT:
                for number in a, b:
                    measured[number].append(math.dist(self.xy[a], self.xy[b]) / shift)
        heights_m: list[float | None] = []
        for number, shot in enumerate(self._shots):
            if tagged_m := shot.height_m:
                most_m = tagged_m + TAKE_OFF_ALLOWANCE_M
                heights_m.append(min(max(tagged_m, median(measured[number] or [most_m])), most_m))
            else:
                heights_m.append(None)
        return heights_m


def _may_overlap(shots_and_heights: list[tuple[Shot, float | None]]) -> bool:
    footprints = [
        shot.camera.footprint(shot.camera.position[2] - height_m)
        for shot, height_m in shots_and_heights
        if height_m
    ]
    if len(footprints) < 2:
        return True
    first, second = footprints
    return bool(first.intersection(second).area > MIN_OVERLAP * first.area)


def _reach_m(shots: Sequence[Shot], xy: np.ndarray) -> np.ndarray:
    """How far from each shot another can be, and still show the same ground."""
    steps_m = np.hypot(*np.diff(xy, axis=0).T)
    reach_m = np.full(len(shots), REACH_IN_STEPS * np.median(steps_m) if len(steps_m) else 0.0)
    for number, shot in enumerate(shots):
        if shot.height_m:
            reach_m[number] = 2 * max(shot.height_m, LEAST_HEIGHT_M) * shot.camera.lens.reach
    return reach_m + GPS_SLACK_M


def _motions(links: Links) -> Links:
    """The links without their tie points, which a layout does not need."""
    return {
        pair: replace(link, ids=link.ids[:0], normalised=link.normalised[:0])
        for pair, link in links.items()
    }


def _layout_neighbours(numbers: list[int], shots: list[Shot], links: Links) -> np.ndarray:
    """The (n, 2) pairs of `numbers` that lie side by side in the layout of one linked set."""
    cameras = first_guess(shots, links)[0]
    xy = np.reshape([camera.position[:2] for camera in cameras], (-1, 2))
    return np.array(numbers)[_natural_neighbours(xy)]


def _natural_neighbours(xy: np.ndarray) -> np.ndarray:
    """Delaunay's (n, 2) edges, which cross between flight lines however dense each line is."""
    if len(xy) < FEWEST_FOR_DELAUNAY:
        return np.column_stack(np.triu_indices(len(xy), 1))
    # A little noise keeps repeated fixes, and a single straight line, from being degenerate.
    noise = np.random.default_rng(0).normal(0, 1e-3, xy.shape)
    triangles = Delaunay(xy - xy.mean(axis=0) + noise).simplices
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
