"""Divides `--minutes` between training and the scoring that goes with it."""

import logging
from dataclasses import dataclass

from agricount.training import int8
from agricount.training.validation import Validation

log = logging.getLogger(__name__)

# Shares of the whole time: for each point of the curves, and for each task that follows training.
CURVE_SHARE, CLOSING_SHARE = 0.005, 0.1
LEAST_TRAINING_SHARE = 0.25
WRITING_SECONDS = 2.0
INT8_PASSES = 5  # readying for int8 takes about as long as so many passes over val


@dataclass(frozen=True)
class Budget:
    """What there is time for."""

    training_minutes: float | None
    for_curves: Validation
    val: Validation
    training_sample: Validation  # training images that help to choose the confidence
    allows_int8: bool


def plan_budget(
    minutes: float | None,
    spent_s: float,
    seconds_per_megapixel: float,
    val: Validation,
    training_sample: Validation,
) -> Budget:
    """Where all of val would take too much of the time, a sample of it stands in."""
    if minutes is None:
        return Budget(None, val, val, training_sample, allows_int8=True)
    whole_megapixels = minutes * 60 / seconds_per_megapixel
    closing_megapixels = CLOSING_SHARE * whole_megapixels
    scored = val.within(closing_megapixels, at_least=1)
    if len(scored.examples) < len(val.examples):
        log.warning(
            "--minutes leaves time to score only %d of the %d val images.",
            len(scored.examples),
            len(val.examples),
        )
    sample = training_sample.within(closing_megapixels, at_least=1)
    int8_megapixels = INT8_PASSES * val.megapixels
    allows_int8 = val.fruit >= int8.FEWEST_BOXES and int8_megapixels <= closing_megapixels

    reserved_megapixels = scored.megapixels + sample.megapixels
    if allows_int8:
        reserved_megapixels += int8_megapixels
    left = minutes - (spent_s + WRITING_SECONDS + reserved_megapixels * seconds_per_megapixel) / 60
    if left < LEAST_TRAINING_SHARE * minutes:
        log.warning("Reading and scoring the images needs most of --minutes, so this runs over.")
        left = LEAST_TRAINING_SHARE * minutes
    return Budget(left, val.within(CURVE_SHARE * whole_megapixels), scored, sample, allows_int8)
