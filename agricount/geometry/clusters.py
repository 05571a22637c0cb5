"""Groups of touching fruit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.graph import components

TOUCHING = 1.2  # centres this many mean fruit widths apart
SEAM_SLACK_M = 0.01  # two photos differ by about this much on where a fruit is


@dataclass(frozen=True)
class Clusters:
    """The (n, 2) centres of clusters, and the (n, classes) fruit in each."""

    xy: np.ndarray
    counts: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Clusters":
        return Clusters(self.xy[rows], self.counts[rows])


def find_clusters(
    xy: np.ndarray, width_m: np.ndarray, photo: np.ndarray, members: np.ndarray
) -> Clusters:
    """Joins the fruit that touches on the map.

    `photo` numbers the photo that each fruit is from, and `members` is (n, classes), with a 1 in
    each fruit's own class.
    """
    if not len(xy):
        return Clusters(xy, members)
    reach_m = TOUCHING * np.percentile(width_m, 99) + SEAM_SLACK_M
    tree = KDTree(xy, balanced_tree=False, compact_nodes=False)
    first, second = tree.query_pairs(reach_m, output_type="ndarray").T
    gaps_m = np.hypot(*(xy[first] - xy[second]).T) - SEAM_SLACK_M * (photo[first] != photo[second])
    touching = gaps_m <= TOUCHING * (width_m[first] + width_m[second]) / 2
    cluster = components(len(xy), np.column_stack([first, second])[touching])

    def sums(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(cluster, column) for column in values.T])

    return Clusters(sums(xy) / np.bincount(cluster)[:, None], sums(members).astype(int))
