"""Measures ground and fruit across the rows, in lanes that run along them."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d

from agricount.fields.polygons import polygons_of

LANES = 16  # the ground from one row to the next is divided into this many
# To refine a spacing: the steps in it, the numbers of steps tried, and the blur of the fruit.
STEPS, TRIED_STEPS, BLUR_STEPS = 100, np.arange(85, 131), 3
LEAST_LIKENESS = 0.7
LEAST_REPEATED = 0.05  # of the pattern must have been seen twice


def lane_of(across_m: np.ndarray, spacing_m: float) -> np.ndarray:
    return (across_m // (spacing_m / LANES)).astype(int) % LANES


def lane_areas(shape: shapely.Geometry, across: np.ndarray, spacing_m: float) -> np.ndarray:
    """The area of a shape in each of the LANES that repeat from row to row."""
    starts, ends = edges_of(shape)
    lane_m, places = spacing_m / LANES, starts @ across
    numbers = np.arange(places.min() // lane_m, places.max() // lane_m + 2)
    areas = areas_between(starts, ends, across, numbers * lane_m)
    return np.bincount(numbers[:-1].astype(int) % LANES, areas, LANES)


def refined_spacing_m(
    shapes: np.ndarray, across: np.ndarray, fruit: Sequence[np.ndarray], rough_m: float
) -> float | None:
    """The distance across the rows at which the stations' fruit repeats itself, if it does.

    A row that a station cuts lengthwise seems to lie further in than it does, so the distance
    between the rows' middles comes out too small. Its near edge is where it should be.
    """
    step_m = rough_m / STEPS
    alike, scale = np.zeros((2, len(TRIED_STEPS)))
    in_all = 0.0
    for shape, axis, xy in zip(shapes, across, fruit, strict=True):
        starts, ends = edges_of(shape)
        limits = np.arange((starts @ axis).min(), (starts @ axis).max() + step_m, step_m)
        areas = areas_between(starts, ends, axis, limits).clip(1e-9)
        counts = np.histogram(xy @ axis, limits)[0].astype(float)
        blurred = (gaussian_filter1d(x, BLUR_STEPS, mode="constant") for x in (counts, areas))
        density = np.divide(*blurred)
        further = np.arange(len(areas)) + TRIED_STEPS[:, None]
        there_m2, there = (np.pad(x, (0, TRIED_STEPS[-1]))[further] for x in (areas, density))
        both_m2 = np.minimum(areas, there_m2)
        alike += (both_m2 * 2 * density * there).sum(axis=1)
        scale += (both_m2 * (density**2 + there**2)).sum(axis=1)
        in_all += areas @ density**2
    likeness = alike / scale.clip(1e-9)  # 1 where the fruit repeats exactly
    best = int(likeness.argmax())
    is_peak = 0 < best < len(TRIED_STEPS) - 1 and likeness[best] > LEAST_LIKENESS
    if not is_peak or alike[best] < LEAST_REPEATED * in_all:
        return None
    return float(step_m * TRIED_STEPS[best])


def edges_of(shape: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) starts and ends of a shape's edges, with its inside on their right."""
    rings = shapely.get_rings(shapely.normalize(polygons_of(shape)))
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    same_ring = ring[1:] == ring[:-1]
    return corners[:-1][same_ring], corners[1:][same_ring]


def areas_between(
    starts: np.ndarray, ends: np.ndarray, across: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """A shape's area between each pair of `limits` on the axis `across`, by the trapezoid rule."""
    along = np.array([-across[1], across[0]])
    u0, u1 = starts @ across, ends @ across
    v0, v1 = (starts - starts[0]) @ along, (ends - starts[0]) @ along
    slope = np.divide(v1 - v0, u1 - u0, out=np.zeros_like(u0), where=u1 != u0)
    first, last = (np.minimum(u, limits[:, None]) for u in (u0, u1))
    below = (last - first) * (v0 + slope * ((first + last) / 2 - u0))
    return np.diff(below.sum(axis=1))
