"""Plans a new model's card from its labels: the classes, the scale, the tiles and the credit."""

import logging
import math
from collections.abc import Iterable, Sequence

import numpy as np

from agricount.detection.detector import snapped
from agricount.detection.model_file import ModelCard
from agricount.labels.labelled import LabelledImage, Labels, distinct_classes
from agricount.training.recipe import Recipe

log = logging.getLogger(__name__)

# Photos of larger fruit are shrunk to these sides, which is quicker and shows more context.
LARGEST_BOXED_PX, LARGEST_POINTED_PX = 36, 20
MOST_ENLARGED = 2.0
NEARLY_WHOLE = 0.8  # boxed photos are not shrunk by less than this to suit a starting model
TILE_MARGIN_PX = 16
OWN_TERMS = "Those of its training data."
NOT_INHERITED = {"format_version", "accuracy", "false_per_megapixel"}


def plan_card(recipe: Recipe, name: str, sets: Sequence[Labels], seen: Iterable[str]) -> ModelCard:
    """All of the card but its confidence and accuracy. The first of `sets` gives the scale.

    `name` is the data set's, and `seen` has the digests of the training images.
    """
    parent = recipe.start_from.card if recipe.start_from else None
    architecture = parent.architecture if parent else recipe.architecture
    images, usual_gsd_mm = sets[0].images, _usual_gsd_mm(sets[0])
    sides = np.concatenate(
        [i.fruit.sizes.max(axis=1) * _coarseness(i, usual_gsd_mm) for i in images]
    )
    median_px = float(np.median(sides))
    scale = _scale(median_px, parent, points=all(image.points for image in images))

    classes = distinct_classes(name for labels in sets for name in labels.classes)
    gsd_mm = usual_gsd_mm
    if parent and knows_classes(parent, sets):
        classes = parent.classes
        if parent.gsd_mm and not gsd_mm:
            gsd_mm = parent.gsd_mm * parent.fruit_px / median_px  # the same fruit is the same size
    if gsd_mm is None:
        log.warning("Without --gsd-mm, the model suits only photos taken from the same height.")

    span, largest_px = architecture.span_px, np.percentile(sides, 99.5) * scale
    overlap_px = min(1024, span * math.ceil((largest_px + TILE_MARGIN_PX) / span))
    inherited = parent.model_dump(exclude=NOT_INHERITED) if parent else {}
    lineage = f"; fine-tuned from: {parent.training_data}" if parent else ""
    planned = {
        "architecture": architecture,
        "classes": classes,
        "gsd_mm": gsd_mm and round(gsd_mm / scale, 4),
        "plain_scale": scale,
        "fruit_px": round(median_px * scale, 1),
        "tile_px": max(1024, 4 * overlap_px),
        "overlap_px": overlap_px,
        "training_data": recipe.training_data or name + lineage,
        "trained_on": sets[0].fingerprint(),
        "seen_images": sorted({*seen, *(parent.seen_images if parent else ())}),
        "terms": _terms(recipe.terms, parent),
        "notes": recipe.notes,
    }
    return ModelCard.parse(inherited | planned, f"The model of {name}")


def knows_classes(card: ModelCard, sets: Sequence[Labels]) -> bool:
    """Whether a model has every class that is labelled, and so is of the same crop."""
    used = {name.casefold() for labels in sets for name in labels.used_classes()}
    return used <= set(map(str.casefold, card.classes))


def network_scale(card: ModelCard, image: LabelledImage) -> float:
    """The factor that brings a labelled image to the scale of the model that is planned."""
    if image.scale.gsd_mm and card.gsd_mm:
        return snapped(card.scale_for(image.scale.gsd_mm))
    if image.scale.fruit_px:
        return snapped(card.fruit_px / image.scale.fruit_px)
    return card.plain_scale


def _usual_gsd_mm(labels: Labels) -> float | None:
    known = [image.scale.gsd_mm for image in labels.images if image.scale.gsd_mm]
    return float(np.median(known)) if known else None


def _coarseness(image: LabelledImage, usual_gsd_mm: float | None) -> float:
    """How many usual pixels one of the image's covers. Reviews of several flights differ."""
    return image.scale.gsd_mm / usual_gsd_mm if image.scale.gsd_mm and usual_gsd_mm else 1.0


def _scale(fruit_px: float, parent: ModelCard | None, points: bool) -> float:
    """The factor from the photos to the network. A starting model sees fruit at its own size."""
    if not parent:
        return min(1.0, (LARGEST_POINTED_PX if points else LARGEST_BOXED_PX) / fruit_px)
    scale = max(parent.fruit_px / fruit_px, 0.01)
    if points:
        return snapped(min(scale, MOST_ENLARGED))
    return 1.0 if scale > NEARLY_WHOLE else scale


def _terms(stated: str, parent: ModelCard | None) -> str:
    """Terms that are stated add to those of the starting model, and never replace them."""
    inherited = parent.terms if parent else OWN_TERMS
    if not stated:
        return inherited
    if inherited == OWN_TERMS or inherited in stated:
        return stated
    return f"{stated} The model that it started from has these terms: {inherited}"
