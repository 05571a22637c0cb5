"""`train`: from labelled images to a model file."""

import logging
import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from agricount.detection.model_file import Architecture, Model, ModelCard, read_model
from agricount.detection.model_writing import write_model
from agricount.detection.torch_engine import build_network, load_network, torch_device
from agricount.geometry.boxes import Boxes
from agricount.labels.formats import LabelledImage, Labels, fruitless, read_labels
from agricount.networks.layers import Network
from agricount.networks.sfhg_yolo import SfhgYolo
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_stamp, fingerprint
from agricount.runtime.progress import progress
from agricount.training import metrics
from agricount.training.augment import Example, shrunk_emphasis
from agricount.training.curves import plot_history
from agricount.training.dataset import load_example, read_dataset
from agricount.training.int8 import for_int8
from agricount.training.loop import Schedule, Trainer
from agricount.training.val_boxes import val_boxes

log = logging.getLogger(__name__)

ARCHITECTURES = {
    "pf-yolo": Architecture(
        name="pf-yolo", width=0.5, depths=(1, 2, 2), head_strides=(8,), span_px=64
    ),
    "sfhg-yolo": Architecture(name="sfhg-yolo", width=0.5, head_strides=(8,)),
}
PAPER_SIZES = {
    "pf-yolo": Architecture(name="pf-yolo", depths=(1, 2, 3, 1, 1), head_strides=(8, 16, 32, 64)),
    "sfhg-yolo": Architecture(name="sfhg-yolo", head_strides=(4, 8, 16, 32)),
}
LARGEST_FRUIT_PX = 36  # photos of larger fruit are shrunk to this: it is quicker, and no worse
DEFAULT_STEPS = 4000
IMAGENET_WEIGHTS = "timm/mobilenetv3_small_100.lamb_in1k"


@dataclass(frozen=True)
class Recipe:
    """`extra` maps further data sets, of the same scale, to their share of the training crops, and
    `fruitless` does so for folders of images that show no fruit. With `val_from`, the val split of
    that data set gives the confidence and the accuracy."""

    data: Path
    architecture: Architecture = ARCHITECTURES["pf-yolo"]
    start_from: Model | None = None
    gsd_mm: float | None = None
    extra: Mapping[Path, float] = field(default_factory=dict)
    fruitless: Mapping[Path, float] = field(default_factory=dict)
    val_from: Path | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int = 8
    learning_rate: float | None = None
    seed: int = 0
    imagenet: bool = True
    training_data: str = ""
    terms: str = ""
    notes: str = ""


def train(recipe: Recipe, output: Path, device: str = "auto") -> Model:
    """Writes the model and its curves. The same call resumes a run that was killed."""
    dataset = read_dataset(recipe.data)
    if recipe.val_from:
        dataset = replace(dataset, val=read_dataset(recipe.val_from).val)
    for part, name in (dataset.train, "train"), (dataset.val, "val"):
        if not any(len(image.boxes) for image in part.images):
            raise AgricountError(f"{recipe.data} has no boxes to {name} on. Label more photos.")
    sets = [dataset.train, *map(read_labels, recipe.extra), *map(fruitless, recipe.fruitless)]
    card = _plan_card(recipe, sets)
    stamps = [
        (s.fingerprint(), [file_stamp(i.path) for i in s.images]) for s in (*sets, dataset.val)
    ]
    work_root = output.with_name(f".{output.name}.work")
    work = work_root / fingerprint(recipe, stamps)

    def load(images: Sequence[LabelledImage]) -> list[Example]:
        return [
            load_example(image, card.plain_scale, work / f"{fingerprint(image.path)}.npy")
            for image in progress(images, "Reading images")
        ]

    examples, emphasis = [], shrunk_emphasis(card.fruit_px)
    shares = [*recipe.extra.values(), *recipe.fruitless.values()]
    for labels, share in zip(sets, [1 - sum(shares), *shares], strict=True):
        loaded = load(labels.renumbered(card.classes))
        total = sum(example.weight for example in loaded)
        examples += [Example(e.pixels, e.boxes, e.weight / total * share, emphasis) for e in loaded]
    val, where = load(dataset.val.renumbered(card.classes)), torch_device(device)

    def validate(network: Network) -> dict[str, float]:
        found, truth = val_boxes(card, network, val, where), [e.boxes for e in val]
        confidence = metrics.unbiased_confidence(found, truth)
        scores = metrics.score(found, truth, card.classes, confidence)
        return scores.overall | {"confidence": confidence}

    torch.manual_seed(recipe.seed)
    crop_px = card.architecture.span_px * math.ceil(192 / card.architecture.span_px)
    steps = recipe.steps or (None if recipe.minutes else DEFAULT_STEPS)
    schedule = Schedule(
        steps,
        recipe.minutes,
        recipe.batch_size,
        crop_px,
        recipe.learning_rate or (0.003 if recipe.start_from else 0.006),
        recipe.seed,
    )
    trainer = Trainer(_starting_network(recipe, card), schedule, where)
    network = trainer.run(examples, validate, work / "checkpoint.safetensors")
    network, ranges = for_int8(card, network, examples, val)

    accuracy = {name: round(value, 4) for name, value in validate(network).items()}
    card = card.model_copy(update={"confidence": accuracy.pop("confidence"), "accuracy": accuracy})
    weights = {name: values.cpu().numpy() for name, values in network.state_dict().items()}
    write_model(output, card, weights | ranges)
    plot_history(trainer.history, output.with_suffix(".curves.png"))
    shutil.rmtree(work_root, ignore_errors=True)
    return read_model(output)


