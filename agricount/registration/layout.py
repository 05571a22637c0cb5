"""A first, flat layout of linked photos, from which the bundle adjustment can converge."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from agricount.geometry.graph import adjacency
from agricount.registration.matching import Link

Pair = tuple[int, int]
# Turns are in radians, or the same in log scale. Shifts are shares of the distance to the ground,
# for a wide-angle lens. A link loses weight past the usual residual, and is false past the most.
USUAL_TURN_RESIDUAL, DOUBTFUL_TURN_RESIDUAL, MAX_TURN_RESIDUAL = 0.05, 0.1, 0.25
USUAL_SHIFT_RESIDUAL, MAX_SHIFT_RESIDUAL = 0.1, 0.35
REWEIGHTINGS = 4


def lay_out(
    count: int, links: Mapping[Pair, Link], view_share: float
) -> tuple[np.ndarray, np.ndarray, list[Pair]]:
    """Each photo's complex centre and gain, and the links that disagree with them.

    The photos must be connected. In units of their typical height, a point of a photo's levelled
    view lies on the ground at centre + gain * point.
    """
    pairs = np.array(list(links))
    gains, shifts = np.array([link.motion for link in links.values()]).T
    support = np.array([link.support for link in links.values()], float)
    tree = csgraph.minimum_spanning_tree(adjacency(count, pairs, 1 / support))
    first, second = pairs.T
    in_tree = (tree + tree.T)[first, second] > 0

    # The tree of the strongest links settles how often each angle wraps, and which links are false.
    start = _integrate(count, pairs[in_tree], np.log(gains[in_tree]), support[in_tree])
    turn_residuals = np.log(gains * np.exp(start[second] - start[first]))
    weights = support / (1 + abs(turn_residuals / DOUBTFUL_TURN_RESIDUAL) ** 4)
    log_gain = start + _robustly(count, pairs, turn_residuals, weights, USUAL_TURN_RESIDUAL)
    gain = np.exp(log_gain - np.median(log_gain.real))
    steps = gain[second] * shifts
    centre = _robustly(count, pairs, steps, weights, USUAL_SHIFT_RESIDUAL * view_share)

    false_turn = abs(np.log(gains * gain[second] / gain[first])) > MAX_TURN_RESIDUAL
    shift_residuals = abs((centre[first] - centre[second] - steps) / gain[second])
    false = false_turn | (shift_residuals > MAX_SHIFT_RESIDUAL * view_share)
    return centre, gain, [pair for pair, wrong in zip(links, false, strict=True) if wrong]


def _robustly(
    count: int, pairs: np.ndarray, differences: np.ndarray, weights: np.ndarray, scale: float
) -> np.ndarray:
    """As `_integrate`, but a pair counts for less where its residual is larger than `scale`."""
    trust = np.ones(len(pairs))
    for _ in range(REWEIGHTINGS):
        values = _integrate(count, pairs, differences, weights * trust)
        residuals = values[pairs[:, 0]] - values[pairs[:, 1]] - differences
        trust = 1 / (1 + abs(residuals / scale) ** 2)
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
