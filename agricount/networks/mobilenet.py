"""MobileNetV3-Small with coordinate attention in place of squeeze-and-excitation."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from agricount.networks.layers import CoordinateAttention, conv

# Per stage and block: kernel, expanded channels, outputs, stride, attention's hidden channels.
STAGES = (
    ((3, 16, 16, 2, 8),),
    ((3, 72, 24, 2, 0), (3, 88, 24, 1, 0)),
    ((5, 96, 40, 2, 24), (5, 240, 40, 1, 64), (5, 240, 40, 1, 64)),
    ((5, 120, 48, 1, 32), (5, 144, 48, 1, 40)),
    ((5, 288, 96, 2, 72), (5, 576, 96, 1, 144), (5, 576, 96, 1, 144)),
)
CHANNELS = {4: 16, 8: 24, 16: 48, 32: 96}  # by stride

# From the layer names of the published ImageNet weights to ours.
RENAMES = (
    (r"^conv_stem", "stem.0"),
    (r"^bn1", "stem.1"),
    (r"^(blocks\.0\.0)\.conv_pw", r"\1.project.0"),
    (r"^(blocks\.0\.0)\.bn1", r"\1.spatial.1"),
    (r"^(blocks\.0\.0)\.bn2", r"\1.project.1"),
    ("conv_pwl", "project.0"),
    ("conv_pw", "expand.0"),
    ("conv_dw", "spatial.0"),
    ("bn1", "expand.1"),
    ("bn2", "spatial.1"),
    ("bn3", "project.1"),
    ("se.conv_reduce", "attention.reduce"),
    ("se.conv_expand", "attention.along_row"),
)


class BneckCa(nn.Module):
    def __init__(self, inputs: int, shape: tuple[int, int, int, int, int], span: int) -> None:
        super().__init__()
        kernel, expanded, outputs, stride, hidden = shape
        activation = nn.Hardswish if kernel == 5 else nn.ReLU
        self.residual = stride == 1 and inputs == outputs
        self.expand = (
            conv(inputs, expanded, activation=activation) if expanded != inputs else nn.Identity()
        )
        self.spatial = conv(expanded, expanded, kernel, stride, expanded, activation)
        self.attention = CoordinateAttention(expanded, hidden, span) if hidden else nn.Identity()
        self.project = conv(expanded, outputs, activation=nn.Identity)

    def forward(self, features: Tensor) -> Tensor:
        result = self.project(self.attention(self.spatial(self.expand(features))))
        return result + features if self.residual else result


class MobileNet(nn.Module):
    """Gives the last features at each stride."""

    def __init__(self, span_px: int) -> None:
        super().__init__()
        self.stem = conv(3, 16, 3, 2, activation=nn.Hardswish)
        self.blocks = nn.ModuleList()
        self.strides: list[int] = []
        channels, stride = 16, 2
        for stage in STAGES:
            stride *= stage[0][3]
            blocks = nn.Sequential()
            for shape in stage:
                blocks.append(BneckCa(channels, shape, span_px // stride))
                channels = shape[2]
            self.blocks.append(blocks)
            self.strides.append(stride)

    def forward(self, pixels: Tensor) -> dict[int, Tensor]:
        features, levels = self.stem(pixels), {}
        for stride, stage in zip(self.strides, self.blocks, strict=True):
            levels[stride] = features = stage(features)
        return levels

    def adopt_imagenet(self, published: Mapping[str, Tensor]) -> None:
        """The row gate takes over squeeze-and-excitation, and the column gate starts open."""
        weights = self.state_dict()
        for name, values in published.items():
            for pattern, ours in RENAMES:
                name = re.sub(pattern, ours, name)
            if name in weights:
                weights[name] = values
        for name, values in weights.items():
            if "along_column" in name:
                weights[name] = torch.full_like(values, 2.8 if name.endswith("bias") else 0.0)
        self.load_state_dict(weights)