def _plan_card(recipe: Recipe, sets: list[Labels]) -> ModelCard:
    parent = recipe.start_from.card if recipe.start_from else None
    architecture = parent.architecture if parent else recipe.architecture
    sides = Boxes.join(image.boxes for image in sets[0].images).sizes.max(axis=1)
    median_px = float(np.median(sides))
    scale = min(1.0, LARGEST_FRUIT_PX / median_px)
    if parent:  # show it fruit of the size that it knows
        scale = float(np.clip(parent.fruit_px / median_px, 0.01, 1))
        scale = 1.0 if scale > 0.8 else scale
    gsd_mm, classes = (
        recipe.gsd_mm,
        tuple(dict.fromkeys(n for labels in sets for n in labels.classes)),
    )
    if not gsd_mm and parent and parent.gsd_mm and set(classes) <= set(parent.classes):
        gsd_mm = parent.gsd_mm * parent.fruit_px / median_px  # the same fruit is the same size
    if gsd_mm is None:
        log.warning("Without --gsd-mm, the model suits only photos taken from the same height.")
    span = architecture.span_px
    overlap_px = min(1024, span * math.ceil((np.percentile(sides, 99.5) * scale + 16) / span))
    return ModelCard(
        architecture=architecture,
        classes=classes,
        gsd_mm=gsd_mm and round(gsd_mm / scale, 4),
        plain_scale=scale,
        fruit_px=round(median_px * scale, 1),
        tile_px=max(1024, 4 * overlap_px),
        overlap_px=overlap_px,
        training_data=recipe.training_data
        or recipe.data.resolve().name
        + (f"; fine-tuned from: {parent.training_data}" if parent else ""),
        trained_on=sets[0].fingerprint(),
        terms=recipe.terms or (parent.terms if parent else "Those of its training data."),
        notes=recipe.notes,
    )


def _starting_network(recipe: Recipe, card: ModelCard) -> Network:
    network = build_network(card.architecture, len(card.classes))
    if recipe.start_from:
        known, weights = (
            recipe.start_from.card.classes,
            load_network(recipe.start_from).state_dict(),
        )
        for key, fresh in network.state_dict().items():
            if ".classify." in key:  # classes carry over by name
                rows = [
                    weights[key][known.index(name)] if name in known else row
                    for name, row in zip(card.classes, fresh, strict=True)
                ]
                weights[key] = torch.stack(rows)
        network.load_state_dict(weights)
    elif recipe.imagenet and isinstance(network.body, SfhgYolo):
        network.body.backbone.adopt_imagenet(_imagenet_weights())
    return network


def _imagenet_weights() -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        return safetensors.torch.load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise AgricountError(
            f"Could not download {IMAGENET_WEIGHTS} from Hugging Face. Connect once, or use "
            "--from pineapple or --no-imagenet."
        ) from error
