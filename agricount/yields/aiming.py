"""Tells whether a pilot aimed the stations at the plants, rather than flying them at random."""

import numpy as np
import shapely

from agricount.fields.polygons import points_inside
from agricount.yields.lanes import areas_between, edges_of
from agricount.yields.spread import DIRECTIONS, FEWEST_STATIONS

BANDS = 8  # into which a patch of ground is cut, in each direction
FEWEST_FRUIT, MOST_PATCHES = 10, 100
LEAST_PATTERN = 0.3  # of a band's fair share of the fruit
CHANCE_LOG, CHANCE_SHARE = 9.0, 0.85  # limits on Rayleigh's statistic, for many stations and few
USUAL_AREA, FEWEST_USUAL = 0.1, 6  # a patch this near the median area is one whole station


def were_aimed(patches: np.ndarray, xy: np.ndarray) -> bool:
    """Whether the fruit lies in the same part of nearly every patch, as it would not by chance."""
    held = [pair for pair in points_inside(patches, xy) if len(pair[1]) >= FEWEST_FRUIT]
    if len(held) < FEWEST_STATIONS:
        return False
    held = held[:: len(held) // MOST_PATCHES + 1]
    excess = np.array([_excess_in_bands(patches[number], xy[inside]) for number, inside in held])
    # Stations that overlap, or that the block's edge cuts, would blur the pattern of the others.
    areas = shapely.area(patches[[number for number, _ in held]])
    is_usual = np.abs(areas / np.median(areas) - 1) < USUAL_AREA
    return _agree(excess) or (is_usual.sum() >= FEWEST_USUAL and _agree(excess[is_usual]))


def _agree(excess: np.ndarray) -> bool:
    """Whether the (patches, directions, bands) share a clear pattern in some direction."""
    common = (excess.mean(axis=0) ** 2).mean(axis=1)
    typical = (excess**2).mean(axis=(0, 2))
    unlikely = len(excess) * common > min(CHANCE_LOG, CHANCE_SHARE * len(excess)) * typical
    return bool((unlikely & (np.sqrt(common) > LEAST_PATTERN / BANDS)).any())


def _excess_in_bands(patch: shapely.Geometry, xy: np.ndarray) -> np.ndarray:
    """(directions, BANDS): each band's share of a patch's fruit, less its share of the area."""
    starts, ends = edges_of(patch)
    excess = []
    for direction in DIRECTIONS:
        corners, fruit = starts @ direction, xy @ direction
        limits = np.linspace(corners.min(), corners.max(), BANDS + 1)
        band = np.searchsorted(limits[1:-1], fruit)
        areas = areas_between(starts, ends, direction, limits)
        excess.append(np.bincount(band, minlength=BANDS) / len(xy) - areas / areas.sum())
    return np.array(excess)
