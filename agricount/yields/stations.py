"""Cuts the ground seen in a block into stations, and measures the fruit in each.

Rows make a station's plain density depend on where it happens to lie: a frame 6 m wide holds two
rows 3.6 m apart, or only one. So each fruit is set against the length of row that was seen at its
own distance from the row's middle. That needs the rows' heading and spacing but not their places,
so it holds where a consumer GPS has moved each station by its own metre or two.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from agricount.fields.polygons import points_inside, polygons_of
from agricount.fields.rows import Rows
from agricount.yields.lanes import (
    LANES,
    lane_areas,
    lane_of,
    refined_spacing_m,
)
from agricount.yields.spread import FEWEST_STATIONS, sides_of

STATION_M = 10.0  # larger patches are cut into stations of about this side
FEWEST_CUTS, MOST_CUTS = 8, 100
THINNEST_LANE = 0.3  # of the mean lane's area: a station that sees less of one is too narrow
HEADING_OVER_M = 3.0  # a row's heading at a station is taken over this distance each way


@dataclass(frozen=True)
class Stations:
    """`counts` is (stations, classes), as if each station had held its fair share of row."""

    centres: np.ndarray
    areas: np.ndarray
    counts: np.ndarray
    by_row: np.ndarray  # whether each was wide enough to be measured by length of row
    across: np.ndarray  # a unit vector across the rows, or else along a side of the block
    spacing_m: float  # of the rows, or 0 if that is unknown

    @classmethod
    def cut(
        cls,
        seen: shapely.Geometry,
        xy: np.ndarray,
        labels: np.ndarray,
        classes: int,
        rows: Rows | None,
    ) -> "Stations":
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
        spacing_m = rows.spacing_m if rows else 0
        normals = across_rows(rows, centres) if rows else np.empty((0, 2))
        if rows and not rows.numbered:  # so the spacing comes from within the stations alone
            fruit = [xy[station_of == number] for number in range(len(shapes))]
            spacing_m = refined_spacing_m(shapes, normals, fruit, spacing_m) or 0
        if spacing_m:
            areas = np.array(
                [lane_areas(*pair, spacing_m) for pair in zip(shapes, normals, strict=True)]
            )
            fair = areas.mean(axis=1, keepdims=True)
            by_row = (areas > THINNEST_LANE * fair).all(axis=1)
            lane_weights = np.divide(fair, areas, out=np.ones_like(areas), where=by_row[:, None])
            lanes = lane_of((xy * normals[station_of]).sum(axis=1), spacing_m)
            weights = lane_weights[station_of, lanes]
        placed = station_of >= 0
        cells = station_of[placed] * classes + labels[placed]
        counts = np.bincount(cells, weights[placed], len(shapes) * classes).reshape(-1, classes)
        places = shapely.get_coordinates(centres)
        found = cls(places, shapely.area(shapes), counts, by_row, across, spacing_m)
        return found if len(shapes) <= 2 * MOST_CUTS else found._pooled()

    @property
    def share_by_row(self) -> float:
        return float(np.average(self.by_row, weights=self.areas))

    def _pooled(self) -> "Stations":
        """Joins neighbours, since kriging's time grows with the cube of the stations."""
        side_m = np.sqrt(np.ptp(self.centres, axis=0).max() ** 2 / MOST_CUTS)
        pool = np.unique(self.centres // side_m, axis=0, return_inverse=True)[1].ravel()
        members = (pool == np.arange(pool.max() + 1)[:, None]).astype(float)
        areas = members @ self.areas
        shares = members * self.areas / areas[:, None]
        by_row = shares @ self.by_row > 0.5
        centres, counts = shares @ self.centres, members @ self.counts
        return replace(self, centres=centres, areas=areas, counts=counts, by_row=by_row)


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
    density = np.bincount(lane_of(xy @ across, spacing_m), minlength=LANES) / seen_m2
    return float(lane_areas(block, across, spacing_m) @ density / (block.area * density.mean()))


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
