"""The training loop. Each step draws from its own seed, so a resumed run continues exactly."""

import itertools
import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from agricount.networks.layers import Network
from agricount.runtime.outputs import whole_file
from agricount.runtime.progress import progress
from agricount.training.augment import Example, training_crop
from agricount.training.losses import detection_loss
from agricount.training.optimiser import make_optimisers

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 30
VALIDATIONS = 12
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

    def share_done(self, step: int, seconds: float) -> float:
        return max(step / (self.steps or np.inf), seconds / 60 / (self.minutes or np.inf))

    def rate(self, step: int, done: float) -> float:
        """A short warm-up, a plateau, and a straight fall."""
        return self.learning_rate * min(max((step + 1) / 50, done * 20), 1, (1.01 - done) / 0.7)


class Trainer:
    def __init__(self, network: Network, schedule: Schedule, device: torch.device) -> None:
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.schedule, self.device = schedule, device
        self.average = AveragedModel(self.network, use_buffers=True).eval()
        self.optimisers = make_optimisers(self.network)
        self.step, self.seconds = 0, 0.0
        self.history: History = []

    def run(
        self,
        examples: Sequence[Example],
        validate: Callable[[Network], dict[str, float]],
        checkpoint: Path,
    ) -> Network:
        """Returns the running average of the weights."""
        if checkpoint.exists():
            self._restore(checkpoint)
            log.info("Resuming at step %d.", self.step)
        saved = tick = time.monotonic()
        losses, steps = [], self.schedule.steps
        averaged: Network = self.average.module  # type: ignore[assignment]
        for _ in progress(itertools.count(), "Training", steps and steps - self.step):
            done = self.schedule.share_done(self.step, self.seconds)
            if done >= 1:
                break
            losses.append(self._learn(examples, done))
            if done * VALIDATIONS >= len(self.history) + 1:
                row = {"step": self.step, "loss": float(np.mean(losses)), **validate(averaged)}
                self.history.append(row)
                log.info("Step %(step)d: loss %(loss).3f, AP50 %(ap50).3f", row)
                losses.clear()
            self.seconds, tick = self.seconds + time.monotonic() - tick, time.monotonic()
            if tick - saved > CHECKPOINT_SECONDS:
                self._save(checkpoint)
                saved = tick
        return averaged

    def _learn(self, examples: Sequence[Example], done: float) -> float:
        schedule, rng = self.schedule, np.random.default_rng([self.schedule.seed, self.step])
        crops = [training_crop(examples, schedule.crop_px, rng) for _ in range(schedule.batch_size)]
        pixels = torch.from_numpy(np.stack([crop for crop, _ in crops])).to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_has_bf16(self.device)):
            levels = self.network(pixels.permute(0, 3, 1, 2).float())
        loss = detection_loss(levels, self.network.strides, [boxes for _, boxes in crops])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate(self.step, done) * group["pace"]
            optimiser.step()
            optimiser.zero_grad()
        self.step += 1
        self.average.multi_avg_fn = get_ema_multi_avg_fn(min(0.998, self.step / (self.step + 20)))
        self.average.update_parameters(self.network)
        return loss.item()

    def _save(self, path: Path) -> None:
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


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
