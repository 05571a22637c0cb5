"""Shares a batch between the processor's cores, without making them wait for each other.

Torch's own threads meet after every layer, and spin while they wait. With networks this small,
one busy core then stalls them all. Here each core takes some crops through the whole network.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from agricount.geometry.boxes import Boxes
from agricount.networks.layers import Network
from agricount.runtime.workers import MAX_DEFAULT_CORES, Workers, start_workers
from agricount.training.losses import summed_loss

Crop = tuple[np.ndarray, Boxes]
LEAST_DIVISOR = 16.0  # keeps a batch with little fruit from taking a large step


@contextmanager
def training_workers() -> Iterator[Workers]:
    """A thread for each core that torch would have used, while torch itself keeps to one."""
    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with start_workers(min(cores, MAX_DEFAULT_CORES)) as workers:
            yield workers
    finally:
        torch.set_num_threads(cores)


class SharedBatch:
    """Finds a batch's gradient in `shares` parts at once."""

    def __init__(self, network: Network, workers: Workers, shares: int) -> None:
        self.weights, self.workers = list(network.parameters()), workers
        # Each twin has the very same weights, but batch-norm statistics of its own.
        twins = (
            copy.deepcopy(network, {id(weight): weight for weight in self.weights})
            for _ in range(shares - 1)
        )
        self.networks = [network, *twins]

    def set_gradients(self, crops: Sequence[Crop]) -> float:
        """Sets each weight's `grad`, and returns the loss per fruit."""
        count = len(self.networks)
        tasks = [partial(self._part, net, crops[n::count]) for n, net in enumerate(self.networks)]
        results = self.workers.run(tasks) if count > 1 else [tasks[0]()]
        losses, amounts, gradients = zip(*results, strict=True)
        divisor = max(sum(amounts), LEAST_DIVISOR)
        for weight, *parts in zip(self.weights, *gradients, strict=True):
            # The fused optimiser needs a gradient laid out in memory as its weight is.
            weight.grad = torch.empty_like(weight).copy_(sum(parts[1:], parts[0])).div_(divisor)
        return float(sum(losses) / divisor)

    def _part(
        self, network: Network, crops: Sequence[Crop]
    ) -> tuple[float, float, Sequence[Tensor]]:
        """The summed loss of some crops, the amount of fruit in them, and the loss's gradients."""
        levels = head_maps(network, torch.from_numpy(np.stack([crop for crop, _ in crops])))
        loss, amount = summed_loss(levels, network.strides, [boxes for _, boxes in crops])
        return loss.item(), amount, torch.autograd.grad(loss, self.weights)


def head_maps(network: Network, crops: Tensor) -> list[Tensor]:
    """Runs the network on uint8 crops, channels last, in 16 bits where those are quicker."""
    device = next(network.parameters()).device
    with torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)):
        levels = network(crops.to(device).permute(0, 3, 1, 2).float())
    return [level.float() for level in levels]


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
