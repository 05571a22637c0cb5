"""SFHG-YOLO (Yu, Wang, Guo and Liu, Sensors 23:9242): MobileNetV3, ACIFM, ISPA, a stride 4 head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from agricount.networks import mobilenet
from agricount.networks.layers import PathAggregation, conv, enlarge, scaled

NECK_CHANNELS = {4: 48, 8: 96, 16: 192, 32: 320}  # by stride, at width 1


class ContextFusion(nn.Module):
    """ACIFM: mixes up to three levels into the finest, with weights that it reads from them.

    `span` is the side, in cells of the finest level, over which the weights are pooled.
    """

    def __init__(self, inputs: Sequence[int], channels: int, span: int) -> None:
        super().__init__()
        self.span = span
        self.compress = nn.ModuleList(conv(count, channels) for count in inputs)
        self.descend = nn.ModuleList(conv(channels, channels) for _ in inputs[1:])
        self.align = nn.ModuleList(conv(channels, channels) for _ in inputs[1:])
        self.weigh = nn.Conv2d(len(inputs) * channels, len(inputs), 1)
        self.smooth = conv(channels, channels, 3)

    def forward(self, levels: list[Tensor]) -> Tensor:
        fused = [layer(level) for layer, level in zip(self.compress, levels, strict=True)]
        for coarse in reversed(range(1, len(fused))):
            context = self.descend[coarse - 1](fused[coarse])
            for fine in range(coarse):
                fused[fine] = fused[fine] + enlarge(context, 1 << coarse - fine)
        means = [functional.avg_pool2d(level, self.span >> n) for n, level in enumerate(fused)]
        weights = enlarge(self.weigh(torch.cat(means, dim=1)).softmax(dim=1), self.span)
        mixed = fused[0] * weights[:, :1]
        for n in range(1, len(fused)):
            mixed = mixed + enlarge(self.align[n - 1](fused[n]), 1 << n) * weights[:, n : n + 1]
        return self.smooth(mixed)


class SpatialAttention(nn.Module):
    """ISPA. The paper's 1xH and Wx1 kernels have a fixed length here, to suit any tile."""

    def __init__(self, channels: int, length: int = 7) -> None:
        super().__init__()
        self.summarise = nn.Conv2d(channels, 1, 1)
        self.spread = nn.Conv2d(3, 3, 7, padding=3, groups=3)
        self.along_row = nn.Conv2d(3, 1, (1, length), padding=(0, length // 2))
        self.along_column = nn.Conv2d(3, 1, (length, 1), padding=(length // 2, 0))

    def forward(self, features: Tensor) -> Tensor:
        summaries = features.amax(1, True), features.mean(1, True), self.summarise(features)
        spread = self.spread(torch.cat(summaries, dim=1))
        return features * (self.along_row(spread) * self.along_column(spread)).sigmoid()


class SfhgYolo(nn.Module):
    """`width` scales the neck alone, so that the backbone can start from ImageNet's weights."""

    def __init__(self, width: float, head_strides: Sequence[int], span_px: int) -> None:
        super().__init__()
        finest = head_strides[0]
        self.strides = [stride for stride in mobilenet.CHANNELS if stride >= finest]
        self.backbone = mobilenet.MobileNet(span_px)
        inputs = [mobilenet.CHANNELS[stride] for stride in self.strides]
        self.widths = [scaled(NECK_CHANNELS[stride], width) for stride in self.strides]
        self.fusion = ContextFusion(inputs[:3], self.widths[0], span_px // finest)
        self.attention = SpatialAttention(self.widths[0])
        inputs[0] = self.widths[0]
        self.neck = PathAggregation(inputs, self.widths, len(head_strides), partial=False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        by_stride = self.backbone(pixels)
        levels = [by_stride[stride] for stride in self.strides]
        return self.neck([self.attention(self.fusion(levels[:3])), *levels[1:]])
