"""From what a person found in random patches to the whole survey's count, recall and precision.

Each patch is weighted by the inverse of its chance of being drawn. The corrected count is the
detected count times the weighted ratio of fruit to detections, and its error comes from leaving
out one patch at a time (the jackknife).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv, stdtrit

FEWEST_PATCHES = 2  # one patch shows nothing of how patches differ
UPPER_QUANTILE = 0.975
UNSEEN_CLUMPS = 0.35  # of missed fruit; it makes simulated intervals hold 95% of the time
GEOMETRY_SIGMA = 0.005  # fruit lost or repeated at the seams between photos, which no patch shows
WIDEST_FACTOR = 100  # an interval never reaches further than this from its estimate


@dataclass(frozen=True)
class Tally:
    """What one patch adds to the estimate.

    Fruit can be fractional: near a seam, a missed one may belong to either photo. An `unsure`
    mark is not fruit, whatever the detector made of it, so that the corrected count does not
    depend on the model. A detection on one is neither found nor false.
    """

    fruit: Mapping[str, float]  # what the person marked, by class
    detected: Mapping[str, float]  # the survey's detections, by class
    found: float  # the detections that lie on a marked fruit
    false: float  # the detections that lie on no mark
    misnamed: float = 0  # those found whose class the person changed


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval and its standard error."""

    value: float
    low: float
    high: float
    sigma: float


@dataclass(frozen=True)
class ReviewEstimate:
    """The detector's error on one survey, and the fruit that a person would see in all of it.

    `recall` is None if the patches hold no fruit, and `precision` if they hold no detection.
    """

    checked: int
    recall: Estimate | None
    precision: Estimate | None
    count: Estimate
    classes: dict[str, Estimate]
    detected_by_class: dict[str, int]
    covariance: np.ndarray = field(repr=False, compare=False)  # of the counts in `classes`

    @property
    def detected(self) -> int:
        return sum(self.detected_by_class.values())

    def correction(self, classes: Collection[str] | None = None) -> tuple[float, float] | None:
        """The corrected over the detected count of those classes together, and its relative error.

        None if either count is 0.
        """
        chosen = np.array([classes is None or name in classes for name in self.classes])
        corrected = float(chosen @ [count.value for count in self.classes.values()])
        detected = float(chosen @ [self.detected_by_class[name] for name in self.classes])
        if not corrected or not detected:
            return None
        return corrected / detected, float(np.sqrt(chosen @ self.covariance @ chosen)) / corrected


def estimate_from(
    tallies: Sequence[Tally], chances: np.ndarray, detected: Mapping[str, int]
) -> ReviewEstimate:
    """`chances` is each patch's chance of being among the tallies, of which there must be two."""
    names = list(dict.fromkeys([*detected, *(name for tally in tallies for name in tally.fruit)]))
    totals = np.array([detected.get(name, 0) for name in names])
    fruit = np.array([[tally.fruit.get(name, 0) for name in names] for tally in tallies], float)
    boxes = np.array([[tally.detected.get(name, 0) for name in names] for tally in tallies], float)
    found, false = np.array([(tally.found, tally.false) for tally in tallies], float).T

    sample = _Sample(chances)
    counts, covariance = sample.jackknife(
        _corrected(sample.sums(fruit), sample.sums(boxes), totals)
    )
    unseen = _unseen_variance(sample, fruit.sum(axis=1), found, totals.sum() / (boxes.sum() + 1))
    covariance += unseen * np.diag((counts + 1) / (counts + 1).sum())
    covariance += GEOMETRY_SIGMA**2 * np.outer(counts, counts)
    return ReviewEstimate(
        checked=len(tallies),
        recall=_share(sample, found, fruit.sum(axis=1)),
        precision=_share(sample, found, found + false),
        count=_count(sample, counts.sum(), covariance.sum()),
        classes={name: _count(sample, counts[n], covariance[n, n]) for n, name in enumerate(names)},
        detected_by_class=dict(zip(names, totals.tolist(), strict=True)),
        covariance=covariance,
    )


