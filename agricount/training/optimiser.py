"""Muon for the convolutions and AdamW for the rest. Orthogonal steps learn more from each crop,
which is what a CPU is short of. torch.optim.Muon takes matrices only, and works in bf16."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # the coefficients of the iteration in `_orthogonal`
BACKBONE_PACE = 0.4
FEWEST_CHANNELS = 8  # in and out, for a convolution to be worth Muon
WEIGHT_DECAY = 0.05


class ConvMuon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal, with each convolution flattened to a matrix."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                direction = weight.grad.lerp(velocity, group["momentum"]).flatten(1)
                size = 0.2 * max(direction.shape) ** 0.5  # the size of an AdamW step
                weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
                weight.sub_(_orthogonal(direction).view(weight.shape), alpha=group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near to 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def make_optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Each group's `pace` scales the learning rate: an ImageNet backbone moves slowly."""
    for_muon: dict[float, list[Tensor]] = defaultdict(list)
    for_adam: dict[float, list[Tensor]] = defaultdict(list)
    for name, weight in network.named_parameters():
        mixes_channels = weight.ndim == 4 and min(weight.shape[:2]) >= FEWEST_CHANNELS
        by_pace = for_muon if mixes_channels and not name.startswith("heads") else for_adam
        by_pace[BACKBONE_PACE if ".backbone." in name else 1].append(weight)
    adam = torch.optim.AdamW(_groups(for_adam), betas=(0.9, 0.99), weight_decay=0, fused=True)
    return [ConvMuon(_groups(for_muon)), adam]


def _groups(by_pace: dict[float, list[Tensor]]) -> list[dict[str, Any]]:
    return [{"params": weights, "pace": pace} for pace, weights in by_pace.items()]
