"""Scores the present detections and a new model's on the same held-out patches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import Model
from agricount.imagery import pixels
from agricount.review.estimate import tally
from agricount.review.estimator import Tally
from agricount.review.folder import ReviewFolder
from agricount.review.ground import Dots, Ground
from agricount.review.notes import Score
from agricount.review.patches import Patch

LEAST_GAIN = 0.01  # in F1: less is not worth detecting again for
SURE_ENOUGH = 0.8  # the share of resamplings of the patches in which the new model must win
RESAMPLINGS = 2000
MISNAMED_COST = 0.5  # a fruit that is found under the wrong class is half a mistake


def compare(
    ground: Ground, folder: ReviewFolder, held_out: Sequence[Patch], model: Model
) -> tuple[Score, Score, bool]:
    """The scores before and after, and whether the model is better."""
    detector, marks = DetectorSpec(model).open(), folder.marks()
    before, after = [], []
    for patch in held_out:
        old = ground.dots(patch.photo, patch.window)
        rgb = pixels.read_upright(folder.path / patch.image)
        boxes = detector.find(rgb, ground.scale_for(model.card, patch.photo))
        new = Dots.of(boxes.moved(patch.window[:2]), model.card.classes)
        new = replace(new, owned=ground.owned_chances(patch.photo, new.xy, old) >= 0.5)
        before.append(tally(ground, patch, marks.get(patch.image, []), old))
        after.append(tally(ground, patch, marks.get(patch.image, []), new))
    return judge(before, after, np.array([patch.one_in for patch in held_out]))


def judge(
    before: Sequence[Tally], after: Sequence[Tally], weights: np.ndarray
) -> tuple[Score, Score, bool]:
    """`weights` say how much ground each patch stands for. A gain on one patch is not enough."""
    old, new = _weighted(before, weights), _weighted(after, weights)
    resampled = np.random.default_rng(0).integers(len(weights), size=(RESAMPLINGS, len(weights)))
    wins = _merit(new[resampled].sum(axis=1)) > _merit(old[resampled].sum(axis=1))
    gain = _merit(new.sum(axis=0)) - _merit(old.sum(axis=0))
    better = bool(gain >= LEAST_GAIN and wins.mean() >= SURE_ENOUGH)
    return _score(old.sum(axis=0)), _score(new.sum(axis=0)), better


def _weighted(tallies: Sequence[Tally], weights: np.ndarray) -> np.ndarray:
    """(patches, 4): fruit, found, false and misnamed."""
    rows = [(sum(t.fruit.values()), t.found, t.false, t.misnamed) for t in tallies]
    return np.array(rows, float) * weights[:, None]


def _merit(sums: np.ndarray) -> np.ndarray:
    """F1, less the cost of wrong classes."""
    fruit, found, false, misnamed = sums.T
    return 2 * (found - MISNAMED_COST * misnamed) / np.maximum(fruit + found + false, 1e-9)


def _score(sums: np.ndarray) -> Score:
    fruit, found, false, misnamed = sums.tolist()
    return Score(
        recall=found / fruit if fruit else None,
        precision=found / (found + false) if found + false else None,
        right_class=1 - misnamed / found if found else None,
    )
