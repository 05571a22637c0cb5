"""Precision, recall, COCO's AP with no cap on boxes, and count error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agricount.detection.cluster_nmf import overlapping_pairs
from agricount.geometry.boxes import Boxes

IOU_STEPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Scores:
    """`curves` holds, per class that has labels, the precision at each of RECALL_STEPS."""

    overall: dict[str, float]
    per_class: dict[str, dict[str, float]]
    curves: dict[str, np.ndarray]
    errors_per_image: list[int]  # missed plus false


def score(
    found: Sequence[Boxes], truth: Sequence[Boxes], classes: Sequence[str], confidence: float
) -> Scores:
    """AP takes every box; the other figures take those at or above `confidence`."""
    hits = [_hits(boxes, labels) for boxes, labels in zip(found, truth, strict=True)]
    boxes, labels, all_hits = Boxes.join(found), Boxes.join(truth), np.concatenate(hits)
    per_class, curves = {}, {}
    for label in np.unique(labels.label):
        rows = np.flatnonzero(boxes.label == label)
        rows = rows[np.argsort(-boxes.confidence[rows], kind="stable")]
        total = int((labels.label == label).sum())
        precision = np.array([_precision_curve(column, total) for column in all_hits[rows].T])
        curves[classes[label]] = precision[0]
        per_class[classes[label]] = {
            "ap50": float(precision[0].mean()),
            "ap50_95": float(precision.mean()),
            **_rates(all_hits[rows[boxes.confidence[rows] >= confidence], 0], total),
        }
    counted = [hit[b.confidence >= confidence, 0] for hit, b in zip(hits, found, strict=True)]
    pairs = list(zip(counted, truth, strict=True))
    overall = {
        key: float(np.mean([row[key] for row in per_class.values()] or 0))
        for key in ("ap50", "ap50_95")
    }
    overall |= _rates(np.concatenate(counted), len(labels))
    overall["count_mae"] = sum(abs(len(hit) - len(t)) for hit, t in pairs) / max(len(labels), 1)
    errors = [len(hit) + len(true) - 2 * int(hit.sum()) for hit, true in pairs]
    return Scores(overall, per_class, curves, errors)


def unbiased_confidence(found: Sequence[Boxes], truth: Sequence[Boxes]) -> float:
    """The threshold that keeps as many boxes as there are labels."""
    ranked = np.sort(Boxes.join(found).confidence)[::-1]
    at_the_cut = ranked[max(sum(map(len, truth)) - 1, 0) :][:2]
    return float(np.clip(at_the_cut.mean() if len(at_the_cut) else 0, 0.05, 0.95))


def _rates(hits: np.ndarray, total: int) -> dict[str, float]:
    return {
        "precision": float(hits.sum() / max(len(hits), 1)),
        "recall": float(hits.sum() / max(total, 1)),
        "count_bias": (len(hits) - total) / max(total, 1),
    }


def _hits(found: Boxes, truth: Boxes) -> np.ndarray:
    """(boxes, IOU_STEPS): whether each box, strongest first, takes a free label of its class."""
    both = Boxes.join([found, truth])
    *ends, iou = overlapping_pairs(both, IOU_STEPS[0] - 1e-9)
    box, label = np.sort(ends, axis=0)
    pairs = np.flatnonzero(
        (box < len(found)) & (label >= len(found)) & (both.label[box] == both.label[label])
    )
    pairs = pairs[np.lexsort((-iou[pairs], box[pairs], -both.confidence[box[pairs]]))]
    used = np.zeros((len(both), len(IOU_STEPS)), bool)
    for pair in pairs:
        ends_of_pair = [box[pair], label[pair]]
        used[ends_of_pair] |= (iou[pair] >= IOU_STEPS) & ~used[ends_of_pair].any(axis=0)
    return used[: len(found)]


def _precision_curve(hits: np.ndarray, total: int) -> np.ndarray:
    correct = np.cumsum(hits)
    precision = np.append(correct / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[np.searchsorted(correct / total, RECALL_STEPS)]
