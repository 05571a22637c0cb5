"""`evaluate`: a model against labelled images."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.images import find_in_images
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels.formats import LabelledImage
from agricount.runtime.errors import AgricountError
from agricount.training import metrics
from agricount.training.curves import plot_precision_recall
from agricount.training.dataset import read_dataset

AP_CONFIDENCE = 0.01
WORST_IMAGES = 6
LABELLED, FOUND = (255, 230, 0), (255, 0, 160)


def evaluate(
    data: Path,
    output: Path,
    spec: DetectorSpec,
    gsd_mm: float | None = None,
    workers: int | None = None,
) -> metrics.Scores:
    """On the val split. Without one, on every image that `train` did not train this model on."""
    dataset, card = read_dataset(data), spec.model.card
    if unknown := {
        dataset.val.classes[label]
        for i in (*dataset.train.images, *dataset.val.images)
        for label in i.boxes.label
    } - set(card.classes):
        raise AgricountError(
            f"{data} labels the class {min(unknown)}, but the model finds "
            f"{', '.join(card.classes)}."
        )
    classes = list(dict.fromkeys(card.classes + dataset.val.classes))
    images = dataset.val.renumbered(classes)
    if not dataset.marked and dataset.train.fingerprint() != card.trained_on:
        images += dataset.train.renumbered(classes)
    confidence = spec.confidence or card.confidence
    everything = replace(spec, confidence=min(confidence, AP_CONFIDENCE))
    found = [
        boxes for boxes, _ in find_in_images([i.path for i in images], everything, gsd_mm, workers)
    ]
    scores = metrics.score(found, [image.boxes for image in images], classes, confidence)
    plot_precision_recall(scores, output / "precision_recall.png")
    _draw_worst(
        images, [b[b.confidence >= confidence] for b in found], scores.errors_per_image, output
    )
    return scores


def _draw_worst(
    images: Sequence[LabelledImage], found: Sequence[Boxes], errors: Sequence[int], output: Path
) -> None:
    for stale in output.glob("worst_?_*.jpg"):
        stale.unlink()
    for rank, number in enumerate(np.argsort(errors, kind="stable")[::-1][:WORST_IMAGES], 1):
        rgb = pixels.read_upright(images[number].path).copy()
        pixels.draw_boxes(rgb, images[number].boxes, LABELLED)
        pixels.draw_boxes(rgb, found[number], FOUND)
        pixels.write_jpeg(output / f"worst_{rank}_{images[number].path.stem}.jpg", rgb)
