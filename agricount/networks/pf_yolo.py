"""PF-YOLO (Zhao, Li and Xu, Agriculture 14:1842): PAC3, and partial convolutions."""

from collections.abc import Sequence

from torch import Tensor, nn

from agricount.networks.layers import C3, PathAggregation, PyramidPooling, conv, scaled

CHANNELS = {2: 32, 4: 64, 8: 128, 16: 256, 32: 384, 64: 512}  # by stride, at width 1


class PfYolo(nn.Module):
    """`depths` gives the bottlenecks of each stage from stride 4 on, and so the coarsest stride."""

    def __init__(
        self, width: float, depths: Sequence[int], head_strides: Sequence[int], span_px: int
    ) -> None:
        super().__init__()
        channels = {stride: scaled(count, width) for stride, count in CHANNELS.items()}
        strides = [4 << n for n in range(len(depths))]
        self.stem = conv(3, channels[2], 3, 2)
        stages = []
        for stride, depth in zip(strides, depths, strict=True):
            stage = nn.Sequential(conv(channels[stride // 2], channels[stride], 3, 2))
            if depth:
                stage.append(C3(channels[stride], channels[stride], depth, span=span_px // stride))
            if stride == strides[-1] >= 32:  # a shallow network is for fruit that needs no context
                stage.append(PyramidPooling(channels[stride]))
            stages.append(stage)
        self.stages = nn.ModuleList(stages)
        self.widths = [channels[stride] for stride in strides if stride >= head_strides[0]]
        self.neck = PathAggregation(self.widths, self.widths, len(head_strides), partial=True)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        levels = [self.stem(pixels)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return self.neck(levels[-len(self.widths) :])
