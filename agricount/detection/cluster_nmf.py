"""Cluster-NMF, on the sparse pairs of boxes that overlap. It ignores class."""

import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.boxes import Boxes, paired_iou


def cluster_nmf(boxes: Boxes, suppress_iou: float, fuse_iou: float) -> Boxes:
    """Keeps what greedy NMS keeps, in the order given, and refines each kept box.

    It becomes the mean of itself and the weaker boxes above `fuse_iou`, weighted by IoU x score.
    """
    stronger, weaker, iou = overlapping_pairs(boxes, min(suppress_iou, fuse_iou))
    rivals = iou > suppress_iou
    kept = survivors(len(boxes), stronger[rivals], weaker[rivals])

    fused = (iou > fuse_iou) & kept[stronger]
    stronger, weaker = stronger[fused], weaker[fused]
    weights = iou[fused] * boxes.confidence[weaker]
    total = boxes.confidence + np.bincount(stronger, weights, len(boxes))
    offsets = (boxes.xyxy[weaker] - boxes.xyxy[stronger]) * weights[:, None]
    pull = np.column_stack([np.bincount(stronger, column, len(boxes)) for column in offsets.T])
    xyxy = boxes.xyxy + pull / np.maximum(total, 1e-12)[:, None]
    return Boxes(xyxy, boxes.confidence, boxes.label)[kept]


def overlapping_pairs(boxes: Boxes, min_iou: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The stronger box, the weaker box and the IoU of each pair above `min_iou`."""
    centres, sides = boxes.centres, np.maximum(*boxes.sizes.T).clip(1e-6)
    # One search radius per octave of size, so that one large box does not pair all the small ones.
    octaves = np.floor(np.log2(sides))
    found = [np.empty((0, 2), int)]
    for octave in np.unique(octaves):
        members = np.flatnonzero((octaves <= octave) & (sides >= 2**octave * min_iou))
        tree = KDTree(centres[members], balanced_tree=False, compact_nodes=False)
        reach = sides[members].max() * (1 - min_iou)
        pairs = members[tree.query_pairs(reach, p=np.inf, output_type="ndarray")]
        found.append(pairs[np.maximum(*octaves[pairs].T) == octave])
    first, second = np.concatenate(found).T  # first < second, which settles equal scores
    iou = paired_iou(boxes.xyxy.take(first, axis=0), boxes.xyxy.take(second, axis=0))
    close = iou > min_iou
    first, second = first[close], second[close]
    swap = boxes.confidence[second] > boxes.confidence[first]
    first[swap], second[swap] = second[swap], first[swap]
    return first, second, iou[close]


def survivors(count: int, stronger: np.ndarray, weaker: np.ndarray) -> np.ndarray:
    """Cluster-NMS's fixed point. Pairs that are settled leave the iteration."""
    kept = np.ones(count, bool)
    while len(weaker):
        threatened = np.zeros(count, bool)
        threatened[weaker] = True
        kept[weaker[~threatened[stronger]]] = False
        unsettled = kept[stronger] & kept[weaker]
        stronger, weaker = stronger[unsettled], weaker[unsettled]
    return kept
