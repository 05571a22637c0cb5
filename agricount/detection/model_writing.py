"""Writes a model file, with the graphs that let a CPU run it without torch."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import nn

from agricount.detection.model_file import (
    FLOAT_GRAPH,
    FORMAT_VERSION,
    INT8_GRAPH,
    RANGE_SUFFIX,
    ModelCard,
)
from agricount.detection.torch_engine import build_network
from agricount.networks.layers import Network
from agricount.networks.quantising import Ranges, quantised
from agricount.runtime.outputs import whole_file


def write_model(path: Path, card: ModelCard, arrays: Mapping[str, np.ndarray]) -> None:
    """`arrays` has the weights and, under names that end in RANGE_SUFFIX, any int8 ranges."""
    network = build_network(card.architecture, len(card.classes))
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})
    ranges = {
        name.removesuffix(RANGE_SUFFIX): values
        for name, values in arrays.items()
        if name.endswith(RANGE_SUFFIX)
    }
    packed = {name: np.array(values, order="C") for name, values in arrays.items()}
    packed |= graphs_of(network, card, ranges)
    card = card.model_copy(update={"format_version": FORMAT_VERSION})
    with whole_file(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(packed, {"agricount": card.model_dump_json()}))


def graphs_of(network: Network, card: ModelCard, ranges: Ranges) -> dict[str, np.ndarray]:
    """What `Model.graphs` returns. Without `ranges` there is no int8 graph."""
    span_px = card.architecture.span_px
    outputs = [f"stride_{stride}" for stride in card.architecture.head_strides]
    graphs = {FLOAT_GRAPH: to_onnx(network, span_px, outputs, with_weights=False)}
    if ranges:
        graphs[INT8_GRAPH] = to_onnx(quantised(network, ranges), span_px, outputs)
    return {name: np.frombuffer(graph, np.uint8) for name, graph in graphs.items()}


def to_onnx(
    module: nn.Module, span_px: int, outputs: list[str], with_weights: bool = True
) -> bytes:
    """A graph of any batch, and any rows and columns that are multiples of `span_px`.

    Without its weights, it takes them as further inputs, named as in the module.
    """
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing is deprecated, but ten times as quick
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, 3, 2 * span_px, 2 * span_px),),
            stream,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            export_params=with_weights,
            do_constant_folding=with_weights,
            input_names=["pixels"],
            output_names=outputs,
            dynamic_axes={"pixels": {0: "batch", 2: "rows", 3: "columns"}},
        )
    return stream.getvalue()
