"""The training loop. Each crop draws from its own seed, so a resumed run continues exactly."""

import copy
import itertools
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from agricount.networks.layers import Network
from agricount.runtime.outputs import whole_file
from agricount.runtime.progress import Progress, progress
from agricount.runtime.workers import Workers
from agricount.training.augment import Example, training_crop
from agricount.training.gradients import SharedBatch
from agricount.training.optimiser import make_optimisers

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30
CURVE_POINTS = 12
WARM_UP_STEPS, WARM_UP_SHARE = 50, 0.05  # whichever ends first
FALLING_SHARE = 0.7
LONGEST_GRADIENT = 10
SLOWEST_AVERAGE = 0.998
FEWEST_CROPS_TO_NORMALISE = 4  # batch norm's statistics are too noisy with fewer
History = list[dict[str, float]]


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `minutes`, whichever comes first."""

    steps: int | None
    minutes: float | None
    batch_size: int
    crop_px: int
    learning_rate: float
    seed: int
    frozen_norms: bool = False  # batch norm keeps the statistics that it started with

    def share_done(self, step: int, seconds: float) -> float:
        return max(step / (self.steps or np.inf), seconds / 60 / (self.minutes or np.inf))

    def rate(self, step: int, done: float) -> float:
        """The learning rate: a short warm-up, a plateau, and a straight fall to nearly 0."""
        rising = max((step + 1) / WARM_UP_STEPS, done / WARM_UP_SHARE)
        falling = (1.01 - done) / FALLING_SHARE
        return self.learning_rate * min(rising, 1, falling)


class Trainer:
    """Trains a copy of a network, and keeps a running average of its weights."""

    def __init__(
        self, start: Network, schedule: Schedule, device: torch.device, workers: Workers
    ) -> None:
        self.network = copy.deepcopy(start).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network.train(not schedule.frozen_norms)
        self.schedule, self.device, self.workers = schedule, device, workers
        self.average = AveragedModel(self.network, use_buffers=True).eval()
        self.optimisers = make_optimisers(self.network)
        self.batch = SharedBatch(self.network, workers, self._shares())
        self.step, self.seconds = 0, 0.0
        self.history: History = []

    def run(
        self,
        examples: Sequence[Example],
        validate: Callable[[Network], dict[str, float]],
        checkpoint: Path,
        on_progress: Progress | None = None,
    ) -> Network:
        """Returns the running average of the weights."""
        if checkpoint.exists():
            self._restore(checkpoint)
            log.info("Resuming at step %d.", self.step)
        saved = time.monotonic()
        began = saved - self.seconds
        losses, steps = [], self.schedule.steps
        averaged: Network = self.average.module  # type: ignore[assignment]
        for _ in progress(itertools.count(), "Training", steps and steps - self.step):
            done = self.schedule.share_done(self.step, self.seconds)
            if on_progress:
                on_progress(min(done, 1.0))
            if done >= 1:
                break
            losses.append(self._learn(examples, done))
            if done * CURVE_POINTS >= len(self.history) + 1:
                self._record(float(np.mean(losses)), validate(averaged))
                losses.clear()
            self.seconds = time.monotonic() - began
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                self._save(checkpoint)
                saved = time.monotonic()
        return averaged

    def set_gradients(self, examples: Sequence[Example]) -> float:
        """Draws this step's crops, gives the network their gradients, and returns their loss."""
        schedule = self.schedule
        seeds = ([schedule.seed, self.step, number] for number in range(schedule.batch_size))
        crops = self.workers.run(
            partial(training_crop, examples, schedule.crop_px, np.random.default_rng(seed))
            for seed in seeds
        )
        return self.batch.set_gradients(list(crops))

    def _shares(self) -> int:
        """How many cores a batch is shared between."""
        if self.device.type != "cpu":
            return 1
        fewest = 2 if self.schedule.frozen_norms else FEWEST_CROPS_TO_NORMALISE
        return max(1, min(self.workers.count, self.schedule.batch_size // fewest))

    def _learn(self, examples: Sequence[Example], done: float) -> float:
        """Takes one step, and returns its loss."""
        loss = self.set_gradients(examples)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), LONGEST_GRADIENT)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self.schedule.rate(self.step, done) * group["pace"]
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        # At first the average forgets quickly, or it would hold on to the starting weights.
        decay = min(SLOWEST_AVERAGE, self.step / (self.step + 20))
        self.average.multi_avg_fn = get_ema_multi_avg_fn(decay)
        self.average.update_parameters(self.network)
        return loss

    def _record(self, loss: float, scores: dict[str, float]) -> None:
        self.history.append({"step": self.step, "loss": loss, **scores})
        on_val = f", AP50 {scores['ap50']:.3f}" if scores else ""
        log.info("Step %d: loss %.3f%s", self.step, loss, on_val)

    def _save(self, path: Path) -> None:
        """An optimiser's tensors are named OPTIMISER/WEIGHT/KEY, the first two by number."""
        tensors = dict(self._modules().state_dict())
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        position = json.dumps([self.step, self.seconds, self.history])
        with whole_file(path) as scratch:
            scratch.write_bytes(safetensors.torch.save(packed, {"position": position}))

    def _restore(self, path: Path) -> None:
        with safetensors.safe_open(path, "pt") as stored:
            self.step, self.seconds, self.history = json.loads(stored.metadata()["position"])
        tensors = safetensors.torch.load_file(path)
        self._modules().load_state_dict({k: v for k, v in tensors.items() if "/" not in k})
        for name in filter(lambda name: "/" in name, tensors):
            number, index, key = name.split("/")
            optimiser = self.optimisers[int(number)]
            weight = [w for group in optimiser.param_groups for w in group["params"]][int(index)]
            value = tensors[name].to(self.device)
            # Fused AdamW needs its state laid out in memory as the weight is.
            optimiser.state[weight][key] = (
                torch.empty_like(weight).copy_(value) if value.ndim else value
            )

    def _modules(self) -> torch.nn.Module:
        return torch.nn.ModuleDict({"network": self.network, "average": self.average})
