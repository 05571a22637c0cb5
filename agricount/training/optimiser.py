"""Muon for the convolutions and AdamW for the rest. Orthogonal steps learn more from each crop,
which is what a CPU is short of. torch.optim.Muon takes matrices only, and works in bf16."""

from typing import Any

import torch
from torch import Tensor, nn

NEWTON_SCHULZ = 3.4445, -4.775, 2.0315
WEIGHT_DECAY = 0.05


class ConvMuon(torch.optim.Optimizer):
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
    dense: dict[float, list[Tensor]] = {}
    rest: dict[float, list[Tensor]] = {}
    for name, weight in network.named_parameters():
        mixes = weight.ndim == 4 and min(weight.shape[:2]) >= 8 and not name.startswith("heads")
        (dense if mixes else rest).setdefault(0.4 if ".backbone." in name else 1, []).append(weight)
    muon, adam = (
        [{"params": weights, "pace": pace} for pace, weights in groups.items()]
        for groups in (dense, rest)
    )
    return [ConvMuon(muon), torch.optim.AdamW(adam, betas=(0.9, 0.99), weight_decay=0, fused=True)]
