"""Layers that both networks use."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

Activation = Callable[[], nn.Module]


def conv(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
    activation: Activation = nn.ReLU,
) -> nn.Sequential:
    """Convolution, batch norm and activation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        activation(),
    )


def scaled(channels: int, width: float) -> int:
    """A channel count that fills whole vector registers."""
    return max(8, round(channels * width / 8) * 8)


def enlarge(features: Tensor, factor: int | tuple[int, int] = 2) -> Tensor:
    rows, columns = (factor, factor) if isinstance(factor, int) else factor
    return functional.interpolate(features, scale_factor=(float(rows), float(columns)))


class CoordinateAttention(nn.Module):
    """Gates each channel by its mean along the row and along the column.

    The papers average over the whole tile, which makes a fruit's score depend on the tile's size.
    Here a strip is `span` cells long.
    """

    def __init__(self, channels: int, hidden: int, span: int) -> None:
        super().__init__()
        self.span = span
        self.reduce = nn.Conv2d(channels, hidden, 1)
        self.along_row = nn.Conv2d(hidden, channels, 1)
        self.along_column = nn.Conv2d(hidden, channels, 1)
        for gate in self.along_row, self.along_column:
            nn.init.constant_(gate.get_parameter("bias"), 2.0)  # nearly open at first

    def forward(self, features: Tensor) -> Tensor:
        gated = features
        for gate, strip in (self.along_row, (1, self.span)), (self.along_column, (self.span, 1)):
            summary = self.reduce(functional.avg_pool2d(features, strip)).relu()
            # A hard sigmoid, spelt out so that OpenVINO fuses it and keeps its memory layout.
            gated = gated * enlarge((gate(summary) / 6 + 0.5).clamp(0, 1), strip)
        return gated


class PartialConv(nn.Module):
    """PF-YOLO's fast convolution: 3x3 over a quarter of the channels, the rest untouched."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sizes = [channels // 4, channels - channels // 4]
        self.conv = conv(channels // 4, channels // 4, 3)

    def forward(self, features: Tensor) -> Tensor:
        quarter, rest = features.split(self.sizes, dim=1)
        return torch.cat([self.conv(quarter), rest], dim=1)


class Bottleneck(nn.Module):
    def __init__(self, channels: int, partial: bool) -> None:
        super().__init__()
        self.layers = (
            nn.Sequential(
                PartialConv(channels), conv(channels, 2 * channels), conv(2 * channels, channels)
            )
            if partial
            else nn.Sequential(conv(channels, channels), conv(channels, channels, 3))
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)


class C3(nn.Module):
    """A cross-stage block. With `span` it is PAC3: attention follows the concatenation."""

    def __init__(
        self, inputs: int, outputs: int, depth: int = 1, partial: bool = False, span: int = 0
    ) -> None:
        super().__init__()
        half = outputs // 2
        self.deep = nn.Sequential(
            conv(inputs, half), *(Bottleneck(half, partial) for _ in range(depth))
        )
        self.bypass = conv(inputs, half)
        self.attention = (
            CoordinateAttention(outputs, max(8, outputs // 32), span) if span else nn.Identity()
        )
        self.merge = conv(outputs, outputs)

    def forward(self, features: Tensor) -> Tensor:
        joined = torch.cat([self.deep(features), self.bypass(features)], dim=1)
        return self.merge(self.attention(joined))


class PyramidPooling(nn.Module):
    """Context from three nested max pools (SPPF)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = conv(channels, channels // 2)
        self.merge = conv(channels * 2, channels)

    def forward(self, features: Tensor) -> Tensor:
        pooled = [self.reduce(features)]
        for _ in range(3):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        return self.merge(torch.cat(pooled, dim=1))


class PathAggregation(nn.Module):
    """The neck: top-down to the finest level, then bottom-up as far as the coarsest head.

    Levels are listed finest first, and so are the `heads` outputs.
    """

    def __init__(
        self, inputs: Sequence[int], widths: Sequence[int], heads: int, partial: bool
    ) -> None:
        super().__init__()
        steps = range(len(inputs) - 1)
        above = [*widths[1:-1], inputs[-1]]
        self.lateral = nn.ModuleList(conv(above[n], widths[n]) for n in steps)
        self.top_down = nn.ModuleList(
            C3(inputs[n] + widths[n], widths[n], partial=partial) for n in steps
        )
        self.shrink = nn.ModuleList(conv(widths[n], widths[n], 3, 2) for n in range(heads - 1))
        self.bottom_up = nn.ModuleList(
            C3(2 * widths[n], widths[n + 1], partial=partial) for n in range(heads - 1)
        )

    def forward(self, levels: list[Tensor]) -> list[Tensor]:
        features = levels[-1]
        laterals: list[Tensor] = []
        for n in reversed(range(len(levels) - 1)):
            laterals.insert(0, self.lateral[n](features))
            features = self.top_down[n](torch.cat([enlarge(laterals[0]), levels[n]], dim=1))
        outputs = [features]
        for shrink, block, lateral in zip(self.shrink, self.bottom_up, laterals, strict=False):
            outputs.append(block(torch.cat([shrink(outputs[-1]), lateral], dim=1)))
        return outputs


class Head(nn.Module):
    """Anchor-free. Per cell: a confidence logit; the box's offset from the cell's centre and its
    size, in pixels; a logit per class.

    Confidence is apart from class, so that a berry of doubtful ripeness is still counted.
    """

    def __init__(self, channels: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.locate = nn.Conv2d(channels, 5, 1)
        self.classify = nn.Conv2d(channels, classes, 1)
        nn.init.normal_(self.locate.weight, std=0.01)
        with torch.no_grad():
            start = [-4.0, 0.0, 0.0, math.log(2), math.log(2)]
            self.locate.get_parameter("bias").copy_(torch.tensor(start))

    def forward(self, features: Tensor) -> Tensor:
        confidence, offset, log_size = self.locate(features).split([1, 2, 2], dim=1)
        size = log_size.clamp(max=6).exp() * self.stride
        return torch.cat([confidence, offset * self.stride, size, self.classify(features)], dim=1)


class Network(nn.Module):
    """RGB in 0..255, shaped (batch, 3, rows, columns), to one map per head, finest first.

    Rows and columns are multiples of the architecture's `span_px`.
    """

    def __init__(
        self, body: nn.Module, widths: Sequence[int], strides: Sequence[int], classes: int
    ) -> None:
        super().__init__()
        self.body = body
        self.strides = tuple(strides)
        self.heads = nn.ModuleList(
            Head(width, classes, stride) for width, stride in zip(widths, strides, strict=False)
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = self.body((pixels - 114.0) / 58.0)  # ImageNet's mean and spread
        return [head(level) for head, level in zip(self.heads, levels, strict=True)]
