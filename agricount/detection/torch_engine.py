"""Everything in detection that needs torch: building a network, running it, exporting it."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from agricount.detection.model_file import Architecture, Model
from agricount.networks.layers import Network
from agricount.networks.pf_yolo import PfYolo
from agricount.networks.sfhg_yolo import SfhgYolo
from agricount.runtime.errors import AgricountError


def build_network(architecture: Architecture, classes: int) -> Network:
    width, strides, span_px = architecture.width, architecture.head_strides, architecture.span_px
    body = (
        PfYolo(width, architecture.depths, strides, span_px)
        if architecture.name == "pf-yolo"
        else SfhgYolo(width, strides, span_px)
    )
    return Network(body, body.widths, strides, classes)


def load_network(model: Model) -> Network:
    network = build_network(model.card.architecture, len(model.card.classes))
    try:
        network.load_state_dict({name: torch.tensor(v) for name, v in model.weights().items()})
    except RuntimeError as error:
        raise AgricountError(f"{model.path}: the weights do not fit its architecture.") from error
    return network.eval()


def torch_device(name: str) -> torch.device:
    """`auto` is CUDA or MPS where present."""
    present = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    device = present if name == "auto" else torch.device(name)
    if device.type not in ("cpu", present.type):
        raise AgricountError(f"PyTorch finds no {name} device here. Use --device cpu.")
    return device


class TorchEngine:
    """Half precision on CUDA, fp32 elsewhere."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = network.to(device), device
        self.batch_size = 1 if device.type == "cpu" else 8

    def __call__(self, tiles: np.ndarray) -> list[np.ndarray]:
        half = torch.autocast("cuda", torch.float16, enabled=self.device.type == "cuda")
        with torch.inference_mode(), half:
            pixels = torch.tensor(tiles, device=self.device).permute(0, 3, 1, 2).float()
            return [level.float().cpu().numpy() for level in self.network(pixels)]


def to_onnx(module: nn.Module, span_px: int, outputs: list[str]) -> bytes:
    """A graph of any batch, and any rows and columns that are multiples of `span_px`."""
    example: Tensor = torch.zeros(1, 3, 2 * span_px, 2 * span_px)
    stream = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # tracing is deprecated, but ten times as quick
        torch.onnx.export(
            module.eval(),
            (example,),
            stream,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=["pixels"],
            output_names=outputs,
            dynamic_axes={"pixels": {0: "batch", 2: "rows", 3: "columns"}},
        )
    return stream.getvalue()
