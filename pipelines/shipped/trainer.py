"""Training for a count that holds when the picture changes, and is nil on bare ground."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from agricount.detection.torch_engine import torch_device
from agricount.geometry.boxes import Boxes
from agricount.networks.layers import Network
from agricount.runtime.outputs import whole_file
from agricount.runtime.workers import Workers
from agricount.training.augment import Example
from agricount.training.gradients import LEAST_DIVISOR, head_maps, training_workers
from agricount.training.loop import Schedule, Trainer
from agricount.training.losses import summed_loss, varifocal
from pipelines.shipped.batches import Batches

LEAST_SCORE = 0.2  # no threshold is set below this, so lower scores need not be steady
BARE_MARGIN = 0.3  # on bare ground, logits are judged as if they were this much higher


@dataclass(frozen=True)
class Stage:
    """One run of training."""

    batches: Batches
    steps: int
    learning_rate: float
    seed: int = 0
    steadiness: float = 3.0  # the weight of the gap between twins' counts
    frozen_norms: bool = False
    twin_lift: float = 0.0  # a retaken crop tends to score lower, so it is asked for this much more

    def run(self, network: Network, path: Path) -> Network:
        """Trains `network` and saves its weights at `path`, or loads those that are there."""
        if not path.exists():
            with training_workers() as workers:
                trainer = SteadyTrainer(network, self, workers)
                trained = trainer.run([], lambda _: {}, path.with_suffix(".checkpoint"))
            weights = {name: v.cpu().contiguous() for name, v in trained.state_dict().items()}
            with whole_file(path) as scratch:
                scratch.write_bytes(safetensors.torch.save(weights))
        network.load_state_dict(safetensors.torch.load_file(path))
        return network.eval()


class SteadyTrainer(Trainer):
    """For networks with one head."""

    def __init__(self, start: Network, stage: Stage, workers: Workers) -> None:
        schedule = Schedule(
            steps=stage.steps,
            minutes=None,
            batch_size=1,  # no batch is shared between cores, which are busy drawing the next
            crop_px=stage.batches.crop_px,
            learning_rate=stage.learning_rate,
            seed=stage.seed,
            frozen_norms=stage.frozen_norms,
        )
        super().__init__(start, schedule, torch_device("auto"), workers)
        self.stage = stage

    @cached_property
    def coming(self) -> Iterator[tuple[Tensor, list[Boxes]]]:
        return self.stage.batches.drawn(self.stage.seed, range(self.step, self.stage.steps))

    def set_gradients(self, examples: Sequence[Example]) -> float:
        """Draws on the stage's batches, in place of `examples`."""
        stage, batches, [stride] = self.stage, self.stage.batches, self.network.strides
        crops, labels = next(self.coming)
        [level] = head_maps(self.network, crops)
        plants, bare, twins = level.split([batches.plants, batches.bare, batches.twins])
        usual, amount = summed_loss([level], [stride], labels)

        extra = varifocal(bare[:, 0] + BARE_MARGIN, torch.zeros_like(bare[:, 0])).sum()
        if batches.twins:
            gap = count_gap(plants[: batches.twins], twins, stride, stage.twin_lift)
            extra = extra + stage.steadiness * gap
        fruit = sum(map(len, labels))
        loss = usual / max(amount, LEAST_DIVISOR) + extra / max(fruit, LEAST_DIVISOR)
        loss.backward()
        return loss.item()


def count_gap(first: Tensor, second: Tensor, stride: int, lift: float = 0.0) -> Tensor:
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
    x = x + torch.arange(columns, device=level.device) * stride
    y = y + torch.arange(rows, device=level.device)[:, None] * stride
    own = torch.stack([logit, x, y], dim=1)
    around = functional.unfold(functional.pad(own, (2, 2, 2, 2), value=-1e3), 5)
    stronger, dx, dy = (around.view(images, 3, 25, rows, columns) - own[:, :, None]).unbind(1)
    near = dx**2 + dy**2 < 0.35**2 * (width * height)[:, None]  # about where merging joins boxes
    return (level[:, 0].sigmoid() * ~((stronger > 0) & near).any(dim=1)).flatten(1)
