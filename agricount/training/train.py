"""`train`: from labelled images to a model file."""

import logging
import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from agricount.detection.model_file import Model, ModelCard, read_model
from agricount.detection.model_writing import write_model
from agricount.detection.torch_engine import torch_device
from agricount.geometry.boxes import Boxes
from agricount.labels.formats import fruitless, read_labels
from agricount.labels.labelled import Labels, Scale
from agricount.labels.provenance import OWN_LABELS_WARNING, are_untouched, image_digest
from agricount.networks.layers import Network
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.outputs import exclusive, publishing, work_folder
from agricount.runtime.progress import Progress
from agricount.training.augment import Example, shrunk_emphasis
from agricount.training.budget import Budget, plan_budget
from agricount.training.card import knows_classes, plan_card
from agricount.training.curves import curves_path, plot_history
from agricount.training.dataset import Dataset, read_dataset
from agricount.training.examples import load_examples, with_share
from agricount.training.gradients import training_workers
from agricount.training.int8 import for_int8
from agricount.training.loop import History, Schedule, Trainer
from agricount.training.point_sizes import fit_sizes, with_scales
from agricount.training.recipe import ARCHITECTURES, PAPER_SIZES, Recipe
from agricount.training.start import move_back, starting_network
from agricount.training.val_boxes import val_boxes
from agricount.training.validation import Validation, seconds_per_megapixel

__all__ = ["ARCHITECTURES", "PAPER_SIZES", "Recipe", "train"]
log = logging.getLogger(__name__)

DEFAULT_STEPS = 4000
FEWEST_VAL_FRUIT = 200  # with fewer held out, training images help to choose the confidence
SAMPLE_MEGAPIXELS = 8.0  # of the training images, where a network has to run on them


@dataclass(frozen=True)
class Style:
    """How boldly a run learns."""

    learning_rate: float
    crop_px: int = 192
    frozen_norms: bool = False
    moved_back: float = 0.0  # how far the weights return to the starting model's at the end


FROM_NOTHING = Style(learning_rate=0.006)
FROM_A_MODEL = Style(learning_rate=0.003)
# Points on a crop that the model knows are few, small, and all from one farm.
MENDING = Style(learning_rate=0.001, crop_px=128, frozen_norms=True, moved_back=0.3)


@dataclass(frozen=True)
class Material:
    """A run's labels. `sets` are trained on, the recipe's own first, in these `shares`."""

    sets: list[Labels]
    shares: list[float]
    val: Labels
    marked: bool  # whether the val split came with the data
    card: ModelCard
    key: str  # changes when the recipe, an image or a label does


def train(
    recipe: Recipe,
    output: Path,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: Progress | None = None,
    started: float | None = None,
) -> Model:
    """Writes the model and its curves. The same call resumes a run that was killed.

    The recipe's minutes count from now, or from the `time.monotonic()` at which the work `started`.
    """
    started, where = started or time.monotonic(), torch_device(device)
    with exclusive(output), training_workers() as workers:
        _require_free(output, overwrite)
        material = _gather(recipe)
        card, work = material.card, work_folder(output) / material.key
        start, style = starting_network(recipe, card), _style(recipe, material)
        loaded = [
            load_examples(labels.renumbered(card.classes), card, work / f"{number}.pixels")
            for number, labels in enumerate([*material.sets, material.val])
        ]
        val = Validation(card, loaded.pop(), material.val.has_points(), where)
        own = Validation(card, loaded[0], material.sets[0].has_points(), where)
        sample = own.within(SAMPLE_MEGAPIXELS, at_least=1)
        if material.sets[0].untouched or _are_detections(recipe, start, sample):
            log.warning(OWN_LABELS_WARNING)
        examples = _training_examples(recipe, material, loaded, start, where)

        if material.marked or val.fruit >= FEWEST_VAL_FRUIT:  # val alone chooses the confidence
            sample = replace(sample, examples=[])
        pace = seconds_per_megapixel(start, where)
        budget = plan_budget(recipe.minutes, time.monotonic() - started, pace, val, sample)
        trainer = Trainer(start, _schedule(recipe, card, style, budget), where, workers)
        checkpoint = work / "checkpoint.safetensors"
        network = trainer.run(examples, budget.for_curves.scores, checkpoint, on_progress)

        move_back(network, start, style.moved_back)
        ranges: dict[str, np.ndarray] = {}
        if budget.allows_int8:
            network, ranges = for_int8(card, network, examples, val.examples)
        card = _scored_card(card, network, budget)
        _require_free(output, overwrite)
        _publish(output, card, network, ranges, trainer.history)
        shutil.rmtree(work_folder(output), ignore_errors=True)
        return read_model(output)


def _require_free(output: Path, overwrite: bool) -> None:
    if output.is_dir():
        raise AgricountError(f"{output} is a folder. Name the model's file, as farm.safetensors.")
    if output.exists() and not overwrite:
        raise AgricountError(f"{output} exists. Give --overwrite to replace it.")


