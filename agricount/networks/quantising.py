"""A network whose convolutions work on 8-bit values, which processors multiply faster."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from agricount.networks.layers import Network

WEIGHT_LEVELS = 63  # 7 bits: without VNNI, a sum of two 8-bit products can overflow
Ranges = Mapping[str, np.ndarray]  # by layer: the least and most that enters it


class RoundedConv(nn.Module):
    """Rounds its input and weights as integer arithmetic does. Engines recognise the pattern."""

    def __init__(self, conv: nn.Conv2d, low: float, high: float) -> None:
        super().__init__()
        self.conv, self.step = conv, max(high - low, 1e-6) / 255
        self.zero = round(-low / self.step)
        self.weight_steps = nn.Buffer(_steps(conv.weight.detach()).flatten())
        self.weight_zeros = nn.Buffer(torch.zeros(conv.out_channels, dtype=torch.int32))

    def forward(self, features: Tensor) -> Tensor:
        features = torch.fake_quantize_per_tensor_affine(features, self.step, self.zero, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            self.conv.weight, self.weight_steps, self.weight_zeros, 0, -128, 127
        )
        return self.conv._conv_forward(features, weight, self.conv.bias)


def with_rounded_weights(network: Network) -> Network:
    """Rounding weights can move a count by 1%. Done once, it is the same for every engine."""
    network = copy.deepcopy(network)
    for _, block in _blocks(network):
        weight = block[0].get_parameter("weight").detach()
        weight.copy_((weight / _steps(weight)).round() * _steps(weight))
    return network


def measure_ranges(network: Network, images: Iterable[Tensor]) -> Ranges:
    """The values that enter each convolution: an image's usual extremes, not the rarest."""
    seen: dict[nn.Module, list[Tensor]] = {block: [] for _, block in _blocks(network)}

    def note(block: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[block].append(torch.stack(inputs[0].aminmax()))

    hooks = [block.register_forward_pre_hook(note) for block in seen]
    with torch.inference_mode():
        for image in images:
            network(image)
    for hook in hooks:
        hook.remove()
    ranges = {}
    for name, block in _blocks(network):
        lows, highs = torch.stack(seen[block]).T.numpy()
        low, high = min(np.quantile(lows, 0.1), 0), max(np.quantile(highs, 0.9), 0)
        ranges[name] = np.array([low, high], np.float32)
    return ranges


def quantised(network: Network, ranges: Ranges) -> Network:
    network = copy.deepcopy(network).eval()
    for name, block in _blocks(network):
        if name in ranges:
            fused = fuse_conv_bn_eval(cast(nn.Conv2d, block[0]), cast(nn.BatchNorm2d, block[1]))
            block[0], block[1] = RoundedConv(fused, *ranges[name].tolist()), nn.Identity()
    return network


def _steps(weight: Tensor) -> Tensor:
    return weight.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-8) / WEIGHT_LEVELS


def _blocks(network: Network) -> Iterator[tuple[str, nn.Sequential]]:
    """Those of a convolution and a batch norm. Attention and the heads keep their precision."""
    for name, block in list(network.named_modules()):
        if isinstance(block, nn.Sequential) and isinstance(block[0], nn.Conv2d):
            yield name, block
