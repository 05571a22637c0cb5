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
from agricount.registration.matching import Link
from agricount.registration.placement import unmatched_scale_sigma

CHUNK_PHOTOS = 1000
GPS_SLACK_M = 10.0
RESCUE_NEIGHBOURS = 10
Links = dict[Pair, Link]
Matcher = Callable[[list[Pair]], Iterable[Link | None]]


@dataclass(frozen=True)
class ChunkFit:
    placed: dict[int, Pose]
    dropped: list[Pair]


Checkpoint = Callable[[int, Callable[[], ChunkFit]], ChunkFit]


@dataclass(frozen=True)
class Registration:
    """`shots` are in the order taken."""

    shots: Sequence[Shot]
    canopy: Canopy
    marks: Sequence[ControlPoint] = ()
    chunk_photos: int = CHUNK_PHOTOS

    def find_links(self, match: Matcher) -> Links:
        """Tries neighbours by GPS, and then neighbours in the layout that those links give."""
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
        for members, group in self._groups(links, {}):
            if cameras := first_guess(group)[0]:
                xy = np.array([camera.position[:2] for camera in cameras])
                laid_out.append(np.array(members)[_natural_neighbours(xy)])
        attempt(*laid_out)
        return links

    def place(self, links: Links, checkpoint: Checkpoint) -> list[Pose | None]:
        """None for a photo that matches nothing and has no height or focal length to go by."""
        links, placed = dict(links), dict[int, Pose]()
        for number, chunk in enumerate(self._chunks()):
            fit = checkpoint(number, lambda: self._fit_chunk(chunk, links, placed))  # noqa: B023
            placed |= fit.placed
            for pair in fit.dropped:
                del links[pair]
        held = _edges(pair for pair in links if pair[0] in placed and pair[1] in placed)
        labels = components(len(self.shots), held)
        sizes = np.bincount(labels)
        matched = np.array(sorted(placed), int)
        return [
            replace(found, group=int(label), group_size=int(sizes[label]))
            if (found := placed.get(number) or self._from_tags(number, matched, placed))
            else None
            for number, label in enumerate(labels)
        ]

    def _reach_m(self, tagged: np.ndarray) -> np.ndarray:
        """How far from each shot another can be, and still show the same ground."""
        steps = np.hypot(*np.diff(tagged, axis=0).T)
        by_step = 4 * np.median(steps) if len(steps) else 0
        return GPS_SLACK_M + np.array(
            [
                2 * max(shot.height_m, 5) * shot.camera.lens.reach if shot.height_m else by_step
                for shot in self.shots
            ]
        )

    def _chunks(self) -> list[set[int]]:
        """Compact sets of shots. Those with marks come first, since the rest follow them."""
        xy = np.array([shot.camera.position[:2] for shot in self.shots])

        def split(rows: np.ndarray) -> list[set[int]]:
            if len(rows) <= self.chunk_photos:
                return [set(rows.tolist())]
            rows = rows[np.argsort(xy[rows, np.ptp(xy[rows], axis=0).argmax()], kind="stable")]
            return split(rows[: len(rows) // 2]) + split(rows[len(rows) // 2 :])

        marked = {photo for mark in self.marks for photo in mark.pixels}
        return sorted(split(np.arange(len(xy))), key=marked.isdisjoint)

    def _fit_chunk(self, chunk: set[int], links: Links, placed: Mapping[int, Pose]) -> ChunkFit:
        """The chunk overlaps its finished neighbours by two rings of photos, which stay fixed."""
        members = set(chunk)
        for _ in range(2):
            members |= {
                n for pair in links if not members.isdisjoint(pair) for n in pair if n in placed
            }
        fit = ChunkFit({}, [])
        pending = [{pair: link for pair, link in links.items() if members.issuperset(pair)}]
        while pending:
            for numbers, group in self._groups(pending.pop(), placed):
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

    def _groups(
        self, links: Links, placed: Mapping[int, Pose]
    ) -> Iterator[tuple[list[int], Group]]:
        labels = components(len(self.shots), _edges(links))
        pairs_of = defaultdict(list)
        for pair in links:
            pairs_of[labels[pair[0]]].append(pair)
        members = rows_by_label(labels)
        for label, pairs in pairs_of.items():
            local = {number: n for n, number in enumerate(members[label].tolist())}
            marks = [
                replace(mark, pixels=pixels)
                for mark in self.marks
                if (pixels := {local[n]: at for n, at in mark.pixels.items() if n in local})
            ]
            group = Group(
                [self.shots[number] for number in local],
                {(local[a], local[b]): links[a, b] for a, b in pairs},
                {n: placed[number] for number, n in local.items() if number in placed},
                marks,
                self.canopy,
            )
            yield list(local), group

    def _from_tags(
        self, number: int, matched: np.ndarray, placed: Mapping[int, Pose]
    ) -> Pose | None:
        """The tags' errors are taken to be those of the matched photo nearest in time, if close."""
        shot = self.shots[number]
        camera, height_m = shot.camera, shot.height_m
        if len(matched):
            other = matched[abs(matched - number).argmin()]
            known, tagged = placed[other], self.shots[other].camera.position
            close = np.linalg.norm(tagged - camera.position) < GPS_SLACK_M + 4 * known.distance_m
            if close and shot.sigma_z_m < 1:
                camera = replace(camera, position=camera.position + known.camera.position - tagged)
                height_m = camera.position[2] - known.relief.ground_z
            if not shot.has_attitude:  # it may well show the horizon
                return None
        if not height_m or camera.lens.focal_sigma > 0.1:
            return None
        relief = Relief.assumed(camera.position[2] - height_m, self.canopy)
        distance_m = max(height_m - self.canopy.fruit_height_m, 0.1)
        return Pose(camera, relief, unmatched_scale_sigma(shot, distance_m))


def _edges(pairs: Iterable[Pair]) -> np.ndarray:
    return np.array(list(pairs), int).reshape(-1, 2)


def _natural_neighbours(xy: np.ndarray) -> np.ndarray:
    """Delaunay's edges: they cross between flight lines however dense each line is."""
    if len(xy) < 5:
        return np.column_stack(np.triu_indices(len(xy), 1))
    # A little noise keeps repeated fixes, and a single straight line, from being degenerate.
    noise = np.random.default_rng(0).normal(0, 1e-3, xy.shape)
    triangles = Delaunay(xy - xy.mean(axis=0) + noise).simplices
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
