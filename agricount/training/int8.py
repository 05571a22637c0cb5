"""Readies a trained network for int8, if it can bear that."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from agricount.detection.model_file import RANGE_SUFFIX, ModelCard
from agricount.networks.layers import Network
from agricount.networks.quantising import Ranges, measure_ranges, quantised, with_rounded_weights
from agricount.training import metrics
from agricount.training.augment import Example, training_crop
from agricount.training.val_boxes import val_boxes

log = logging.getLogger(__name__)

CROPS, CROP_PX = 32, 512
FEWEST_BOXES = 1000  # on val: with fewer, a change of 1% cannot be told from chance
MOST_COUNT_CHANGE, MOST_AP50_LOSS = 0.0075, 0.005


def for_int8(
    card: ModelCard, network: Network, examples: Sequence[Example], val: Sequence[Example]
) -> tuple[Network, dict[str, np.ndarray]]:
    """The network to store and its ranges: as it was and none, unless int8 costs little on val."""
    truth = [example.boxes for example in val]
    # Only PF-YOLO is made wholly of the layers that `quantised` knows.
    if card.architecture.name != "pf-yolo" or sum(map(len, truth)) < FEWEST_BOXES:
        return network, {}
    rounded, ranges = rounded_with_ranges(network, examples)
    find = partial(val_boxes, card, val=val, device=torch.device("cpu"))
    confidence = metrics.unbiased_confidence(find(rounded), truth)
    exact, int8 = (
        metrics.score(find(candidate), truth, card.classes, confidence).overall
        for candidate in (network, quantised(rounded, ranges))
    )
    change, loss = int8["count_bias"], exact["ap50"] - int8["ap50"]
    log.info("In int8, the count moves by %+.2f%% and AP50 by %+.4f.", 100 * change, -loss)
    if abs(change) > MOST_COUNT_CHANGE or loss > MOST_AP50_LOSS:
        return network, {}
    return rounded, {name + RANGE_SUFFIX: values for name, values in ranges.items()}


def rounded_with_ranges(network: Network, examples: Sequence[Example]) -> tuple[Network, Ranges]:
    """The network with rounded weights, and what enters each of its layers on training crops."""
    rounded, rng = with_rounded_weights(network).cpu(), np.random.default_rng(0)
    crops = (torch.tensor(training_crop(examples, CROP_PX, rng)[0]) for _ in range(CROPS))
    pixels = (crop.permute(2, 0, 1)[None].float() for crop in crops)
    return rounded, measure_ranges(rounded, pixels)
