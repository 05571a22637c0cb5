"""Precision, recall, COCO's AP with no cap on boxes, and count error.

A box finds a labelled box by IoU. Where an image has a reach, its labels are points, and a box
finds one that is within that many pixels of its centre. What is labelled unsure is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agricount.detection.cluster_nmf import overlapping_pairs
from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import UNSURE, sure
from agricount.labels.matching import close_pairs

IOU_STEPS = np.linspace(0.5, 0.95, 10)
RECALL_STEPS = np.linspace(0, 1, 101)
Reaches = Sequence[float | None]  # for each image, in pixels; None where its labels are boxes


@dataclass(frozen=True)
class Scores:
    """`curves` holds, per class that has labels, the precision at each of RECALL_STEPS."""

    overall: dict[str, float]
    per_class: dict[str, dict[str, float]]
    curves: dict[str, np.ndarray]
    errors_per_image: list[int]  # missed plus false


def score(
    found: Sequence[Boxes],
    truth: Sequence[Boxes],
    classes: Sequence[str],
    confidence: float,
    reaches: Reaches = (),
) -> Scores:
    """AP takes every box; the other figures take those at or above `confidence`.

    Points have no `ap50_95`.
    """
    reaches = reaches or [None] * len(truth)
    found, truth = _without_unsure(found, truth, reaches)
    hits = list(map(_hits, found, truth, reaches))
    ap_steps = {"ap50": 1} if any(reaches) else {"ap50": 1, "ap50_95": len(IOU_STEPS)}

    boxes, labels, all_hits = Boxes.join(found), Boxes.join(truth), np.concatenate(hits)
    per_class, curves = {}, {}
    for label, total in zip(*np.unique(labels.label, return_counts=True), strict=True):
        rows = np.flatnonzero(boxes.label == label)
        rows = rows[np.argsort(-boxes.confidence[rows], kind="stable")]
        precision = np.array([_precision_curve(column, total) for column in all_hits[rows].T])
        curves[classes[label]] = precision[0]
        per_class[classes[label]] = {
            **{name: float(precision[:steps].mean()) for name, steps in ap_steps.items()},
            **_rates(all_hits[rows[boxes.confidence[rows] >= confidence], 0], int(total)),
        }

    counted = [hit[b.confidence >= confidence, 0] for hit, b in zip(hits, found, strict=True)]
    pairs = list(zip(counted, truth, strict=True))
    count_error = sum(abs(len(hit) - len(true)) for hit, true in pairs)
    overall = {
        **{key: float(np.mean([row[key] for row in per_class.values()] or 0)) for key in ap_steps},
        **_rates(np.concatenate(counted), len(labels)),
        "count_mae": count_error / max(len(labels), 1),
        "mae_fruit": count_error / len(pairs),
    }
    errors = [len(hit) + len(true) - 2 * int(hit.sum()) for hit, true in pairs]
    return Scores(overall, per_class, curves, errors)


def unbiased_confidence(
    found: Sequence[Boxes], truth: Sequence[Boxes], reaches: Reaches = ()
) -> float:
    """The threshold that keeps as many boxes as there are labels."""
    found, truth = _without_unsure(found, truth, reaches or [None] * len(truth))
    ranked = np.sort(Boxes.join(found).confidence)[::-1]
    at_the_cut = ranked[max(sum(map(len, truth)) - 1, 0) :][:2]  # the last kept, and the next
    return float(np.clip(at_the_cut.mean() if len(at_the_cut) else 0, 0.05, 0.95))


def _without_unsure(
    found: Sequence[Boxes], truth: Sequence[Boxes], reaches: Reaches
) -> tuple[list[Boxes], list[Boxes]]:
    excused = map(_are_excused, found, truth, reaches)
    return [boxes[~rows] for boxes, rows in zip(found, excused, strict=True)], list(
        map(sure, truth)
    )


def _are_excused(found: Boxes, truth: Boxes, reach_px: float | None) -> np.ndarray:
    """Whether each box lies on something unsure, and finds no fruit of any class."""
    unsure, on_unsure = truth[truth.label == UNSURE], np.zeros(len(found), bool)
    if not len(unsure):
        return on_unsure
    if reach_px:
        on_unsure[close_pairs(found.centres, unsure.centres, reach_px)[0]] = True
    else:
        on_unsure = np.any([found.are_centred_in(region) for region in unsure.xyxy], axis=0)
    boxes, fruit = (replace(b, label=np.zeros(len(b), int)) for b in (found, sure(truth)))
    return on_unsure & ~_hits(boxes, fruit, reach_px)[:, 0]


def _rates(hits: np.ndarray, total: int) -> dict[str, float]:
    return {
        "precision": float(hits.sum() / max(len(hits), 1)),
        "recall": float(hits.sum() / max(total, 1)),
        "f1": float(2 * hits.sum() / max(len(hits) + total, 1)),
        "count_bias": (len(hits) - total) / max(total, 1),
    }


def _hits(found: Boxes, truth: Boxes, reach_px: float | None) -> np.ndarray:
    """(boxes, IOU_STEPS): whether each box, strongest first, takes a free label of its class."""
    box, label, fit = _candidates(found, truth, reach_px)
    hits, taken = (np.zeros((len(side), len(IOU_STEPS)), bool) for side in (found, truth))
    pairs = np.flatnonzero(found.label[box] == truth.label[label])
    for pair in pairs[np.lexsort((-fit[pairs], box[pairs], -found.confidence[box[pairs]]))]:
        matched = (fit[pair] >= IOU_STEPS) & ~hits[box[pair]] & ~taken[label[pair]]
        hits[box[pair]] |= matched
        taken[label[pair]] |= matched
    return hits


def _candidates(
    found: Boxes, truth: Boxes, reach_px: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The box's row, the label's row and the fit of each pair that may match.

    The fit is the IoU. For a point it falls from 1 to the first IoU step at the end of the reach.
    """
    if reach_px:
        box, label, distance = close_pairs(found.centres, truth.centres, reach_px)
        return box, label, np.interp(distance, [0, reach_px], [1, IOU_STEPS[0]])
    *ends, iou = overlapping_pairs(Boxes.join([found, truth]), IOU_STEPS[0] - 1e-9)
    box, label = np.sort(ends, axis=0)
    across = (box < len(found)) & (label >= len(found))
    return box[across], label[across] - len(found), iou[across]


def _precision_curve(hits: np.ndarray, total: int) -> np.ndarray:
    """The best precision at or beyond each of RECALL_STEPS, from hits in order of confidence."""
    correct = np.cumsum(hits)
    precision = np.append(correct / np.arange(1, len(hits) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return envelope[np.searchsorted(correct / total, RECALL_STEPS)]
