"""How precise a sample of stations is, and how many stations a precision takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

ASSUMED_VARIATION = 0.35  # the standard deviation between stations, as a share of their mean
FEWEST_STATIONS, MOST_STATIONS = 8, 500  # fewer say too little of their own scatter


@dataclass(frozen=True)
class Variation:
    """How much a block's stations differ, as a share of their mean, and its fruit per m2."""

    share: float = ASSUMED_VARIATION
    per_m2: float = 1.0
    measured: bool = False


@dataclass(frozen=True)
class BlockSampling:
    """A block's planned stations. `count` is None where the block is flown whole."""

    area_m2: float
    station_m2: float
    variation: Variation
    count: int | None = None

    @property
    def variance(self) -> float:
        """Of the block's count, as a share of it."""
        if self.count is None:
            return 0.0
        unseen_share = math.exp(-self.count * self.station_m2 / self.area_m2)  # bursts may overlap
        return self.variation.share**2 / self.count * unseen_share

    @property
    def half_width(self) -> float | None:
        """Of the 95% interval of the block's count, as a share. One station gives none."""
        if self.count is None:
            return 0.0
        return _half_width(self.variance, self.count - 1)


@dataclass(frozen=True)
class Precision:
    """The half-widths of 95% intervals from sampling alone, as shares of each count."""

    blocks: Mapping[str, float | None]
    total: float | None
    measured_blocks: frozenset[str]  # whose variation is the last survey's, and not assumed

    @classmethod
    def of(cls, samples: Mapping[str, BlockSampling]) -> "Precision":
        fruit = np.array([s.area_m2 * s.variation.per_m2 for s in samples.values()])
        variance = (fruit / fruit.sum()) ** 2 @ [sample.variance for sample in samples.values()]
        dof = sum(sample.count - 1 for sample in samples.values() if sample.count)
        return cls(
            {name: sample.half_width for name, sample in samples.items()},
            _half_width(variance, dof) if variance else 0.0,
            frozenset(name for name, sample in samples.items() if sample.variation.measured),
        )


def stations_for(wanted: float, block: BlockSampling) -> int:
    """The fewest stations whose half-width is at most `wanted`, up to MOST_STATIONS."""
    for count in range(FEWEST_STATIONS, MOST_STATIONS):
        if (replace(block, count=count).half_width or 0) <= wanted:
            return count
    return MOST_STATIONS


def _half_width(variance: float, dof: int) -> float | None:
    return round(float(stdtrit(dof, 0.975)) * math.sqrt(variance), 4) if dof else None
