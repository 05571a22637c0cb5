"""The torch engine: building a network, and running it."""

import logging
import threading
import warnings
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from agricount.detection.model_file import Architecture, Model
from agricount.networks.layers import Network
from agricount.networks.pf_yolo import PfYolo
from agricount.networks.sfhg_yolo import SfhgYolo
from agricount.runtime.errors import AgricountError

log = logging.getLogger(__name__)

CPU = torch.device("cpu")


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
    """`auto` is CUDA or MPS where one is present and works, and otherwise the CPU."""
    present = torch.accelerator.current_accelerator(check_available=True) or CPU
    device = present if name == "auto" else torch.device(name)
    if device.type not in ("cpu", present.type):
        raise AgricountError(f"PyTorch finds no {name} device here. Use --device cpu.")
    if device.type == "cpu" or not (fault := _fault_of(device)):
        return device
    if name != "auto":
        raise AgricountError(f"PyTorch cannot run on {name} ({fault}). Use --device cpu.")
    log.warning(
        "PyTorch cannot run on this %s device (%s), so the CPU is used.", device.type, fault
    )
    return CPU


def _fault_of(device: torch.device) -> str | None:
    """A card can be listed, and yet be too old or too new for the build, or have no memory free."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 3, 8, 8, device=device)
            torch.nn.functional.conv2d(ones, ones).relu().cpu()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition("\n")[0]
    return None


class TorchEngine:
    """Half precision on CUDA, fp32 elsewhere."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.network, self.device = network.to(device), device
        self.batch_size = 1 if device.type == "cpu" else 8
        # Calling MPS from two threads at once can kill the process.
        self.turn: AbstractContextManager[object] = (
            threading.Lock() if device.type == "mps" else nullcontext()
        )

    def __call__(self, tiles: np.ndarray) -> list[np.ndarray]:
        half = torch.autocast("cuda", torch.float16, enabled=self.device.type == "cuda")
        with self.turn, torch.inference_mode(), half:
            pixels = torch.tensor(tiles, device=self.device).permute(0, 3, 1, 2).float()
            return [level.float().cpu().numpy() for level in self.network(pixels)]
