"""Allows for a map that the GPS has shifted against the blocks' outlines.

Where bare ground all round shows plainly where the planting is, the blocks are moved onto it. What
doubt is left becomes a set of trial shifts, and each block is counted again under each of them.
"""

from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy.special import ndtri

from agricount.fields.polygons import points_inside

SURVEY_GRADE_M = 0.2  # a map placed this well is taken as exact
TRIALS = 48
REACH_SIGMAS, STEPS_A_SIGMA = 3.5, 3  # of the search for the planting
MOST_POINTS = 1500  # of those near an edge; a random choice stands for the rest
# The planting is plain if a shift leaves at most this share of the fruit near the edges outside,
MOST_OUTSIDE = 0.05
# and this much of a margin this wide round the blocks was photographed.
LEAST_MARGIN_SEEN, MARGIN_M = 0.75, 1.5
EQUALLY_GOOD = 0.01  # of the fruit near the edges: shifts that differ by less fit equally well
OUTLINE_TOLERANCE_M = 0.05


@dataclass(frozen=True)
class MapShift:
    """Add `fitted` to the blocks' coordinates. The truth may be any of `trials` from there."""

    fitted: np.ndarray = field(default_factory=lambda: np.zeros(2))
    trials: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))

    @classmethod
    def find(
        cls, blocks: np.ndarray, coverage: shapely.Geometry, xy: np.ndarray, sigma_m: float
    ) -> "MapShift":
        """From the blocks' polygons, all the (n, 2) fruit, and the map's error on each axis."""
        if sigma_m <= SURVEY_GRADE_M:
            return cls()
        flown = shapely.union_all(blocks[shapely.intersects(blocks, coverage)])
        plausible = _shifts_onto_planting(flown, coverage, xy, sigma_m)
        if not len(plausible):
            return cls(trials=sigma_m * _normal_spiral())
        chance = np.exp(-(plausible**2).sum(axis=1) / (2 * sigma_m**2))
        chance /= chance.sum()
        needs_no_move = not plausible.any(axis=1).all()
        middle = np.zeros(2) if needs_no_move else chance @ plausible
        fitted = plausible[np.hypot(*(plausible - middle).T).argmin()]
        return cls(fitted, np.random.default_rng(0).choice(plausible, TRIALS, p=chance) - fitted)

    def changes(self, blocks: np.ndarray, coverage: shapely.Geometry, xy: np.ndarray) -> np.ndarray:
        """(blocks, trials): the share by which each trial would change each block's density.

        The `blocks` have been moved by `fitted` already.
        """
        changes = np.zeros((len(blocks), len(self.trials)))
        if not self.trials.any():
            return changes
        reach_m = float(np.hypot(*self.trials.T).max())
        shifts = np.vstack([[0, 0], self.trials])
        surroundings = shapely.buffer(blocks, reach_m, join_style="mitre")
        for number, near in points_inside(surroundings, xy):
            block = blocks[number]
            seen = coverage.intersection(surroundings[number]).simplify(OUTLINE_TOLERANCE_M)
            moved = np.array([translated(block, shift) for shift in shifts])
            seen_m2 = shapely.area(shapely.intersection(moved, seen))
            counts = _counts_when_shifted(block, xy[near], shifts, reach_m)[0]
            if counts[0] and seen_m2[0]:
                # A shift that leaves little of the block seen says little about its density.
                density = counts / seen_m2.clip(seen_m2[0] / 2)
                changes[number] = density[1:] / density[0] - 1
        return changes


def shift_sigma(changes: np.ndarray) -> float:
    """The standard deviation of a normal error whose 95% limit is that of the trials' `changes`.

    They are far from normal: at the edge of a planting, most shifts change nothing.
    """
    return float(np.quantile(np.abs(changes), 0.95) / ndtri(0.975)) if len(changes) else 0.0


def translated(shapes: shapely.Geometry | np.ndarray, shift: np.ndarray) -> shapely.Geometry:
    """A shape, or an array of them, moved by (east, north)."""
    return shapely.transform(shapes, lambda xy: xy + shift)


def _shifts_onto_planting(
    blocks: shapely.Geometry, coverage: shapely.Geometry, xy: np.ndarray, sigma_m: float
) -> np.ndarray:
    """The (n, 2) shifts that take in all the fruit. There are none unless that is plain."""
    none, reach_m = np.empty((0, 2)), REACH_SIGMAS * sigma_m
    margin = blocks.buffer(MARGIN_M).difference(blocks)
    if margin.intersection(coverage).area <= LEAST_MARGIN_SEEN / 2 * margin.area:
        return none
    most = int(REACH_SIGMAS * STEPS_A_SIGMA)
    steps = np.indices((2 * most + 1, 2 * most + 1)).reshape(2, -1).T - most
    shifts = steps[np.hypot(*steps.T) <= most] * sigma_m / STEPS_A_SIGMA
    surroundings = blocks.buffer(reach_m, join_style="mitre")
    shapely.prepare(surroundings)
    near = xy[shapely.intersects_xy(surroundings, *xy.T)]
    counts, near_edges = _counts_when_shifted(blocks, near, shifts, reach_m)
    if not near_edges or len(near) - counts.max() > MOST_OUTSIDE * near_edges:
        return none
    best = shifts[counts >= counts.max() - EQUALLY_GOOD * near_edges]
    seen_m2 = translated(margin, best.mean(axis=0)).intersection(coverage).area
    return best if seen_m2 >= LEAST_MARGIN_SEEN * margin.area else none


def _counts_when_shifted(
    block: shapely.Geometry, xy: np.ndarray, shifts: np.ndarray, reach_m: float
) -> tuple[np.ndarray, int]:
    """The points in a block under each shift, and how many lie near enough its edge to matter."""
    core = block.buffer(-reach_m)
    shapely.prepare([core, block])
    edge = xy[~shapely.intersects_xy(core, *xy.T)]
    if not len(edge):
        return np.full(len(shifts), float(len(xy))), 0
    some = np.random.default_rng(0).choice(edge, min(len(edge), MOST_POINTS), replace=False)
    inside = shapely.intersects_xy(block, *(some[:, None] - shifts).T)
    return len(xy) - len(edge) * (1 - inside.mean(axis=1)), len(edge)


def _normal_spiral() -> np.ndarray:
    """(TRIALS, 2) points that stand evenly for a standard normal error, as a sunflower's seeds."""
    golden_angle = np.pi * (3 - np.sqrt(5))
    number = np.arange(TRIALS)
    radius = np.sqrt(-2 * np.log((number + 0.5) / TRIALS))
    angle = number * golden_angle
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