def _gather(recipe: Recipe) -> Material:
    dataset = recipe.data if isinstance(recipe.data, Dataset) else read_dataset(recipe.data)
    scored = read_dataset(recipe.val_from) if recipe.val_from else dataset
    if not dataset.train.used_classes():
        raise AgricountError(f"{dataset.name} has no fruit to train on. Label more photos.")
    if scored.marked and not scored.val.used_classes():
        raise AgricountError(f"{scored.name} has no fruit in its val split. Label more photos.")

    parent = recipe.start_from.card if recipe.start_from else None
    parts = dataset.train, *map(read_labels, recipe.extra), *map(fruitless, recipe.fruitless)
    given = Scale(recipe.gsd_mm, recipe.fruit_px)
    *sets, val = (with_scales(labels, given, parent) for labels in (*parts, scored.val))
    digests = [[image_digest(image.path) for image in labels.images] for labels in (*sets, val)]
    seen = {digest for own in digests[:-1] for digest in own}
    if copies := [i for i, digest in zip(val.images, digests[-1], strict=True) if digest in seen]:
        log.warning(
            "Val images that are also trained on flatter the scores: %d, such as %s.",
            len(copies),
            copies[0].path,
        )
    # A class that only val has must be on the card too.
    card = plan_card(recipe, dataset.name, [*sets, val], seen)
    others = [*recipe.extra.values(), *recipe.fruitless.values()]
    key = fingerprint(recipe, card, digests, [labels.details() for labels in (*sets, val)])
    return Material(sets, [1 - sum(others), *others], val, scored.marked, card, key)


def _style(recipe: Recipe, material: Material) -> Style:
    if not recipe.start_from:
        return FROM_NOTHING
    same_crop = knows_classes(recipe.start_from.card, material.sets)
    return MENDING if same_crop and material.sets[0].has_points() else FROM_A_MODEL


def _are_detections(recipe: Recipe, start: Network, sample: Validation) -> bool:
    """Whether the labels are just what the starting model finds."""
    if not recipe.start_from:
        return False
    few = sample.within(SAMPLE_MEGAPIXELS / 4, at_least=1).examples
    found = val_boxes(sample.card, start, few, sample.device)
    return are_untouched([e.boxes for e in few], found, recipe.start_from.card.confidence)


def _training_examples(
    recipe: Recipe,
    material: Material,
    loaded: Sequence[list[Example]],
    start: Network,
    device: torch.device,
) -> list[Example]:
    """Every set's examples, with their weights, and with sizes for their points."""
    card, examples = material.card, []
    knows_sizes = _style(recipe, material) is MENDING
    for labels, own, share in zip(material.sets, loaded, material.shares, strict=True):
        pairs = list(zip(own, labels.images, strict=True))
        pointed = [example for example, image in pairs if image.points and len(image.boxes)]
        others = [example for example, image in pairs if not (image.points and len(image.boxes))]
        found = val_boxes(card, start, pointed, device) if knows_sizes else [Boxes()] * len(pointed)
        examples += with_share(fit_sizes(pointed, found, card.fruit_px) + others, share)
    emphasis = shrunk_emphasis(card.fruit_px)
    return [replace(example, shrunk_emphasis=emphasis) for example in examples]


def _schedule(recipe: Recipe, card: ModelCard, style: Style, budget: Budget) -> Schedule:
    span = card.architecture.span_px
    return Schedule(
        steps=recipe.steps or (None if recipe.minutes else DEFAULT_STEPS),
        minutes=budget.training_minutes,
        batch_size=recipe.batch_size,
        crop_px=span * math.ceil(style.crop_px / span),
        learning_rate=recipe.learning_rate or style.learning_rate,
        seed=recipe.seed,
        frozen_norms=style.frozen_norms,
    )


def _scored_card(card: ModelCard, network: Network, budget: Budget) -> ModelCard:
    """The card with the confidence that leaves the count unbiased, and the accuracy on val."""
    val, sample = budget.val, budget.training_sample
    confidence = None
    if sample.examples:
        both = replace(sample, examples=[*val.examples, *sample.examples])
        confidence = both.scores(network)["confidence"]
    figures = {"confidence": confidence} | val.scores(network, confidence)
    accuracy = {name: round(value, 4) for name, value in figures.items() if value is not None}
    return card.model_copy(update={"confidence": accuracy.pop("confidence"), "accuracy": accuracy})


def _publish(
    output: Path, card: ModelCard, network: Network, ranges: dict[str, np.ndarray], history: History
) -> None:
    weights = {name: values.cpu().numpy() for name, values in network.state_dict().items()}
    with publishing() as drafts:
        if card.accuracy:
            plot_history(history, drafts.of(curves_path(output)))
        else:  # with no val there is little to draw, and older curves would mislead
            drafts.remove(curves_path(output))
        write_model(drafts.of(output), card, weights | ranges)
