"""A flight's links as a graph, whose nodes are the photos' numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from agricount.geometry.graph import components, rows_by_label
from agricount.registration.layout import Pair
from agricount.registration.matching import Link

Links = dict[Pair, Link]


def edges_of(pairs: Iterable[Pair]) -> np.ndarray:
    """The pairs as an (n, 2) array."""
    return np.array(list(pairs), int).reshape(-1, 2)


def neighbours_of(pairs: Iterable[Pair]) -> defaultdict[int, set[int]]:
    """For each node, those that it is paired with."""
    neighbours = defaultdict(set)
    for first, second in pairs:
        neighbours[first].add(second)
        neighbours[second].add(first)
    return neighbours


def linked_sets(links: Links) -> Iterator[tuple[list[int], Links]]:
    """Each connected set of photos: their numbers, and their links by place in that list."""
    pairs = list(links)
    numbers, edges = np.unique(edges_of(pairs), return_inverse=True)
    edges = edges.reshape(-1, 2)
    for rows in rows_by_label(components(len(numbers), edges)[edges[:, 0]]):
        members, local = np.unique(edges[rows], return_inverse=True)
        local_pairs = zip(local.reshape(-1, 2).tolist(), rows, strict=True)
        yield numbers[members].tolist(), {(a, b): links[pairs[row]] for (a, b), row in local_pairs}
