"""A tonnage and its interval, for one block or for many that share their errors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from agricount.yields.calibration import Ratio
from agricount.yields.extrapolation import BlockCount, Sampling
from agricount.yields.map_shift import shift_sigma
from agricount.yields.weighing import BASES, KgPerDetection

UNSEEN_FRUIT = 3  # the 95% limit for a count that came out as none
FEWEST_PLOTS_WORTH = 0.25  # a smaller block scatters no more than this share of a plot would
WIDEST_LOG = 5.0


class Term(NamedTuple):
    """One independent error: its relative variance, and how well that is known."""

    variance: float
    dof: float = np.inf


@dataclass(frozen=True)
class BlockCrop:
    """A block's fruit, and the rate of each class: None for one that is to be left out.

    `if_shifted` holds the share by which each trial shift of the map would change the count.
    """

    fruit: BlockCount
    rates: Sequence[KgPerDetection | None]
    if_shifted: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def kg_per_fruit(self) -> np.ndarray:
        return np.array([rate.kg if rate else 0 for rate in self.rates])

    @property
    def tonnes(self) -> float:
        return float(self.fruit.counts @ self.kg_per_fruit / 1000)

    def classes(self) -> list[tuple[KgPerDetection, float]]:
        """The rate and the count of each class that has a rate."""
        pairs = zip(self.rates, self.fruit.counts, strict=True)
        return [(rate, count) for rate, count in pairs if rate]


@dataclass(frozen=True)
class Tonnage:
    tonnes: float
    low: float
    high: float
    basis: str


def tonnage(blocks: Sequence[BlockCrop], count_sigma: float = 0.0) -> Tonnage | None:
    """The weight of some blocks together, or None if no class in them has a rate.

    `count_sigma` is the relative error that all counts share: scale, and unmatched overlap.
    """
    classes = [pair for block in blocks for pair in block.classes()]
    if not classes:
        return None
    basis = max((rate.basis for rate, _ in classes), key=BASES.index)
    total = sum(block.tonnes for block in blocks)
    if not total:
        heaviest_kg = max(rate.kg * rate.bounds[1] for rate, _ in classes)
        return Tonnage(0, 0, UNSEEN_FRUIT * heaviest_kg / 1000, basis)

    shares = [block.tonnes / total for block in blocks]
    shifted = sum(share * block.if_shifted for share, block in zip(shares, blocks, strict=True))
    widening = _widening(
        [
            Term(count_sigma**2),
            Term(shift_sigma(np.asarray(shifted)) ** 2),
            *_sampling_terms(shares, [b.fruit.sampling(b.kg_per_fruit) for b in blocks]),
            *_assumed_terms(classes, 1000 * total),
            *_ratio_terms(blocks, 1000 * total),
        ]
    )
    low, high = np.sum([np.multiply(rate.bounds, rate.kg * n) for rate, n in classes], axis=0)
    return Tonnage(total, float(low / 1000 / widening), float(high / 1000 * widening), basis)


def _widening(terms: Iterable[Term]) -> float:
    """The factor from an estimate to either end of its 95% interval.

    Errors are relative and skewed, so the interval is symmetric in the logarithm.
    """
    variances, dofs = np.array(list(terms)).T
    if not (variance := variances.sum()):
        return 1.0
    dof = 1 / max(((variances / variance) ** 2 / dofs).sum(), 1e-6)  # Satterthwaite
    return float(np.exp(min(stdtrit(max(dof, 1), 0.975) * np.sqrt(variance), WIDEST_LOG)))


def _sampling_terms(shares: Sequence[float], samplings: Sequence[Sampling]) -> list[Term]:
    pairs = zip(shares, samplings, strict=True)
    return [Term(share**2 * sampling.variance, sampling.dof) for share, sampling in pairs]


def _assumed_terms(classes: list[tuple[KgPerDetection, float]], total_kg: float) -> list[Term]:
    """Errors from one source, such as the fruit's mass, move every block and class together."""
    sigmas: dict[str, float] = defaultdict(float)
    for rate, count in classes:
        for source, sigma in rate.errors:
            sigmas[source] += sigma * count * rate.kg / total_kg
    return [Term(sigma**2) for sigma in sigmas.values()]


def _ratio_terms(blocks: Sequence[BlockCrop], total_kg: float) -> list[Term]:
    """Each ratio's own error, and the scatter of each block about it."""
    uses: dict[Ratio, np.ndarray] = defaultdict(lambda: np.zeros((len(blocks), 2)))
    for number, block in enumerate(blocks):
        for rate, count in block.classes():
            if rate.ratio:
                uses[rate.ratio][number] += (count * rate.kg / total_kg, count)
    # A plot that hides much of one class hides much of the others, so the errors of a variety's
    # ratios are added as if they moved together.
    sigmas: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(blocks) + 1))
    weakest: dict[str, tuple[float, int]] = {}
    for ratio, use in uses.items():
        shares, counts = use.T
        plots_worth = np.maximum(counts / ratio.mean_detected, FEWEST_PLOTS_WORTH)
        scatter = np.sqrt(np.log1p(ratio.scatter**2 / plots_worth))
        own = shares.sum() * ratio.log_sigma
        sigmas[ratio.variety] += np.append(shares * scatter, own)
        weakest[ratio.variety] = max(weakest.get(ratio.variety, (0, 0)), (own, ratio.samples))
    # Few skewed samples look more alike than they are, which costs a degree of freedom.
    return [Term(float(own @ own), weakest[variety][1] - 2) for variety, own in sigmas.items()]
