"""Pairs points with the detections that mark the same fruit."""

import numpy as np
from scipy.sparse import csr_array, hstack, identity
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

REACH = 0.6  # of a fruit's side: a point and a detection this close mark the same fruit


def close_pairs(
    first_xy: np.ndarray, second_xy: np.ndarray, reach_px: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row in each (n, 2) array, and the distance, of every pair within `reach_px`."""
    trees = [KDTree(np.reshape(xy, (-1, 2))) for xy in (first_xy, second_xy)]
    pairs = trees[0].sparse_distance_matrix(trees[1], reach_px, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def match_points(
    first_xy: np.ndarray, second_xy: np.ndarray, reach_px: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of as many one-to-one pairs within `reach_px` as there can be, and the closest."""
    first, second, distance = close_pairs(first_xy, second_xy, reach_px)
    if not len(distance):
        return first, second
    count, others = len(first_xy), len(second_xy)
    # Every cost is above 0, which a sparse matrix would take for no pair.
    costs = csr_array((1 + distance / reach_px, (first, second)), shape=(count, others))
    staying_single = identity(count) * (2.0 * count + 2)  # dearer than any other choice
    first, second = min_weight_full_bipartite_matching(hstack([costs, staying_single], "csr"))
    return first[second < others], second[second < others]
