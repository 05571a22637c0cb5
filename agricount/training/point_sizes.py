"""Gives point labels a size, since the networks learn and predict boxes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from agricount.detection.model_file import ModelCard
from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import LabelledImage, Labels, Scale, sure
from agricount.labels.matching import REACH, match_points
from agricount.runtime.errors import AgricountError
from agricount.training.augment import Example

SIDE_RANGE = 0.5, 1.5  # times the usual side
# A box wider than this many times the gap to its neighbour would be merged with it.
MOST_SIDE_PER_GAP = 2.0


def with_scales(labels: Labels, given: Scale, card: ModelCard | None) -> Labels:
    """The labels with each image's scale filled in, and each point a square of a fruit's side.

    What is `given` comes first, then what the data set says, then what the model expects.
    """
    drawn = Boxes.join(image.fruit for image in labels.images if not image.points)
    drawn_px = float(np.median(drawn.sizes.max(axis=1))) if len(drawn) else None

    def scaled(image: LabelledImage) -> LabelledImage:
        gsd_mm = given.gsd_mm or image.scale.gsd_mm
        if not image.points:
            return replace(image, scale=Scale(gsd_mm))
        expected_px = card and card.fruit_px / card.scale_for(gsd_mm)
        fruit_px = given.fruit_px or image.scale.fruit_px or drawn_px or expected_px
        if not fruit_px:
            raise AgricountError(
                f"The points on {image.path} do not say how large a fruit is. Give --fruit-px, "
                "the width of a usual fruit in pixels."
            )
        boxes = _squares(image.boxes, np.full(len(image.boxes), fruit_px))
        return replace(image, boxes=boxes, scale=Scale(gsd_mm, fruit_px))

    return replace(labels, images=list(map(scaled, labels.images)))


def fit_sizes(
    examples: Sequence[Example], found: Sequence[Boxes], fruit_px: float
) -> list[Example]:
    """Examples whose squares have the sizes to learn.

    A point takes the size of the box that the starting model `found` there, or else the median of
    its class, so that the model keeps what it knows of sizes.
    """
    sides = [_found_sides(e.boxes, f, fruit_px) for e, f in zip(examples, found, strict=True)]
    every_side = np.concatenate([np.empty(0), *sides])
    every_label = Boxes.join(example.boxes for example in examples).label
    known = np.isfinite(every_side)
    medians = {
        label: np.median(every_side[known & (every_label == label)])
        for label in np.unique(every_label[known])
    }
    fitted = []
    for example, own in zip(examples, sides, strict=True):
        usual = [medians.get(label, fruit_px) for label in example.boxes.label]
        own = np.minimum(np.where(np.isnan(own), usual, own), _room(example.boxes))
        boxes = _squares(example.boxes, own.clip(*np.multiply(SIDE_RANGE, fruit_px)))
        height, width = example.pixels.shape[:2]
        fitted.append(replace(example, boxes=boxes.clipped((0, 0, width, height))))
    return fitted


def _squares(points: Boxes, sides: np.ndarray) -> Boxes:
    return Boxes.around(points.centres, sides[:, None], points.confidence, points.label)


def _found_sides(points: Boxes, found: Boxes, fruit_px: float) -> np.ndarray:
    """The side of the box that was found at each point, or NaN."""
    sides = np.full(len(points), np.nan)
    rows, found_rows = match_points(points.centres, found.centres, REACH * fruit_px)
    sides[rows] = found.sizes[found_rows].mean(axis=1)
    return sides


def _room(points: Boxes) -> np.ndarray:
    """The largest side that keeps each point's box apart from the next fruit's."""
    gaps, _ = KDTree(sure(points).centres).query(points.centres, k=2)
    return MOST_SIDE_PER_GAP * gaps[:, 1]
