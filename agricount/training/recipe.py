"""What to train, on what, and for how long."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from agricount.detection.model_file import Architecture, Model
from agricount.training.dataset import Dataset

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


@dataclass(frozen=True)
class Recipe:
    """One run of training. It ends after `steps` or `minutes`, whichever comes first."""

    data: Path | Dataset
    architecture: Architecture = ARCHITECTURES["pf-yolo"]  # unless `start_from` gives it
    start_from: Model | None = None
    gsd_mm: float | None = None
    fruit_px: float | None = None  # a fruit's side, in images that are labelled with points
    # Further data sets of the same scale, and folders of images with no fruit, each with its
    # share of the training crops:
    extra: Mapping[Path, float] = field(default_factory=dict)
    fruitless: Mapping[Path, float] = field(default_factory=dict)
    val_from: Path | None = None  # another data set, whose val split is used in place of our own
    steps: int | None = None
    minutes: float | None = None
    batch_size: int = 8
    learning_rate: float | None = None
    seed: int = 0
    imagenet: bool = True  # whether a new SFHG-YOLO's backbone starts from ImageNet weights
    # For the model's card:
    training_data: str = ""
    terms: str = ""
    notes: str = ""
