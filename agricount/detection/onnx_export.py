"""A model as ONNX, with its boxes decoded, for other runtimes."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from agricount.detection.model_file import Model
from agricount.detection.model_writing import to_onnx
from agricount.detection.torch_engine import load_network
from agricount.networks.layers import Network
from agricount.runtime.outputs import whole_file


class Decoded(nn.Module):
    """Gives (batch, cells, 6): xmin, ymin, xmax, ymax, confidence and class, before merging."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        rows = []
        for level, stride in zip(self.network(pixels), self.network.strides, strict=True):
            ones = torch.ones_like(level[:, :1])
            cells = torch.cat([ones.cumsum(3), ones.cumsum(2)], 1) - 0.5
            centres, half = cells * stride + level[:, 1:3], level[:, 3:5] / 2
            confidence = level[:, :1].sigmoid()
            label = level[:, 5:].argmax(1, keepdim=True).float()
            rows.append(
                torch.cat([centres - half, centres + half, confidence, label], 1).flatten(2)
            )
        return torch.cat(rows, 2).transpose(1, 2)


def export_onnx(model: Model, output: Path) -> None:
    span_px = model.card.architecture.span_px
    graph = onnx.load_from_string(to_onnx(Decoded(load_network(model)), span_px, ["boxes"]))
    onnx.helper.set_model_props(graph, {"agricount": model.card.model_dump_json()})
    with whole_file(output) as scratch:
        onnx.save(graph, scratch)
