"""`evaluate`: a model against labelled images."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.images import find_in_images
from agricount.detection.model_file import ModelCard
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels.labelled import (
    UNSURE,
    UNSURE_CLASS,
    LabelledImage,
    Labels,
    Scale,
    distinct_classes,
    mapped_classes,
    sure,
)
from agricount.labels.matching import REACH
from agricount.labels.provenance import OWN_LABELS_WARNING, are_untouched, image_digest
from agricount.labels.splits import TEST, TRAIN, VAL
from agricount.runtime.errors import AgricountError
from agricount.training import metrics
from agricount.training.curves import plot_precision_recall
from agricount.training.dataset import Dataset, read_dataset
from agricount.training.point_sizes import with_scales

log = logging.getLogger(__name__)

ALL = "all"
AP_CONFIDENCE = 0.01
WORST_IMAGES = 6
YELLOW, BLUE, PINK = (255, 230, 0), (0, 220, 255), (255, 0, 160)


def evaluate(
    data: Path,
    output: Path,
    spec: DetectorSpec,
    gsd_mm: float | None = None,
    workers: int | None = None,
    split: str | None = None,
    class_map: Mapping[str, str] | None = None,
    fruit_px: float | None = None,
) -> metrics.Scores:
    """Scores a `split`, which is train, val, test or all, and draws plots in `output`.

    By default that is val or, if the data has none, all; less any image that the model was
    trained on. `class_map` renames classes, of the labels and of the model alike.
    """
    card, class_map = spec.model.card, class_map or {}
    dataset = read_dataset(data, class_map=class_map)
    labels = with_scales(_chosen(dataset, card, split, data), Scale(gsd_mm, fruit_px), card)
    model_classes = mapped_classes(card.classes, class_map)
    classes = distinct_classes(model_classes)
    _require_known(labels, classes, data)
    images = sorted(labels.renumbered(classes), key=lambda image: image.scale.gsd_mm or 0)

    confidence = spec.confidence or card.confidence
    found = _detect(images, replace(spec, confidence=min(confidence, AP_CONFIDENCE)), workers)
    truth = [image.boxes for image in images]
    if labels.untouched or are_untouched(truth, found, confidence):
        log.warning(OWN_LABELS_WARNING)
    detected = [replace(image, boxes=boxes) for image, boxes in zip(images, found, strict=True)]
    found = [image.fruit for image in Labels(model_classes, detected).renumbered(classes)]

    reaches = [image.scale.fruit_px and REACH * image.scale.fruit_px for image in images]
    scores = metrics.score(found, truth, classes, confidence, reaches)
    plot_precision_recall(scores, output / "precision_recall.png")
    counted = [boxes[boxes.confidence >= confidence] for boxes in found]
    _draw_worst(images, counted, scores.errors_per_image, output)
    return scores


def _chosen(dataset: Dataset, card: ModelCard, split: str | None, data: Path) -> Labels:
    """The images to score."""
    wanted = split or (VAL if dataset.marked else ALL)
    labels = dataset.part([TRAIN, VAL, TEST] if wanted == ALL else [wanted])
    if not labels.images:
        raise AgricountError(f"{data} has no {wanted} split.")
    seen = _trained_on(dataset, card, labels.images)
    if seen and split:
        log.warning("The model was trained on %d of these images, which flatter it.", len(seen))
    elif seen:
        log.info("Leaving out the %d images that the model was trained on.", len(seen))
        labels = replace(labels, images=[i for i in labels.images if i.path not in seen])
    if not labels.images:
        raise AgricountError(
            f"The model was trained on every image that {data} has to score it on. Label others, "
            f"or give --split {wanted} to score these all the same."
        )
    return labels


def _trained_on(dataset: Dataset, card: ModelCard, images: Sequence[LabelledImage]) -> set[Path]:
    """Those of `images` that the model learnt from, whatever their names and labels are now."""
    if seen := set(card.seen_images):
        return {image.path for image in images if image_digest(image.path) in seen}
    # A model from release 0.1.0 knows only its labels' fingerprint, and their folder's name.
    same_name = card.training_data.partition("; fine-tuned from")[0] == dataset.name
    if same_name or card.trained_on == dataset.train.fingerprint():
        return {image.path for image in images if image.split == TRAIN}
    return set()


def _require_known(labels: Labels, classes: Sequence[str], data: Path) -> None:
    known = set(map(str.casefold, classes))
    if not known:
        raise AgricountError("--map-class leaves the model with no class to score.")
    if unknown := [name for name in labels.used_classes() if name.casefold() not in known]:
        raise AgricountError(
            f"{data} labels the class {unknown[0]}, but the model finds {', '.join(classes)}. "
            f'Give --map-class "{unknown[0]}={classes[0]}" if they are the same, or '
            f'--map-class "{unknown[0]}={UNSURE_CLASS}" to leave it out.'
        )


def _detect(
    images: Sequence[LabelledImage], spec: DetectorSpec, workers: int | None
) -> list[Boxes]:
    """Each image's boxes, found at its own scale."""
    found: list[Boxes] = []
    for gsd_mm, alike in groupby(images, lambda image: _gsd_mm(image, spec.model.card)):
        paths = [image.path for image in alike]
        found += (boxes for boxes, _ in find_in_images(paths, spec, gsd_mm, workers))
    return found


def _gsd_mm(image: LabelledImage, card: ModelCard) -> float | None:
    """An image's scale as it is stated or, failing that, as the size of its fruit implies."""
    if image.scale.gsd_mm or not (image.scale.fruit_px and card.gsd_mm):
        return image.scale.gsd_mm
    return card.gsd_mm * card.fruit_px / image.scale.fruit_px


def _draw_worst(
    images: Sequence[LabelledImage], found: Sequence[Boxes], errors: Sequence[int], output: Path
) -> None:
    for stale in output.glob("worst_?_*.jpg"):
        stale.unlink()
    for rank, number in enumerate(np.argsort(errors, kind="stable")[::-1][:WORST_IMAGES], 1):
        image = images[number]
        rgb = pixels.read_upright(image.path).copy()
        pixels.draw_boxes(rgb, image.boxes[image.boxes.label == UNSURE], BLUE)
        pixels.draw_boxes(rgb, sure(image.boxes), YELLOW)
        pixels.draw_boxes(rgb, found[number], PINK)
        pixels.write_jpeg(output / f"worst_{rank}_{image.path.stem}.jpg", rgb)
