"""A tonnage and its interval, for one block or for many that share their errors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from agricount.yields.calibration import Ratio
from agricount.yields.extrapolation import Sampling
from agricount.yields.rates import BASES, Rate


@dataclass(frozen=True)
class Part:
    """One class in one block. `count` is scaled up to the ground that the tonnage is for."""

    block: int
    count: float
    rate: Rate
    sampling: Sampling

    @property
    def tonnes(self) -> float:
        return self.count * self.rate.kg / 1000


@dataclass(frozen=True)
class Tonnage:
    tonnes: float
    low: float
    high: float
    basis: str


def tonnage(parts: Sequence[Part], count_sigma: float) -> Tonnage:
    """`count_sigma` is the relative error that all counts share: scale, and unmatched overlap.

    Errors are relative and skewed, so the interval is symmetric in the logarithm.
    """
    total = sum(part.tonnes for part in parts)
    basis = max((part.rate.basis for part in parts), key=BASES.index)
    if not total:
        # Three is the 95% limit for a count that came out as none.
        return Tonnage(0, 0, 3 * max(p.rate.kg * p.rate.bounds[1] for p in parts) / 1000, basis)
    shared: dict[object, float] = defaultdict(float)
    sampled: dict[tuple[int, Sampling], float] = defaultdict(float)
    in_block: dict[Ratio, dict[int, np.ndarray]] = defaultdict(
        lambda: defaultdict(lambda: np.zeros(2))
    )
    for part in parts:
        share = part.tonnes / total
        sampled[part.block, part.sampling] += share
        for source, sigma in part.rate.errors:
            shared[source] += share * sigma
        if part.rate.ratio and share:
            in_block[part.rate.ratio][part.block] += (share, part.count)

    terms = [(sigma**2, np.inf) for sigma in (*shared.values(), count_sigma)]
    terms += [
        (share**2 * sampling.variance, sampling.dof) for (_, sampling), share in sampled.items()
    ]
    for ratio, blocks in in_block.items():
        shares, counts = np.array(list(blocks.values())).T
        # A block is so many samples' worth of ground, each of which scatters about the ratio.
        scatter = np.log1p(ratio.scatter**2 / np.maximum(counts / ratio.mean_detected, 0.25))
        # Few skewed samples look more alike than they are, which costs a degree of freedom.
        terms.append(
            ((shares.sum() * ratio.log_sigma) ** 2 + shares**2 @ scatter, ratio.samples - 2)
        )
    variances, dofs = np.array(terms).T
    dof = variances.sum() ** 2 / max((variances**2 / dofs).sum(), 1e-300)  # Satterthwaite
    widening = float(
        np.exp(min(stdtrit(np.clip(dof, 1, 1e6), 0.975) * np.sqrt(variances.sum()), 5))
    )
    low, high = sum(np.multiply(part.rate.bounds, part.tonnes) for part in parts)  # type: ignore[misc]
    return Tonnage(total, float(low) / widening, float(high) * widening, basis)