@dataclass(frozen=True)
class _Sample:
    chances: np.ndarray

    @property
    def t(self) -> float:
        """How many standard errors make a 95% interval."""
        return float(stdtrit(len(self.chances) - 1, UPPER_QUANTILE))

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Survey totals from (patches, k) values: first of all patches, then without each one."""
        weighted, size = values / self.chances[:, None], len(values)
        total = weighted.sum(axis=0)
        return np.vstack([total, (total - weighted).clip(0) * size / (size - 1)])

    def jackknife(self, figures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The k figures and their covariance, from rows that follow those of `sums`."""
        size = len(self.chances)
        # A patch that was sure to be drawn adds no error of sampling.
        shifts = (figures[1:] - figures[1:].mean(axis=0)) * np.sqrt(1 - self.chances)[:, None]
        return figures[0], shifts.T @ shifts * (size - 1) / size


def _corrected(fruit: np.ndarray, boxes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Counts by class, from rows of estimated fruit and boxes and the boxes' true `totals`."""
    all_fruit, all_boxes = fruit.sum(axis=1, keepdims=True), boxes.sum(axis=1, keepdims=True)
    has_boxes = all_boxes > 1e-6
    ratio = np.divide(all_fruit, all_boxes, out=np.ones_like(all_boxes), where=has_boxes)
    stretch = np.divide(totals.sum(), all_boxes, out=np.ones_like(all_boxes), where=has_boxes)
    # The patches' mix of classes is moved by as much as their boxes' mix is off the survey's.
    counts = stretch * fruit + ratio * (totals - stretch * boxes)
    possible = counts.clip(0)
    return possible * counts.sum(axis=1, keepdims=True) / possible.sum(1, keepdims=True).clip(1e-9)


def _unseen_variance(
    sample: _Sample, fruit: np.ndarray, found: np.ndarray, boxes_per_checked: float
) -> float:
    """The error that the spread between patches does not show, since a sample can be lucky.

    It allows for one more false box, and for a clump of missed fruit where there are no
    detections. Such clumps are likelier the more the detector misses.
    """
    missed, weights = fruit - found, 1 / sample.chances
    missed_share = missed @ weights / (fruit @ weights) if fruit.any() else 1.0
    clump = missed @ missed / max(missed.sum(), 1e-9)  # the size of a typical missed fruit's clump
    in_one_patch = max(UNSEEN_CLUMPS * (missed_share * clump) ** 2, missed_share)
    unsampled = 1 - sample.chances
    return float(np.mean(unsampled * (in_one_patch * weights**2 + boxes_per_checked**2)))


def _count(sample: _Sample, value: float, variance: float) -> Estimate:
    """An interval that is even on a log scale, since a sample more often misses fruit."""
    sigma = float(np.sqrt(variance))
    reach = sample.t * sigma
    factor = np.exp(min(reach / max(value, 1e-9), np.log(WIDEST_FACTOR)))
    high = max(value * factor, value + reach)
    return Estimate(float(value), float(value / factor), float(high), sigma)


def _share(sample: _Sample, parts: np.ndarray, wholes: np.ndarray) -> Estimate | None:
    """A weighted share, with the binomial interval of as many trials as have the same error."""
    if not wholes.any():
        return None
    part, whole = sample.sums(np.column_stack([parts, wholes])).T
    shares = np.divide(part, whole, out=np.full(len(part), part[0] / whole[0]), where=whole > 1e-6)
    (value,), ((variance,),) = sample.jackknife(shares.clip(0, 1)[:, None])
    trials = wholes.sum()
    if variance > 1e-12:
        trials = min(trials, value * (1 - value) / variance)
    sigma = np.sqrt(max(variance, value * (1 - value) / wholes.sum()))
    trials *= (stdtrit(np.inf, UPPER_QUANTILE) / sample.t) ** 2  # few patches tell the error badly
    hits, misses = trials * value, trials * (1 - value)
    # Clopper and Pearson's interval, as Korn and Graubard apply it to weighted samples.
    low = betaincinv(hits, misses + 1, 1 - UPPER_QUANTILE) if hits else 0
    high = betaincinv(hits + 1, misses, UPPER_QUANTILE) if misses else 1
    return Estimate(*map(float, (value, low, high, sigma)))
