"""Registers a flight: chooses the pairs to match, and fits the linked photos chunk by chunk."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import Delaunay, KDTree

from agricount.geometry.graph import components, rows_by_label
from agricount.geometry.shots import Canopy, ControlPoint, Pose, Relief, Shot
from agricount.registration.group_fit import Group, first_guess, fit_group
from agricount.registration.layout import Pair
from agricount.registration.map_error import position_sigmas_m
from agricount.registration.matching import Link
from agricount.registration.placement import unmatched_scale_sigma
from agricount.registration.take_off import settle_heights

CHUNK_PHOTOS = 1000
GPS_SLACK_M = 10.0
LEAST_HEIGHT_M = 5.0  # assumed in choosing pairs, as the take-off point may be high
REACH_IN_STEPS = 4  # for a shot with no height
RESCUE_NEIGHBOURS = 10
OVERLAP_RINGS = 2
SAME_GROUND_IN_HEIGHTS = 4  # this near a matched photo, a lone one is over the same ground
MAX_FOCAL_SIGMA = 0.1
Links = dict[Pair, Link]
Matcher = Callable[[list[Pair]], Iterable[Link | None]]


@dataclass(frozen=True)
class ChunkFit:
    """The poses of a chunk's photos, and the links that proved false."""

    placed: dict[int, Pose]
    dropped: list[Pair]


Checkpoint = Callable[[int, Callable[[], ChunkFit]], ChunkFit]


