"""Training for a count that holds when the picture changes, and is nil on bare ground."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from agricount.detection.torch_engine import CPU
from agricount.networks.layers import Network
from agricount.runtime.outputs import whole_file
from agricount.runtime.workers import Workers
from agricount.training.augment import Example
from agricount.training.camera_effects import CHANGES, Effect, retaken, some_changes
from agricount.training.gradients import LEAST_DIVISOR, training_workers
from agricount.training.loop import Schedule, Trainer
from agricount.training.losses import summed_loss, varifocal
from pipelines.shipped.scenes import Scenes

RETAKEN_SHARE = 0.2  # of the crops that are not twins
LEAST_SCORE = 0.2  # no threshold is set below this, so lower scores need not be steady
BARE_MARGIN = 0.3  # on bare ground, logits are judged as if they were this much higher


@dataclass(frozen=True)
class Stage:
    """One run of training. Of each batch's `crops`, `twins` are shown again, retaken."""

    scenes: Scenes
    steps: int
    learning_rate: float
    seed: int = 0
    crops: int = 6
    twins: int = 3
    crop_px: int = 192
    steadiness: float = 3.0  # the weight of the gap between twins' counts
    frozen_norms: bool = False
    changes: Mapping[Effect, float] = field(default_factory=CHANGES.copy)  # between twins
    twin_lift: float = 0.0  # a retaken crop tends to score lower, so it is asked for this much more
    lifts: Mapping[Effect, float] = field(default_factory=dict)  # and this, for each change

    def run(self, network: Network, path: Path) -> Network:
        """Trains `network` and saves its weights at `path`, or loads those that are there."""
        if not path.exists():
            with training_workers() as workers:
                trainer = SteadyTrainer(network, self, workers)
                trained = trainer.run([], lambda _: {}, path.with_suffix(".checkpoint"))
            weights = {name: values.contiguous() for name, values in trained.state_dict().items()}
            with whole_file(path) as scratch:
                scratch.write_bytes(safetensors.torch.save(weights))
        network.load_state_dict(safetensors.torch.load_file(path))
        return network.eval()


class SteadyTrainer(Trainer):
    """For networks with one head."""

    def __init__(self, start: Network, stage: Stage, workers: Workers) -> None:
        schedule = Schedule(
            stage.steps,
            None,
            stage.crops,
            stage.crop_px,
            stage.learning_rate,
            stage.seed,
            stage.frozen_norms,
        )
        super().__init__(start, schedule, CPU, workers)
        self.stage = stage

    def set_gradients(self, examples: Sequence[Example]) -> float:
        """Draws on the stage's scenes, in place of `examples`."""
        stage, rng = self.stage, np.random.default_rng([self.stage.seed, self.step])
        bare = np.zeros(stage.crops, bool)
        bare[stage.twins :] = rng.random(stage.crops - stage.twins) < stage.scenes.bare
        drawn = [stage.scenes.draw(stage.crop_px, rng, is_bare) for is_bare in bare]
        crops = [retaken(crop, rng) if rng.random() < RETAKEN_SHARE else crop for crop, _ in drawn]
        lifts = []
        for crop in crops[: stage.twins]:
            changes = some_changes(rng, stage.changes)
            crops.append(retaken(crop, rng, changes))
            lifts.append([stage.twin_lift + sum(stage.lifts.get(c, 0) for c in changes)])
        labels = [boxes for _, boxes in drawn + drawn[: stage.twins]]

        [level] = self.network(torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).float())
        [stride] = self.network.strides
        on_bare = level[np.flatnonzero(bare), 0] + BARE_MARGIN
        extra = varifocal(on_bare, torch.zeros_like(on_bare)).sum()
        if stage.twins:
            gap = count_gap(level[: stage.twins], level[stage.crops :], stride, torch.tensor(lifts))
            extra = extra + stage.steadiness * gap
        usual, amount = summed_loss([level], [stride], labels)
        fruit = sum(map(len, labels))
        loss = usual / max(amount, LEAST_DIVISOR) + extra / max(fruit, LEAST_DIVISOR)
        loss.backward()
        return loss.item()


def count_gap(first: Tensor, second: Tensor, stride: int, lift: Tensor | float = 0.0) -> Tensor:
    """How far the counts in two head maps differ, summed over images and over all thresholds.

    That is the gap between their sorted scores. It does not ask that the same fruit be found, so a
    sharp photo may still be read better than a soft one.
    """
    peaks = _peak_scores(first, stride), _peak_scores(second, stride) - lift
    above = [scores.sort().values.clamp(min=LEAST_SCORE) for scores in peaks]
    return functional.smooth_l1_loss(*above, reduction="sum", beta=0.02)


def _peak_scores(level: Tensor, stride: int) -> Tensor:
    """(images, cells): each cell's score, or 0 where a neighbour claims its fruit more strongly."""
    images, _, rows, columns = level.shape
    logit, x, y, width, height = level[:, :5].detach().unbind(1)
    x, y = x + torch.arange(columns) * stride, y + torch.arange(rows)[:, None] * stride
    own = torch.stack([logit, x, y], dim=1)
    around = functional.unfold(functional.pad(own, (2, 2, 2, 2), value=-1e3), 5)
    stronger, dx, dy = (around.view(images, 3, 25, rows, columns) - own[:, :, None]).unbind(1)
    near = dx**2 + dy**2 < 0.35**2 * (width * height)[:, None]  # about where merging joins boxes
    return (level[:, 0].sigmoid() * ~((stronger > 0) & near).any(dim=1)).flatten(1)
