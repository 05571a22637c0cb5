"""Holds labelled images at the network's scale, and says how often to draw each."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from agricount.detection.detector import resample
from agricount.detection.model_file import ModelCard
from agricount.imagery.pixels import read_upright
from agricount.labels.labelled import LabelledImage, sure
from agricount.runtime.outputs import publishing
from agricount.runtime.progress import progress
from agricount.training.augment import Example
from agricount.training.card import network_scale

MOST_FRUITLESS_SHARE = 0.25  # of a data set's crops


def load_examples(images: Sequence[LabelledImage], card: ModelCard, cache: Path) -> list[Example]:
    """An example for each image, whose weight is its area.

    The pixels of all are mapped from the one file `cache`, so that whole frames need not fit in
    memory, and thousands of tiles need one file descriptor.
    """
    if not images:
        return []
    scales, index = [network_scale(card, image) for image in images], cache.with_suffix(".json")
    if not index.exists():
        _write_cache(images, scales, cache, index)
    shapes = json.loads(index.read_text())
    ends = np.cumsum(np.prod(shapes, axis=1))
    pieces = np.split(np.asarray(np.memmap(cache, np.uint8, "r")), ends[:-1])
    return [
        Example(piece.reshape(shape), image.boxes.scaled(scale), shape[0] * shape[1])
        for image, scale, piece, shape in zip(images, scales, pieces, shapes, strict=True)
    ]


def with_share(examples: Sequence[Example], share: float) -> list[Example]:
    """The examples of one data set, with weights that add up to `share`.

    Bare ground is quick to label and quick to learn, so it may not crowd out the fruit.
    """
    weights = np.array([example.weight for example in examples], float)
    weights /= weights.sum()
    bare = np.array([not len(sure(example.boxes)) for example in examples])
    if not bare.all() and weights[bare].sum() > MOST_FRUITLESS_SHARE:
        weights[bare] *= MOST_FRUITLESS_SHARE / weights[bare].sum()
        weights[~bare] *= (1 - MOST_FRUITLESS_SHARE) / weights[~bare].sum()
    return [replace(e, weight=w * share) for e, w in zip(examples, weights, strict=True)]


def _write_cache(
    images: Sequence[LabelledImage], scales: Sequence[float], cache: Path, index: Path
) -> None:
    shapes = []
    with publishing() as drafts:
        with drafts.of(cache).open("wb") as stream:
            for image, scale in zip(progress(images, "Reading images"), scales, strict=True):
                pixels = resample(read_upright(image.path), scale)
                stream.write(pixels.tobytes())
                shapes.append(pixels.shape)
        drafts.of(index).write_text(json.dumps(shapes))
