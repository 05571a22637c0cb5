"""Groups of touching fruit."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.boxes import Boxes
from agricount.geometry.graph import components

TOUCHING = 1.2  # centres this many mean box sides apart
SAME_CLUSTER_M = 0.05


@dataclass(frozen=True)
class Clusters:
    """`counts` is (clusters, classes). A `split` cluster has fruit that another photo owns."""

    xy: np.ndarray
    counts: np.ndarray
    split: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Clusters":
        return Clusters(self.xy[rows], self.counts[rows], self.split[rows])


def find_clusters(boxes: Boxes, xy: np.ndarray, owned: np.ndarray, class_count: int) -> Clusters:
    """In one photo. Only the `owned` fruit is counted, but all of it places the cluster."""
    centres, sides = boxes.centres, boxes.sizes.mean(axis=1)
    reach = TOUCHING * np.percentile(sides, 99) if len(boxes) else 0
    pairs = KDTree(centres).query_pairs(reach, output_type="ndarray")
    gaps = np.hypot(*(centres[pairs[:, 0]] - centres[pairs[:, 1]]).T)
    labels = components(len(boxes), pairs[gaps <= TOUCHING * sides[pairs].mean(axis=1)])
    counts = np.eye(class_count, dtype=int)[boxes.label] * owned[:, None]
    clusters = _merged(Clusters(xy, counts, ~owned), labels)
    return clusters[clusters.counts.sum(axis=1) > 0]


def rejoin(parts: list[Clusters]) -> Clusters:
    """Makes whole the clusters that seams split. Each part is one photo's."""
    joined = Clusters(
        *map(np.concatenate, zip(*((p.xy, p.counts, p.split) for p in parts), strict=True))
    )
    photo = np.repeat(np.arange(len(parts)), [len(part.xy) for part in parts])
    pairs = KDTree(joined.xy).query_pairs(SAME_CLUSTER_M, output_type="ndarray")
    return _merged(joined, components(len(photo), pairs[photo[pairs[:, 0]] != photo[pairs[:, 1]]]))


def _merged(pieces: Clusters, labels: np.ndarray) -> Clusters:
    def sums(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(labels, column) for column in values.T])

    xy = sums(pieces.xy) / np.bincount(labels)[:, None]
    return Clusters(xy, sums(pieces.counts).astype(int), np.bincount(labels, pieces.split) > 0)
