"""Cuts the ground seen in a block into stations, and measures the fruit in each.

Rows make a station's plain density depend on where it happens to lie: a frame 6 m wide holds two
rows 3.6 m apart, or only one. So each fruit is set against the length of row that was seen at its
own distance from the row's middle. That needs the rows' heading and spacing but not their places,
so it holds where a consumer GPS has moved each station by its own metre or two.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely

from agricount.fields.polygons import points_inside
from agricount.yields.spread import DIRECTIONS, FEWEST_STATIONS, polygons_of, sides_of

if TYPE_CHECKING:
    from agricount.fields.rows import Rows

STATION_M = 10.0  # larger patches are cut into stations of about this side
FEWEST_CUTS, MOST_CUTS = 8, 100
LANES = 16  # the ground from one row to the next is divided into this many lanes along the row
THINNEST_LANE = 0.3  # of the mean lane's area: a station that sees less of one is too narrow
HEADING_OVER_M = 3.0  # a row's heading at a station is taken over this distance each way
# For the test of whether stations were aimed at the plants:
BANDS = 8
FEWEST_FRUIT = 10
LEAST_PATTERN = 0.3  # of a band's fair share of the fruit
CHANCE_LOG, CHANCE_SHARE = 9.0, 0.85  # limits on Rayleigh's statistic, for many stations and few


@dataclass(frozen=True)
class Stations:
    """`counts` is (stations, classes), as if each station had held its fair share of row."""

    centres: np.ndarray
    areas: np.ndarray
    counts: np.ndarray
    by_row: np.ndarray  # whether each was wide enough to be measured by length of row
    across: np.ndarray  # a unit vector across the rows, or else along a side of the block

    @classmethod
    def cut(
        cls,
        seen: shapely.Geometry,
        xy: np.ndarray,
        labels: np.ndarray,
        classes: int,
        rows: Rows | None,
    ) -> Stations:
        if rows:
            across = across_rows(rows, np.array([seen.centroid]))[0]
        else:
            across = (side := sides_of(seen)[0]) / np.hypot(*side)
        shapes = _cut_up(seen, across)
        centres = shapely.centroid(shapes)
        station_of = np.full(len(xy), -1)
        for number, inside in points_inside(shapes, xy):
            station_of[inside] = number

        weights, by_row = np.ones(len(xy)), np.zeros(len(shapes), bool)
        if rows:
            normals = across_rows(rows, centres)
            areas = np.array(
                [lane_areas(*pair, rows.spacing_m) for pair in zip(shapes, normals, strict=True)]
            )
            fair = areas.mean(axis=1, keepdims=True)
            by_row = (areas > THINNEST_LANE * fair).all(axis=1)
            lane_weights = np.divide(fair, areas, out=np.ones_like(areas), where=by_row[:, None])
            lanes = _lane_of((xy * normals[station_of]).sum(axis=1), rows.spacing_m)
            weights = lane_weights[station_of, lanes]
        placed = station_of >= 0
        cells = station_of[placed] * classes + labels[placed]
        counts = np.bincount(cells, weights[placed], len(shapes) * classes).reshape(-1, classes)
        found = cls(shapely.get_coordinates(centres), shapely.area(shapes), counts, by_row, across)
        return found if len(shapes) <= 2 * MOST_CUTS else found._pooled()

    @property
    def share_by_row(self) -> float:
        return float(np.average(self.by_row, weights=self.areas))

    def _pooled(self) -> Stations:
        """Joins neighbours, since kriging's time grows with the cube of the stations."""
        side_m = np.sqrt(np.ptp(self.centres, axis=0).max() ** 2 / MOST_CUTS)
        pool = np.unique(self.centres // side_m, axis=0, return_inverse=True)[1].ravel()
        members = (pool == np.arange(pool.max() + 1)[:, None]).astype(float)
        areas = members @ self.areas
        shares = members * self.areas / areas[:, None]
        by_row = shares @ self.by_row > 0.5
        return Stations(shares @ self.centres, areas, members @ self.counts, by_row, self.across)


def across_rows(rows: Rows, points: np.ndarray) -> np.ndarray:
    """(n, 2) unit vectors at right angles to the row nearest to each of the shapely `points`."""
    lines = np.asarray(rows.lines)[shapely.STRtree(rows.lines).nearest(points)]
    at_m = shapely.line_locate_point(lines, points)
    behind, ahead = (
        shapely.get_coordinates(shapely.line_interpolate_point(lines, (at_m + step_m).clip(0)))
        for step_m in (-HEADING_OVER_M, HEADING_OVER_M)
    )
    east, north = (ahead - behind).T
    return np.column_stack([north, -east]) / np.hypot(east, north)[:, None]


def edge_factor(
    block: shapely.Geometry,
    seen: shapely.Geometry,
    xy: np.ndarray,
    across: np.ndarray,
    spacing_m: float,
) -> float:
    """The length of row in a block, over the length that its area and the spacing would give.

    An outline drawn tight round its outer rows holds more than its area suggests. Where the
    stations do not agree on where the rows lie, their pattern evens out, and this comes to 1.
    """
    seen_m2 = lane_areas(seen, across, spacing_m)
    if not len(xy) or seen_m2.min() <= THINNEST_LANE * seen_m2.mean():
        return 1.0
    density = np.bincount(_lane_of(xy @ across, spacing_m), minlength=LANES) / seen_m2
    return float(lane_areas(block, across, spacing_m) @ density / (block.area * density.mean()))


def were_aimed(patches: np.ndarray, xy: np.ndarray) -> bool:
    """Whether the fruit lies in the same part of nearly every patch, as it would not by chance."""
    held = [pair for pair in points_inside(patches, xy) if len(pair[1]) >= FEWEST_FRUIT]
    if len(held) < FEWEST_STATIONS:
        return False
    held = held[:: len(held) // MOST_CUTS + 1]
    excess = np.array([_excess_in_bands(patches[number], xy[inside]) for number, inside in held])
    common = (excess.mean(axis=0) ** 2).mean(axis=1)  # for each direction
    typical = (excess**2).mean(axis=(0, 2))
    unlikely = len(held) * common > min(CHANCE_LOG, CHANCE_SHARE * len(held)) * typical
    return bool((unlikely & (np.sqrt(common) > LEAST_PATTERN / BANDS)).any())


def lane_areas(shape: shapely.Geometry, across: np.ndarray, spacing_m: float) -> np.ndarray:
    """The area of a shape in each of the LANES that repeat from row to row."""
    starts, ends = _edges(shape)
    lane_m, places = spacing_m / LANES, starts @ across
    numbers = np.arange(places.min() // lane_m, places.max() // lane_m + 2)
    areas = _areas_between(starts, ends, across, numbers * lane_m)
    return np.bincount(numbers[:-1].astype(int) % LANES, areas, LANES)


def _lane_of(across_m: np.ndarray, spacing_m: float) -> np.ndarray:
    return (across_m // (spacing_m / LANES)).astype(int) % LANES


def _excess_in_bands(patch: shapely.Geometry, xy: np.ndarray) -> np.ndarray:
    """(directions, BANDS): each band's share of a patch's fruit, less its share of the area."""
    starts, ends = _edges(patch)
    excess = []
    for direction in DIRECTIONS:
        corners, fruit = starts @ direction, xy @ direction
        limits = np.linspace(corners.min(), corners.max(), BANDS + 1)
        band = np.searchsorted(limits[1:-1], fruit)
        areas = _areas_between(starts, ends, direction, limits)
        excess.append(np.bincount(band, minlength=BANDS) / len(xy) - areas / areas.sum())
    return np.array(excess)


def _edges(shape: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) starts and ends of a shape's edges, with its inside on their right."""
    rings = shapely.get_rings(shapely.normalize(polygons_of(shape)))
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    same_ring = ring[1:] == ring[:-1]
    return corners[:-1][same_ring], corners[1:][same_ring]


def _areas_between(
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


def _cut_up(seen: shapely.Geometry, across: np.ndarray) -> np.ndarray:
    """Each patch of ground whole if it is a station's size, or else in equal parts."""
    side_m = np.clip(STATION_M, np.sqrt(seen.area / MOST_CUTS), None)
    patches = polygons_of(seen)
    if len(patches) < FEWEST_STATIONS:
        side_m = min(side_m, np.sqrt(seen.area / FEWEST_CUTS))
    axes = np.array([across, [-across[1], across[0]]])
    stations = []
    for patch in patches:
        corners = shapely.get_coordinates(patch) @ axes.T
        low, size = corners.min(axis=0), np.ptp(corners, axis=0)
        cuts = (size // side_m).clip(1).astype(int)
        if cuts.prod() == 1:
            stations.append([patch])
            continue
        origins = low + np.indices(cuts).reshape(2, -1).T * size / cuts
        boxes = shapely.box(*origins.T, *(origins + size / cuts).T)
        parts = shapely.intersection(shapely.transform(boxes, lambda uv: uv @ axes), patch)
        stations.append(parts[shapely.area(parts) > 0])
    return np.concatenate(stations)