@dataclass(frozen=True)
class Registration:
    """A flight to be registered. `shots` are in the order taken."""

    shots: Sequence[Shot]
    canopy: Canopy
    control_points: Sequence[ControlPoint] = ()
    chunk_photos: int = CHUNK_PHOTOS

    def find_links(self, match: Matcher) -> Links:
        """Matches neighbours in time and by GPS, then near photos of groups that are still
        apart, and then neighbours in the layout that those links give."""
        tagged = np.array([shot.camera.position[:2] for shot in self.shots])
        reach_m, numbers = self._reach_m(tagged), np.arange(len(tagged))
        links: Links = {}
        tried: set[Pair] = set()

        def attempt(*candidates: np.ndarray) -> None:
            pairs = np.unique(np.sort(np.vstack(candidates), axis=1), axis=0)
            gaps = np.hypot(*(tagged[pairs[:, 0]] - tagged[pairs[:, 1]]).T)
            near = pairs[(gaps <= reach_m[pairs].max(axis=1)) & (pairs[:, 0] != pairs[:, 1])]
            fresh = [(a, b) for a, b in near.tolist() if (a, b) not in tried]
            tried.update(fresh)
            links.update((p, link) for p, link in zip(fresh, match(fresh), strict=True) if link)

        attempt(np.column_stack([numbers[:-1], numbers[1:]]), _natural_neighbours(tagged))

        labels = components(len(tagged), _edges(links))
        nearest = KDTree(tagged).query(tagged, range(1, min(RESCUE_NEIGHBOURS, len(tagged)) + 1))[1]
        pairs = np.column_stack([np.repeat(numbers, nearest.shape[1]), nearest.ravel()])
        attempt(pairs[labels[pairs[:, 0]] != labels[pairs[:, 1]]])

        laid_out = [np.empty((0, 2), int)]
        for members, group in self.groups(links, {}):
            if cameras := first_guess(group)[0]:
                xy = np.array([camera.position[:2] for camera in cameras])
                laid_out.append(np.array(members)[_natural_neighbours(xy)])
        attempt(*laid_out)
        return links

    def place(self, links: Links, checkpoint: Checkpoint) -> list[Pose | None]:
        """Each shot's pose. None where it matches nothing, and its tags cannot place it."""
        links, placed = dict(links), dict[int, Pose]()
        for number, chunk in enumerate(self._chunks()):
            fit = checkpoint(number, lambda: self._fit_chunk(chunk, links, placed))  # noqa: B023
            placed |= fit.placed
            for pair in fit.dropped:
                del links[pair]
        held = _edges(pair for pair in links if pair[0] in placed and pair[1] in placed)
        labels = components(len(self.shots), held)
        sizes = np.bincount(labels).tolist()
        placed = {
            number: replace(pose, group=int(labels[number]), group_size=sizes[labels[number]])
            for number, pose in placed.items()
        }
        control_xy = self._control_xy_by_group(placed)
        shots, placed = settle_heights(self.shots, placed, set(control_xy), self.canopy)

        matched = np.array(sorted(placed), int)
        for number in set(range(len(shots))) - placed.keys():
            if pose := _from_tags(number, shots, matched, placed, self.canopy):
                placed[number] = replace(pose, group=int(labels[number]))
        placed = _with_position_errors(shots, placed, control_xy)
        return [placed.get(number) for number in range(len(shots))]

    def _control_xy_by_group(
        self, placed: Mapping[int, Pose]
    ) -> dict[int, list[tuple[float, float]]]:
        """The control points of each group that shows any."""
        by_group = defaultdict(list)
        for point in self.control_points:
            for group in {placed[number].group for number in point.pixels if number in placed}:
                by_group[group].append(point.xy)
        return dict(by_group)

    def _reach_m(self, tagged: np.ndarray) -> np.ndarray:
        """How far from each shot another can be, and still show the same ground."""
        steps = np.hypot(*np.diff(tagged, axis=0).T)
        reach_m = np.full(len(tagged), REACH_IN_STEPS * np.median(steps) if len(steps) else 0.0)
        for number, shot in enumerate(self.shots):
            if shot.height_m:
                reach_m[number] = 2 * max(shot.height_m, LEAST_HEIGHT_M) * shot.camera.lens.reach
        return reach_m + GPS_SLACK_M

    def _chunks(self) -> list[set[int]]:
        """Compact sets of shots. Those with control points come first, as the rest follow them."""
        xy = np.array([shot.camera.position[:2] for shot in self.shots])

        def split(rows: np.ndarray) -> list[set[int]]:
            if len(rows) <= self.chunk_photos:
                return [set(rows.tolist())]
            rows = rows[np.argsort(xy[rows, np.ptp(xy[rows], axis=0).argmax()], kind="stable")]
            return split(rows[: len(rows) // 2]) + split(rows[len(rows) // 2 :])

        controlled = {photo for point in self.control_points for photo in point.pixels}
        return sorted(split(np.arange(len(xy))), key=controlled.isdisjoint)

    def _fit_chunk(self, chunk: set[int], links: Links, placed: Mapping[int, Pose]) -> ChunkFit:
        """Fits a chunk, with some rings of its finished neighbours' photos, which stay fixed."""
        members = set(chunk)
        for _ in range(OVERLAP_RINGS):
            members |= {
                n for pair in links if not members.isdisjoint(pair) for n in pair if n in placed
            }
        fit = ChunkFit({}, [])
        pending = [{pair: link for pair, link in links.items() if members.issuperset(pair)}]
        while pending:
            for numbers, group in self.groups(pending.pop(), placed):
                if chunk.isdisjoint(numbers):
                    continue
                solved, false = fit_group(group)
                pairs = {(a, b): (numbers[a], numbers[b]) for a, b in group.links}
                fit.dropped.extend(pairs.pop(pair) for pair in false)
                if false:
                    pending.append({pair: links[pair] for pair in pairs.values()})
                fit.placed.update(
                    (n, s) for n, s in zip(numbers, solved, strict=False) if n in chunk
                )
        return fit

    def groups(self, links: Links, placed: Mapping[int, Pose]) -> Iterator[tuple[list[int], Group]]:
        """Each set of linked shots: their numbers in the flight, and their Group."""
        labels = components(len(self.shots), _edges(links))
        pairs_of = defaultdict(list)
        for pair in links:
            pairs_of[labels[pair[0]]].append(pair)
        members = rows_by_label(labels)
        for label, pairs in pairs_of.items():
            local = {number: n for n, number in enumerate(members[label].tolist())}
            control_points = [
                replace(point, pixels=pixels)
                for point in self.control_points
                if (pixels := {local[n]: at for n, at in point.pixels.items() if n in local})
            ]
            group = Group(
                [self.shots[number] for number in local],
                {(local[a], local[b]): links[a, b] for a, b in pairs},
                {n: placed[number] for number, n in local.items() if number in placed},
                control_points,
                self.canopy,
            )
            yield list(local), group


def _from_tags(
    number: int,
    shots: Sequence[Shot],
    matched: np.ndarray,
    placed: Mapping[int, Pose],
    canopy: Canopy,
) -> Pose | None:
    """The pose of a shot that matches nothing, or None if its tags do not give one.

    Its tags' errors are taken to be those of the matched photo nearest in time, if that is close.
    """
    shot = shots[number]
    camera, height_m = shot.camera, shot.height_m
    if len(matched):
        if not shot.has_attitude:  # it may well show the horizon
            return None
        other = matched[abs(matched - number).argmin()]
        known, tagged = placed[other], shots[other].camera.position
        near_m = GPS_SLACK_M + SAME_GROUND_IN_HEIGHTS * known.distance_m
        if np.linalg.norm(tagged - camera.position) < near_m and shot.has_steady_z:
            camera = replace(camera, position=camera.position + known.camera.position - tagged)
            height_m = camera.position[2] - known.relief.ground_z
            known_sigma_m = np.hypot(known.scale_sigma * known.height_m, shot.sigma_z_m)
            shot = replace(shot, height_sigma_m=min(shot.height_sigma_m, known_sigma_m))
    if not height_m or camera.lens.focal_sigma > MAX_FOCAL_SIGMA:
        return None
    distance_m = max(height_m - canopy.fruit_height_m, 0.1)
    relief = Relief.assumed(camera.position[2] - height_m, canopy)
    return Pose(camera, relief, unmatched_scale_sigma(shot, distance_m))


def _with_position_errors(
    shots: Sequence[Shot],
    placed: Mapping[int, Pose],
    control_xy: Mapping[int, list[tuple[float, float]]],
) -> dict[int, Pose]:
    numbers, result = np.array(list(placed), int), {}
    for rows in rows_by_label(np.array([pose.group for pose in placed.values()])):
        members = numbers[rows].tolist()
        poses = [placed[number] for number in members]
        controls = np.array(control_xy.get(poses[0].group, []))
        sigmas_m = position_sigmas_m([shots[number] for number in members], poses, controls)
        for number, sigma_m in zip(members, sigmas_m.tolist(), strict=True):
            result[number] = replace(placed[number], position_sigma_m=sigma_m)
    return result


def _edges(pairs: Iterable[Pair]) -> np.ndarray:
    return np.array(list(pairs), int).reshape(-1, 2)


def _natural_neighbours(xy: np.ndarray) -> np.ndarray:
    """Delaunay's (n, 2) edges, which cross between flight lines however dense each line is."""
    if len(xy) < 5:
        return np.column_stack(np.triu_indices(len(xy), 1))
    # A little noise keeps repeated fixes, and a single straight line, from being degenerate.
    noise = np.random.default_rng(0).normal(0, 1e-3, xy.shape)
    triangles = Delaunay(xy - xy.mean(axis=0) + noise).simplices
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
