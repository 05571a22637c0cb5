"""The rendered images that the recipes train on. Each set is drawn once, and kept."""

from pathlib import Path

from agricount.detection.model_file import ModelCard
from agricount.labels.formats import read_labels
from agricount.training.augment import Example
from pipelines.shipped import RUNS, sources
from sample_flights.renderer.training_set import write_training_set

RENDERS = {  # how many images of each subject, and their seed
    "blueberry": (500, 3),
    "blueberry-noon": (200, 4),
    "ground": (80, 3),
    "pineapple": (300, 3),
}


def rendered(subject: str, card: ModelCard) -> list[Example]:
    images = read_labels(_folder(subject)).renumbered(card.classes)
    return sources.loaded(images, card.plain_scale)


def rendered_as_ground(subject: str) -> list[Example]:
    return sources.fruitless(_folder(subject) / "images/train")


def _folder(subject: str) -> Path:
    folder = RUNS / "rendered" / subject
    if not (folder / "classes.txt").exists():
        write_training_set(folder, subject, *RENDERS[subject])
    return folder
