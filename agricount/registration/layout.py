"""A first, flat layout of linked photos, from which the bundle adjustment can converge."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from agricount.geometry.graph import adjacency
from agricount.registration.matching import Link

Pair = tuple[int, int]
MAX_TURN_MISS = 0.25  # radians, or the same in log scale
MAX_SHIFT_MISS = 0.35  # of the distance to the ground


def lay_out(count: int, links: Mapping[Pair, Link]) -> tuple[np.ndarray, np.ndarray, list[Pair]]:
    """Per photo of a connected group, a complex `centre` and `gain` such that ground = centre +
    gain * levelled view, in units of the typical height. Also the links that disagree with it."""
    pairs = np.array(list(links))
    gains, shifts = np.array([link.motion for link in links.values()]).T
    support = np.array([link.support for link in links.values()], float)
    tree = csgraph.minimum_spanning_tree(adjacency(count, pairs, 1 / support))
    first, second = pairs.T
    in_tree = (tree + tree.T)[first, second] > 0

    # The tree of the strongest links settles how often each angle wraps, and which links are false.
    start = _integrate(count, pairs[in_tree], np.log(gains[in_tree]), support[in_tree])
    turn_miss = np.log(gains * np.exp(start[second] - start[first]))
    weights = support / (1 + abs(turn_miss / 0.1) ** 4)
    log_gain = start + _robustly(count, pairs, turn_miss, weights, 0.05)
    gain = np.exp(log_gain - np.median(log_gain.real))
    steps = gain[second] * shifts
    centre = _robustly(count, pairs, steps, weights, 0.1)

    false = abs(np.log(gains * gain[second] / gain[first])) > MAX_TURN_MISS
    false |= abs(centre[first] - centre[second] - steps) > MAX_SHIFT_MISS * abs(gain[second])
    return centre, gain, [pair for pair, wrong in zip(links, false, strict=True) if wrong]


def _robustly(
    count: int, pairs: np.ndarray, differences: np.ndarray, weights: np.ndarray, scale: float
) -> np.ndarray:
    trust = np.ones(len(pairs))
    for _ in range(4):
        values = _integrate(count, pairs, differences, weights * trust)
        trust = 1 / (
            1 + abs((values[pairs[:, 0]] - values[pairs[:, 1]] - differences) / scale) ** 2
        )
    return values


def _integrate(
    count: int, pairs: np.ndarray, differences: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The values, 0 at the first node, that best give each pair's first minus second."""
    rows = np.repeat(np.arange(len(pairs)), 2)
    signs = np.tile([1.0, -1.0], len(pairs))
    incidence = sparse.csc_array((signs, (rows, pairs.ravel())), (len(pairs), count))[:, 1:]
    weighted = incidence.T * np.maximum(weights, 1e-6)
    solution = spsolve((weighted @ incidence).astype(complex).tocsc(), weighted @ differences)
    return np.append(0, solution)
