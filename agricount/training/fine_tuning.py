"""The short training run behind the review page's button."""

from dataclasses import replace
from pathlib import Path

from agricount.detection.model_file import Model
from agricount.labels.labelled import Labels
from agricount.labels.splits import TRAIN
from agricount.runtime.progress import Progress
from agricount.training.dataset import Dataset
from agricount.training.recipe import Recipe
from agricount.training.train import train


def fine_tune(
    labels: Labels,
    parent: Model | None,
    output: Path,
    minutes: float = 2.0,
    on_progress: Progress | None = None,
    *,
    steps: int | None = None,
    device: str = "auto",
) -> Model:
    """Trains on every image of `labels`, from `parent` or, for a new crop, from nothing.

    The model replaces `output`. It has the parent's classes and terms, and no accuracy on its
    card: score it on images that were not given here. `on_progress` is called with the share that
    is done, from 0 to 1, and may raise an exception to stop the run.
    """
    everything = replace(labels, images=[replace(image, split=TRAIN) for image in labels.images])
    recipe = Recipe(
        Dataset("Reviewed patches", everything), start_from=parent, steps=steps, minutes=minutes
    )
    return train(recipe, output, device, overwrite=True, on_progress=on_progress)
