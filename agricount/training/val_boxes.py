"""A network's boxes on the val images, before any threshold is chosen."""

from collections.abc import Sequence

import torch

from agricount.detection.detector import Detector
from agricount.detection.model_file import ModelCard
from agricount.detection.torch_engine import TorchEngine
from agricount.geometry.boxes import Boxes
from agricount.networks.layers import Network
from agricount.training.augment import Example


def val_boxes(
    card: ModelCard, network: Network, val: Sequence[Example], device: torch.device
) -> list[Boxes]:
    detector = Detector(card, TorchEngine(network, device), confidence=0.02)
    return [detector.find(example.pixels) for example in val]
