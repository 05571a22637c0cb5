"""Whether the ground seen can speak for its block, and how well."""

from dataclasses import dataclass

import numpy as np
import shapely

from agricount.geometry.graph import rows_by_label

NEARLY_ALL = 0.85  # a block seen this much is scaled up wherever the rest lies
FEWEST_STATIONS = 4
MAX_REMOTE_SHARE = 0.15
UNIT_M = 10.0  # within one patch of ground, fruit this close varies together
PROBES = 30  # each way across a block


@dataclass(frozen=True)
class Sampling:
    """The relative variance of a density, and its degrees of freedom."""

    variance: float = 0.0
    dof: float = np.inf


def spreads_across(block: shapely.Geometry, seen: shapely.Geometry, photo_m2: float) -> bool:
    """Little of the block is farther from the seen ground than an even spread would leave it."""
    if seen.area >= NEARLY_ALL * block.area:
        return True
    if seen.area < 0.5 * photo_m2:
        return False
    frame = shapely.get_coordinates(block.oriented_envelope)
    sides = frame[[1, 3]] - frame[0]
    steps = (np.indices((PROBES, PROBES)).reshape(2, -1).T + 0.5) / PROBES
    probes = shapely.points(frame[0] + steps @ sides)
    shapely.prepare(block)
    probes = probes[shapely.intersects(block, probes)]
    patches, longest_m = _patches(seen), np.hypot(*sides.T).max()
    if len(patches) >= FEWEST_STATIONS:
        reach_m = min(1.2 * np.sqrt(block.area / len(patches)), 0.35 * longest_m)
    else:
        reach_m = min(1.2 * np.sqrt(block.area * photo_m2 / seen.area), 0.15 * longest_m)
    near = shapely.STRtree(patches).query(probes, "dwithin", reach_m)[0]
    return bool(len(set(near)) > (1 - MAX_REMOTE_SHARE) * len(probes))


def sampling_error(
    block: shapely.Geometry, seen: shapely.Geometry, pieces: np.ndarray, amounts: np.ndarray
) -> Sampling:
    """From how the fruit in the seen `pieces` of a block varies between stations."""
    unseen_share = 1 - seen.area / block.area
    if unseen_share < 1e-4 or not amounts.sum():
        return Sampling()
    patches, centres = _patches(seen), shapely.centroid(pieces)
    if len(patches) >= FEWEST_STATIONS:
        units = shapely.STRtree(patches).nearest(centres)
    else:
        side_m = min(UNIT_M, np.sqrt(seen.area / 8))
        units = np.floor(shapely.get_coordinates(centres) / side_m) @ [1, 1e7]
    areas = shapely.area(pieces)
    seen_m2, fruit = np.array(
        [(areas[rows].sum(), amounts[rows].sum()) for rows in rows_by_label(units)]
    ).T
    if len(fruit) < 2:
        return Sampling(unseen_share**2)
    dof = seen_m2.sum() ** 2 / (seen_m2**2).sum() - 1
    return Sampling(unseen_share * jackknife_variance(seen_m2, fruit), max(float(dof), 1))


def jackknife_variance(x: np.ndarray, y: np.ndarray) -> float:
    """Of log(sum(y) / sum(x)). With few skewed samples the usual formula is too small."""
    left_out = np.log((y.sum() - y).clip(0.1 * y.sum()) / (x.sum() - x).clip(0.1 * x.sum()))
    return float((len(x) - 1) * left_out.var())


def _patches(seen: shapely.Geometry) -> np.ndarray:
    parts = shapely.get_parts(seen)
    return parts[shapely.area(parts) > 0.1 * np.median(shapely.area(parts))]
