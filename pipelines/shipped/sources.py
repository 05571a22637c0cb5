"""The images that the recipes draw on, at a network's scale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from agricount.detection.detector import resample
from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import read_upright
from agricount.labels.formats import read_labels
from agricount.labels.labelled import LabelledImage
from agricount.training.augment import Example

BEACH, WEEDS = "flights/brighton_beach/photos", "open/weeds_and_ground"
SHEET_PX = 768
SMALLEST_CLOSE_UP_PX = 10  # photos of smaller berries show whole bushes, and box few of them
BOX_FILL = 0.85  # the open sets' boxes are loose, and are shrunk by this


def loaded(images: Iterable[LabelledImage], scale: float = 1.0) -> list[Example]:
    pictures = ((resample(read_upright(i.path), scale), i.boxes.scaled(scale)) for i in images)
    return [Example(pixels, boxes, pixels[..., 0].size) for pixels, boxes in pictures]


def fruitless(folder: Path, scale: float = 1.0) -> list[Example]:
    pictures = (resample(read_upright(path), scale) for path in sorted(folder.iterdir()))
    return [Example(pixels, Boxes(), pixels[..., 0].size) for pixels in pictures]


def weeds(data: Path) -> list[Example]:
    """Small views of weeds and ground, packed so that a crop is not mostly padding."""
    return _packed([(example.pixels, example.boxes) for example in fruitless(data / WEEDS)])


def beach(data: Path) -> list[Example]:
    """Grass, trees and shingle through a drone's camera. The photos overlap, so half will do."""
    return fruitless(data / BEACH, scale=0.5)[::2]


def mixed(*sets: tuple[Sequence[Example], float], emphasis: float = 0.0) -> list[Example]:
    """Weights each set's images so that the set has its share of the crops."""
    totals = [sum(example.weight for example in examples) for examples, _ in sets]
    return [
        replace(example, weight=example.weight * share / total, shrunk_emphasis=emphasis)
        for (examples, share), total in zip(sets, totals, strict=True)
        for example in examples
    ]


def cherries(folder: Path, label: int) -> list[Example]:
    """Green cherries, which stand in for unripe berries among real leaves."""
    examples = []
    for example in loaded(read_labels(folder).images):
        gain = max(1.0, 105 / example.pixels[..., 1].mean())  # many were taken at dusk
        boxes = replace(_tightened(example.boxes), label=np.full(len(example.boxes), label))
        examples.append(Example(cv2.convertScaleAbs(example.pixels, alpha=gain), boxes, 1))
    return examples


def close_ups(folder: Path, classes: Sequence[str], fruit_px: float) -> list[Example]:
    """Close-ups in colour, shrunk until their berries are round and `fruit_px` wide, on a sheet."""
    pieces = []
    for example in loaded(read_labels(folder).renumbered(classes)):
        boxes, extent = _tightened(example.boxes), np.array(example.pixels.shape[1::-1])
        in_colour = np.ptp(example.pixels[::8, ::8], axis=2).mean() > 4
        if in_colour and len(boxes) and np.median(boxes.sizes) > SMALLEST_CLOSE_UP_PX:
            size = (extent * fruit_px / np.median(boxes.sizes, axis=0).clip(fruit_px)).astype(int)
            pixels = cv2.resize(example.pixels, size, interpolation=cv2.INTER_AREA)
            pieces.append((pixels, boxes.scaled(size / extent)))
    return _packed(sorted(pieces, key=lambda piece: -len(piece[0])))


def completed(example: Example, found: Boxes) -> Example:
    """With the fruit that a detector `found` and the labellers left out."""
    labels = example.boxes
    reach = labels.sizes.mean(axis=1) / 2
    new = found[(cdist(found.centres, labels.centres) > reach).all(axis=1)]
    return replace(example, boxes=Boxes.join([labels, replace(new, confidence=np.ones(len(new)))]))


def _tightened(boxes: Boxes) -> Boxes:
    return Boxes.around(boxes.centres, boxes.sizes * BOX_FILL, boxes.confidence, boxes.label)


def _packed(pieces: list[tuple[np.ndarray, Boxes]]) -> list[Example]:
    """Lays the pieces, tallest first, in rows across one long sheet."""
    sheet, labels = np.zeros((sum(len(pixels) for pixels, _ in pieces), SHEET_PX, 3), np.uint8), []
    x = top = bottom = 0
    for pixels, boxes in pieces:
        height, width = pixels.shape[:2]
        if x + width > SHEET_PX:
            x, top = 0, bottom
        sheet[top : top + height, x : x + width] = pixels
        labels.append(boxes.moved((x, top)))
        x, bottom = x + width, max(bottom, top + height)
    return [Example(sheet[:bottom].copy(), Boxes.join(labels), 1)]
