"""A stage's batches, which other processes draw ahead so that training need not wait."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from agricount.geometry.boxes import Boxes
from agricount.training.camera_effects import CHANGES, Effect, retaken, some_changes
from pipelines.shipped.scenes import Scenes

RETAKEN_SHARE = 0.2  # of the crops that are not twins
MOST_PROCESSES = 12


@dataclass(frozen=True)
class Batches:
    """Each has crops of `plants`, then `bare` ones, then the first `twins` of all, retaken."""

    scenes: Scenes
    plants: int
    bare: int
    twins: int
    crop_px: int = 192
    changes: Mapping[Effect, float] = field(default_factory=CHANGES.copy)  # between twins

    def __getitem__(self, seed: tuple[int, int]) -> tuple[Tensor, list[Boxes]]:
        rng = np.random.default_rng(seed)
        crops, labels = [], []
        for number in range(self.plants + self.bare):
            crop, boxes = self.scenes.draw(self.crop_px, rng, bare=number >= self.plants)
            crops.append(retaken(crop, rng) if rng.random() < RETAKEN_SHARE else crop)
            labels.append(boxes)
        crops += [retaken(c, rng, some_changes(rng, self.changes)) for c in crops[: self.twins]]
        return torch.from_numpy(np.stack(crops)), labels + labels[: self.twins]

    def drawn(self, seed: int, steps: range) -> Iterator[tuple[Tensor, list[Boxes]]]:
        """The same for a seed and a step, however many processes draw them."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=[(seed, step) for step in steps],
            num_workers=min(os.cpu_count() - 1, MOST_PROCESSES),
            worker_init_fn=_stay_behind_training,
        )
        return iter(loader)


def _stay_behind_training(_: int) -> None:
    cv2.setNumThreads(0)
    os.nice(10)
