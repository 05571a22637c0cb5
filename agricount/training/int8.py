"""Decides whether a trained network may run in int8."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from agricount.detection.detector import Detector
from agricount.detection.model_file import RANGE_SUFFIX, ModelCard
from agricount.detection.torch_engine import TorchEngine
from agricount.networks.blocks import Network
from agricount.networks.quantising import measure_ranges, quantised
from agricount.training import metrics
from agricount.training.augment import Example, training_crop

log = logging.getLogger(__name__)

CROPS, CROP_PX = 32, 512
FEWEST_BOXES = 1000  # on val: with fewer, a change of 1% cannot be told from chance
MOST_COUNT_CHANGE, MOST_AP50_LOSS = 0.0075, 0.005


def int8_ranges(
    card: ModelCard, network: Network, examples: Sequence[Example], val: Sequence[Example]
) -> dict[str, np.ndarray]:
    """The arrays to store beside the weights; none unless val shows that int8 costs little."""
    truth = [example.boxes for example in val]
    # Only PF-YOLO is made wholly of the layers that `quantised` knows.
    if card.architecture.name != "pf-yolo" or sum(map(len, truth)) < FEWEST_BOXES:
        return {}
    rng = np.random.default_rng(0)
    crops = (torch.tensor(training_crop(examples, CROP_PX, rng)[0]) for _ in range(CROPS))
    ranges = measure_ranges(network, (crop.permute(2, 0, 1)[None].float() for crop in crops))

    def score(candidate: Network) -> dict[str, float]:
        detector = Detector(card, TorchEngine(candidate, torch.device("cpu")), confidence=0.02)
        found = [detector.find(example.pixels) for example in val]
        return metrics.score(found, truth, card.classes, card.confidence).overall

    exact, rounded = score(network), score(quantised(network, ranges))
    change, loss = rounded["count_bias"] - exact["count_bias"], exact["ap50"] - rounded["ap50"]
    log.info("In int8, the count moves by %+.2f%% and AP50 by %+.4f.", 100 * change, -loss)
    if abs(change) > MOST_COUNT_CHANGE or loss > MOST_AP50_LOSS:
        return {}
    return {name + RANGE_SUFFIX: values for name, values in ranges.items()}
