"""From the fruit in the part of a block that was photographed, to the fruit in all of it."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import shapely

from agricount.fields.rows import Rows
from agricount.yields.aiming import were_aimed
from agricount.yields.kriging import Kriging
from agricount.yields.spread import NEARLY_ALL, Spread, patches_of, probes_in
from agricount.yields.stations import Stations, edge_factor

SEEN_WHOLE = 0.98  # the little that is missing is scaled up by area alone
MOSTLY_BY_ROW = 0.7  # with this much measured by length of row, it is no matter where stations lie
# Assumed: how far the density of ground that the flight kept away from may differ from what the
# stations foretell.
UNVISITED_SIGMA = 0.25
SPACING_SIGMA = 0.04  # of a row spacing that only the edges of aimed stations show
UNSEEN_PROBES_A_SIDE = 14


class Withheld(Enum):
    """Why a block gets no tonnage."""

    NOT_SEEN = auto()
    NOT_SPREAD = auto()
    AIMED = auto()  # the stations follow the plants, and no rows say by how much
    NO_CROP = auto()  # false boxes could explain the count


@dataclass(frozen=True)
class Sampling:
    """The relative variance of a block's count, and its degrees of freedom."""

    variance: float = 0.0
    dof: float = np.inf


@dataclass(frozen=True)
class BlockCount:
    """The fruit of each class that would have been detected had the whole block been flown."""

    counts: np.ndarray
    assumed_sigma: float = 0.0  # the relative error that the stations cannot show
    unseen_m2: float = 0.0
    densities: np.ndarray | None = None  # (stations, classes); None if the block was seen whole
    kriging: Kriging | None = None

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def sampling(self, per_fruit: np.ndarray | None = None) -> Sampling:
        """The error of `counts @ per_fruit`, such as of a weight. By default, of the total."""
        per_fruit = np.ones(len(self.counts)) if per_fruit is None else per_fruit
        amount, assumed = self.counts @ per_fruit, self.assumed_sigma**2
        if self.kriging is None or self.densities is None or not amount:
            return Sampling(assumed)
        weights = self.kriging.best_weights(self.densities.sum(axis=1))
        variance = self.kriging.variance(self.densities @ per_fruit, weights)
        measured = variance * (self.unseen_m2 / amount) ** 2
        if not measured > 0:
            return Sampling(assumed)
        dof = (len(weights) - 1) * min(1 + assumed / measured, 1e3) ** 2  # Satterthwaite
        return Sampling(measured + assumed, dof)


def scale_up(
    block: shapely.Geometry,
    seen: shapely.Geometry,
    xy: np.ndarray,
    rows: Rows | None = None,
    labels: np.ndarray | None = None,
    classes: int = 1,
    photo_m2: float = 20.0,
) -> BlockCount | Withheld:
    """The whole block's fruit, from the (n, 2) fruit on the ground `seen`. Lengths are metres.

    `labels` gives each fruit's class, from 0 to `classes` - 1.
    """
    seen = shapely.intersection(block, seen)
    if not seen.area:
        return Withheld.NOT_SEEN
    shapely.prepare(block)
    inside = shapely.intersects_xy(block, *xy.T)
    xy, labels = xy[inside], (np.zeros(len(xy), int) if labels is None else labels)[inside]
    seen_share = seen.area / block.area
    if seen_share >= SEEN_WHOLE:
        counts = np.bincount(labels, minlength=classes) / seen_share
        return BlockCount(counts, UNVISITED_SIGMA * (1 - seen_share))

    spread = Spread.of(block, seen, photo_m2)
    if seen_share < NEARLY_ALL and not (seen.area >= photo_m2 / 2 and spread.is_even):
        return Withheld.NOT_SPREAD
    stations = Stations.cut(seen, xy, labels, classes, rows)
    if len(stations.areas) < 2:
        return Withheld.NOT_SPREAD
    is_by_row = stations.share_by_row >= MOSTLY_BY_ROW
    is_settled = is_by_row and rows is not None and rows.numbered
    is_aimed = not is_settled and were_aimed(patches_of(seen), xy)
    if is_aimed and not is_by_row:
        return Withheld.AIMED

    unseen = block.difference(seen)
    axes = np.array([stations.across, [-stations.across[1], stations.across[0]]]).T
    probes = probes_in(unseen, UNSEEN_PROBES_A_SIDE)
    probes += shapely.get_coordinates(unseen.centroid) - probes.mean(axis=0)
    kriging = Kriging.of(stations.centres @ axes, stations.areas, probes @ axes, unseen.area)
    densities = stations.counts / stations.areas[:, None]
    foretold = (kriging.best_weights(densities.sum(axis=1)) @ densities).clip(0)
    counts = stations.counts.sum(axis=0) + unseen.area * foretold
    if stations.spacing_m:
        factor = edge_factor(block, seen, xy, stations.across, stations.spacing_m)
        counts *= 1 + (factor - 1) * stations.share_by_row
    unvisited_share = min(spread.unvisited_share, 1 - seen_share)
    sigma = np.hypot(UNVISITED_SIGMA * unvisited_share, SPACING_SIGMA if is_aimed else 0)
    return BlockCount(counts, float(sigma), unseen.area, densities, kriging)
