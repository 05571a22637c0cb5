"""Scores a network while it trains, chooses its confidence, and keeps both within a time."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from agricount.detection.model_file import ModelCard
from agricount.detection.torch_engine import TorchEngine
from agricount.labels.labelled import sure
from agricount.labels.matching import REACH
from agricount.networks.layers import Network
from agricount.training import metrics
from agricount.training.augment import Example
from agricount.training.val_boxes import val_boxes

TIMED_PX = 512
BEYOND_THE_NETWORK = 2.0  # tiles overlap, and their boxes must be merged and matched


@dataclass(frozen=True)
class Validation:
    """Images to score a network on. `points` says that boxes are matched by their centres."""

    card: ModelCard
    examples: Sequence[Example]
    points: bool
    device: torch.device

    @property
    def fruit(self) -> int:
        return sum(len(sure(example.boxes)) for example in self.examples)

    @property
    def megapixels(self) -> float:
        return sum(map(_megapixels, self.examples))

    def within(self, megapixels: float, at_least: int = 0) -> Self:
        """A sample of the images, of no more than that size. The first of it has fruit."""
        order = np.random.default_rng(0).permutation(len(self.examples))
        shuffled = [self.examples[number] for number in order]
        first = next((n for n, e in enumerate(shuffled) if len(sure(e.boxes))), 0)
        shuffled = shuffled[first:] + shuffled[:first]
        fitting = int((np.cumsum(list(map(_megapixels, shuffled))) <= megapixels).sum())
        return replace(self, examples=shuffled[: max(fitting, at_least)])

    def scores(self, network: Network, confidence: float | None = None) -> dict[str, float]:
        """The figures at a `confidence`, which is by default the one that leaves the count
        unbiased. It is among them. With no images, there are none."""
        if not self.examples:
            return {}
        found = val_boxes(self.card, network, self.examples, self.device)
        truth = [example.boxes for example in self.examples]
        reaches = [REACH * self.card.fruit_px if self.points else None] * len(truth)
        confidence = confidence or metrics.unbiased_confidence(found, truth, reaches)
        scores = metrics.score(found, truth, self.card.classes, confidence, reaches)
        return scores.overall | {"confidence": confidence}


def seconds_per_megapixel(network: Network, device: torch.device) -> float:
    """About how long validation takes on this machine, as busy as it is now."""
    engine, tile = TorchEngine(network, device), np.zeros((1, TIMED_PX, TIMED_PX, 3), np.uint8)
    engine(tile)  # the first call is slow
    started = time.perf_counter()
    engine(tile)
    return BEYOND_THE_NETWORK * (time.perf_counter() - started) / (TIMED_PX**2 / 1e6)


def _megapixels(example: Example) -> float:
    return example.pixels.shape[0] * example.pixels.shape[1] / 1e6
