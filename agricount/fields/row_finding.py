"""Finds a block's rows from its fruit, whether it was flown whole or sampled at stations."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import shapely

from agricount.fields.polygons import points_inside
from agricount.fields.row_gaps import headlands_m
from agricount.fields.row_pattern import RowPattern, find_pattern
from agricount.fields.row_spacing import leftmost, mean_spacing_m, on_one_comb, places_on_comb
from agricount.fields.row_tracing import Trace, trace_rows, turned_axes
from agricount.fields.rows import Rows, clip_lines, cut_lines, cut_stretches

NEARLY_ALL = 0.85  # of a block: seen this much, it has no rows left to allow for
FEWEST_IN_PATCH = 5  # points
BARE_SHARE = 0.06  # of the block's density: a station with less may hold only false boxes
NEAR_ROW = 0.25  # in spacings; half of a rowless field's fruit lies this near any set of lines
LEAST_NEAR_SHARE = 0.66
CLEAR_SHARE = 0.9  # with less of the fruit near them, the rows may run another way
STRAIGHT_DEG = 6  # stations whose headings scatter less than this share one heading
BROAD_M = 3.0  # a wider band is a row only if it has neighbours, with clear alleys between


def find_rows(
    xy: np.ndarray,
    block: shapely.Geometry,
    seen: shapely.Geometry,
    pattern: RowPattern | None = None,
) -> Rows | None:
    """The rows of the (n, 2) fruit in a block, or None where it is not in rows.

    `seen` is the part of the block that was photographed. A block too small to show its own
    `pattern` can be given that of the ground around it.
    """
    pattern = pattern or pattern_of(xy, seen)
    if pattern is None:
        return None
    rows = _rows_with(pattern, xy, block, seen)
    # Evenly set plants also line up across the rows, though loosely.
    if rows and share_near(rows, xy) < CLEAR_SHARE and (other := pattern_of(xy, seen, pattern)):
        crosswise = _rows_with(other, xy, block, seen)
        if crosswise and share_near(crosswise, xy) > share_near(rows, xy):
            return crosswise
    return rows


def _rows_with(
    pattern: RowPattern, xy: np.ndarray, block: shapely.Geometry, seen: shapely.Geometry
) -> Rows | None:
    pattern = replace(pattern, heading=numbering_heading(pattern.heading))
    patches = _joined_patches(seen, pattern.period_m)
    fewest = np.maximum(BARE_SHARE * len(xy) / seen.area * shapely.area(patches), FEWEST_IN_PATCH)
    members = [(n, own) for n, own in _members(patches, xy) if len(own) >= fewest[n]]
    if not members:
        return None
    patches = patches[[number for number, _ in members]]
    traces = _traced([xy[own] for _, own in members], patches, pattern)
    rows = _linked(traces, patches, block, seen, pattern)
    if rows is None or not holds_the_fruit(rows, xy):
        return None
    if _are_only_patches(rows):
        return None
    return _without_headlands(rows, xy, block, seen) if _is_whole(block, seen) else rows


def pattern_of(
    xy: np.ndarray, seen: shapely.Geometry, other_than: RowPattern | None = None
) -> RowPattern | None:
    """The pattern of rows among (n, 2) points on the ground seen, or None if there is none."""
    patches, patch = _polygons(seen), np.full(len(xy), -1)
    for number, own in _members(patches, xy):
        patch[own] = number
    return find_pattern(xy[patch >= 0], patch[patch >= 0], patches, other_than)


def holds_the_fruit(rows: Rows, xy: np.ndarray) -> bool:
    """Whether clearly more of the fruit lies near the rows than chance would put there."""
    return share_near(rows, xy) >= LEAST_NEAR_SHARE


def share_near(rows: Rows, xy: np.ndarray) -> float:
    """The share of (n, 2) points in the half of the ground that is nearest to a row."""
    some = xy[:: len(xy) // 5000 + 1]
    stretch = rows.stretch_of(some)
    x0, y0, x1, y1 = rows.stretches[["x0", "y0", "x1", "y1"]].to_numpy()[stretch[stretch >= 0]].T
    x, y = some[stretch >= 0].T
    off_m = np.abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) / np.hypot(x1 - x0, y1 - y0)
    return float((off_m < NEAR_ROW * rows.spacing_m).sum() / len(some))


def numbering_heading(heading: float) -> float:
    """The way along the rows that has row 1 on the left: north, or east for rows nearer that."""
    return (heading + np.pi / 4) % np.pi - np.pi / 4


def _polygons(ground: shapely.Geometry) -> np.ndarray:
    parts = shapely.get_parts(ground)
    return parts[shapely.area(parts) > 0]


def _members(patches: np.ndarray, xy: np.ndarray) -> Iterable[tuple[int, np.ndarray]]:
    """As `points_inside`. A lone patch, which may hold millions of points, needs no index."""
    if len(patches) != 1:
        return points_inside(patches, xy)
    shapely.prepare(patches)
    return [(0, np.flatnonzero(shapely.intersects_xy(patches[0], xy)))]


def _joined_patches(seen: shapely.Geometry, period_m: float) -> np.ndarray:
    """The ground seen, in patches that lie too far apart for a row to be followed between them."""
    parts = _polygons(seen)
    if len(parts) == 1:
        return parts
    reaches = _polygons(shapely.union_all(shapely.buffer(parts, period_m / 2, quad_segs=2)))
    part, group = shapely.STRtree(reaches).query(shapely.point_on_surface(parts), "intersects")
    return np.array([shapely.multipolygons(parts[part[group == n]]) for n in np.unique(group)])


def _is_whole(block: shapely.Geometry, seen: shapely.Geometry) -> bool:
    return bool(seen.area >= NEARLY_ALL * block.area)


def _are_only_patches(rows: Rows) -> bool:
    """Whether the bands of fruit are too broad for rows, as those of a patchy planting are."""
    if len(rows) == 1:
        return rows.width_m > min(BROAD_M, 0.6 * rows.spacing_m)
    return rows.width_m > max(BROAD_M, 0.8 * rows.spacing_m)


def _traced(points: list[np.ndarray], patches: np.ndarray, pattern: RowPattern) -> list[Trace]:
    """The rows in each patch. One station shows their heading poorly, so straight rows share it."""
    pairs = list(zip(points, shapely.area(patches), strict=True))
    traces = [trace_rows(xy, area_m2, pattern) for xy, area_m2 in pairs]
    headings, fruit = np.array([trace.heading for trace in traces]), list(map(len, points))
    heading = float(np.average(headings, weights=fruit))
    scatter = np.sqrt(np.average((headings - heading) ** 2, weights=fruit))
    if len(traces) == 1 or np.degrees(scatter) > STRAIGHT_DEG:
        return traces
    shared = replace(pattern, heading=heading, is_exact=True)
    return [trace_rows(xy, area_m2, shared) for xy, area_m2 in pairs]


def _linked(
    traces: list[Trace],
    patches: np.ndarray,
    block: shapely.Geometry,
    seen: shapely.Geometry,
    pattern: RowPattern,
) -> Rows | None:
    """Joins the pieces of row in each patch into rows that cross the block."""
    fruit = [trace.counts.sum() for trace in traces]
    heading = float(np.average([trace.heading for trace in traces], weights=fruit))
    width_m = float(np.average([trace.width_m for trace in traces], weights=fruit))
    unseen = block.difference(seen)
    spacing_m = mean_spacing_m(traces, patches, width_m) or pattern.period_m
    if len(traces) == 1:
        axis = turned_axes(heading)[1]
        beyond_m = leftmost(patches[0], axis) - leftmost(block, axis)
        firsts = np.array([0 if _is_whole(block, seen) else round(beyond_m / spacing_m)])
        numbered = not firsts[0]
    else:
        heading, spacing_m, firsts, numbered = on_one_comb(traces, block, heading, spacing_m)

    pieces: dict[int, list[tuple[np.ndarray, shapely.Geometry]]] = {}
    for trace, patch, first in zip(traces, patches, firsts, strict=True):
        steps = (
            np.arange(len(trace.paths)) if len(traces) == 1 else places_on_comb(trace, spacing_m)
        )
        for slot, path in zip((first + steps).tolist(), trace.paths, strict=True):
            pieces.setdefault(slot, []).append((path, patch))
    slots = np.array(sorted(pieces))
    paths, grounds = zip(*(zip(*pieces[slot], strict=True) for slot in slots), strict=True)
    reach_m = float(np.hypot(*np.ptp(np.reshape(block.bounds, (2, 2)), axis=0)))
    lines = np.array([_through(own, turned_axes(heading)[0], reach_m) for own in paths])
    lines, length_m = clip_lines(lines, block)
    kept = length_m > 0
    if not kept.any():
        return None
    own_ground = np.array([own[0] if len(own) == 1 else shapely.union_all(own) for own in grounds])
    stretches = cut_stretches(lines[kept], own_ground[kept], unseen, spacing_m, width_m)
    numbers = slots[kept] + 1 - min(slots[kept][0], 0)
    if _is_whole(block, seen):
        numbers, numbered = np.arange(1, kept.sum() + 1), True
    names, in_block_m = list(map(str, numbers)), block.area / spacing_m
    return Rows(
        names, lines[kept], length_m[kept], stretches, spacing_m, width_m, in_block_m, numbered
    )


def _through(paths: tuple[np.ndarray, ...], ahead: np.ndarray, reach_m: float) -> shapely.Geometry:
    """One line through the pieces of a row, which goes straight on for `reach_m` at both ends."""
    vertices = np.vstack(sorted(paths, key=lambda path: path.mean(axis=0) @ ahead))
    along = vertices @ ahead
    vertices = vertices[along >= np.maximum.accumulate(along)]
    return shapely.LineString(
        np.vstack([vertices[0] - reach_m * ahead, vertices, vertices[-1] + reach_m * ahead])
    )


def _without_headlands(
    rows: Rows, xy: np.ndarray, block: shapely.Geometry, seen: shapely.Geometry
) -> Rows:
    """Ends each row where its planting ends, which is often short of the block's edge."""
    start_m, end_m = headlands_m(rows, *rows.locate(xy))
    lines = cut_lines(rows.lines, start_m, shapely.length(rows.lines) - end_m)
    length_m = shapely.length(shapely.intersection(lines, block))
    stretches = cut_stretches(lines, seen, block.difference(seen), rows.spacing_m, rows.width_m)
    return replace(
        rows, lines=lines, length_m=length_m, stretches=stretches, block_length_m=length_m.sum()
    )
