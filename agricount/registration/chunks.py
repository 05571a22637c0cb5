"""Cuts a flight into chunks that are adjusted one by one, or side by side on other machines."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agricount.geometry.graph import components, rows_by_label
from agricount.geometry.shots import Canopy, ControlPoint, Pose, Shot
from agricount.registration.group_fit import Group, fit_group
from agricount.registration.layout import Pair
from agricount.registration.link_graph import Links, linked_sets, neighbours_of


@dataclass(frozen=True)
class ChunkFit:
    """The poses of a chunk's photos, and the links that proved false."""

    placed: dict[int, Pose]
    dropped: list[Pair]


@dataclass(frozen=True)
class Chunk:
    """All that one adjustment needs. Photos go by their numbers in the flight.

    `shots` has the chunk's own photos and the `fixed` ones around it, which earlier chunks placed.
    """

    number: int
    shots: Mapping[int, Shot]
    links: Links
    fixed: Mapping[int, Pose]
    control_points: Sequence[ControlPoint]
    canopy: Canopy

    def fit(self) -> ChunkFit:
        """Fits each linked set. One with false links is tried again without them."""
        result, pending = ChunkFit({}, []), [self.links]
        while pending:
            for numbers, links in linked_sets(pending.pop()):
                if self.fixed.keys() >= set(numbers):
                    continue
                poses, false = fit_group(self._group(numbers, links))
                in_flight = {(a, b): (numbers[a], numbers[b]) for a, b in links}
                if false:
                    result.dropped.extend(in_flight.pop(pair) for pair in false)
                    pending.append({pair: self.links[pair] for pair in in_flight.values()})
                else:
                    solved = zip(numbers, poses, strict=True)
                    result.placed.update((n, pose) for n, pose in solved if n not in self.fixed)
        return result

    def _group(self, numbers: list[int], links: Links) -> Group:
        local = {number: place for place, number in enumerate(numbers)}
        control_points = [
            replace(point, pixels=pixels)
            for point in self.control_points
            if (pixels := {local[n]: at for n, at in point.pixels.items() if n in local})
        ]
        fixed = {place: self.fixed[n] for n, place in local.items() if n in self.fixed}
        return Group([self.shots[n] for n in numbers], links, fixed, control_points, self.canopy)


def cut_into_chunks(xy: np.ndarray, edges: np.ndarray, most: int) -> np.ndarray:
    """A chunk's number for each photo. A chunk is compact, connected, and has at most `most`."""
    cells = np.empty(len(xy), int)
    for linked in rows_by_label(components(len(xy), edges)):
        for rows in _halves(linked, xy, most):
            cells[rows] = rows[0]
    return components(len(xy), edges[cells[edges[:, 0]] == cells[edges[:, 1]]])


def _halves(rows: np.ndarray, xy: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Splits the rows across their longer side, until no part has more than `most`."""
    if len(rows) <= most:
        yield rows
        return
    longer_axis = np.ptp(xy[rows], axis=0).argmax()
    for half in np.array_split(rows[np.argsort(xy[rows, longer_axis], kind="stable")], 2):
        yield from _halves(half, xy, most)


def waves(
    chunk_of: np.ndarray, edges: np.ndarray, controlled: Collection[int]
) -> Iterator[list[int]]:
    """The chunks that have links, in sets that share no link and so can be fitted together.

    Those that are `controlled` by surveyed points come first. Where there are none, the largest
    of each linked set does. Every other chunk follows a finished neighbour, so that no seam opens.
    """
    between = np.unique(chunk_of[edges], axis=0)
    touching = neighbours_of((a, b) for a, b in between.tolist())
    sizes = np.bincount(chunk_of)
    first = set(controlled) & touching.keys()
    ready = set(first)
    for linked in rows_by_label(components(len(sizes), between)):
        if (
            first.isdisjoint(linked.tolist())
            and (largest := linked[sizes[linked].argmax()]) in touching
        ):
            ready.add(int(largest))
    done: set[int] = set()
    while ready:
        wave: set[int] = set()
        for chunk in sorted(ready & first or ready):
            if wave.isdisjoint(touching[chunk]):
                wave.add(chunk)
        yield sorted(wave)
        done |= wave
        ready = ready.union(*(touching[chunk] for chunk in wave)) - done
