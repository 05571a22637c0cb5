"""A block's rows: where they run, how much of each was seen, and which row a point is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

STRETCH_SPACINGS = 0.5  # a stretch's greatest length, in row spacings
BAND_PROBES = -0.5, -0.2, 0.2, 0.5  # across a row, in widths
PROBE_SHARES = 0.125, 0.375, 0.375, 0.125  # of the row's fruit, about each probe


@dataclass(frozen=True)
class Rows:
    """The rows of one block. Metres along a row count from the start of its line.

    `stretches` cuts the rows into short lengths wherever the ground was seen, in order. Each has
    `row` (an index), `from_m`, `to_m`, its ends `x0, y0, x1, y1`, `seen_m` and `whole`. Where the
    edge of the photos cuts a row lengthwise, `whole` is False and `seen_m` is less than its length.
    """

    names: list[str]
    lines: np.ndarray  # a LineString each, from where it enters the block to where it last leaves
    length_m: np.ndarray  # inside the block
    stretches: pd.DataFrame
    spacing_m: float  # the mean, so in beds it takes in the alleys
    width_m: float  # of the band that holds a row's fruit
    block_length_m: float  # of all the row in the block, with rows that were never seen
    numbered: bool = True  # False where unseen rows lie between, so that numbers are estimates
    moved_m: float = 0.0  # how far the user's own lines were slid sideways, onto the plants
    fits: bool = True  # False where the user's own lines miss the plants, and no slide mends that

    @classmethod
    def from_lines(
        cls,
        lines: Sequence[shapely.LineString] | np.ndarray,
        names: Sequence[str],
        block: shapely.Geometry,
        seen: shapely.Geometry,
        xy: np.ndarray | None = None,
    ) -> "Rows | None":
        """Rows along known lines, or None if none crosses the ground seen.

        The (n, 2) fruit `xy` shows how wide the rows are. Without it they take half their spacing.
        """
        lines, length_m = clip_lines(np.asarray(lines), block)
        kept = np.flatnonzero(length_m > 0)
        if not len(kept):
            return None
        lines, length_m = lines[kept], length_m[kept]
        spacing_m = _spacing_m(lines, block.area / length_m.sum())
        width_m = spacing_m / 2
        if xy is not None and len(xy):
            some = shapely.points(xy[:: len(xy) // 500 + 1])
            off_m = shapely.STRtree(lines).query_nearest(some, return_distance=True)[1]
            width_m = float(np.clip(5 * np.median(off_m), spacing_m / 10, spacing_m))
        stretches = cut_stretches(lines, seen, block.difference(seen), spacing_m, width_m)
        if not len(stretches):
            return None
        names = [names[number] for number in kept.tolist()]
        return cls(names, lines, length_m, stretches, spacing_m, width_m, float(length_m.sum()))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def seen_m(self) -> np.ndarray:
        return np.bincount(self.stretches["row"], self.stretches["seen_m"], len(self))

    @property
    def heading_deg(self) -> float:
        """The rows' mean bearing from the map's north, from 0 to 180."""
        return float((90 - np.degrees(mean_heading(self.lines))) % 180)

    def stretch_of(self, xy: np.ndarray) -> np.ndarray:
        """Each (n, 2) point's index in `stretches`, or -1 if it is far from every row."""
        reach_m = 0.75 * self.spacing_m
        distance, nearest = self._middles.query(xy, distance_upper_bound=reach_m)
        return np.where(np.isfinite(distance), nearest, -1)

    def locate(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each (n, 2) point's row and its metres along it, or -1 and NaN."""
        return self.place_on(self.stretch_of(xy), xy)

    def place_on(self, stretch: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `locate`, for points whose stretches are known."""
        row, along_m, on = np.full(len(xy), -1), np.full(len(xy), np.nan), stretch >= 0
        own = self.stretches.iloc[stretch[on]]
        start, end = own[["x0", "y0"]].to_numpy(), own[["x1", "y1"]].to_numpy()
        ahead = ((xy[on] - start) * (end - start)).sum(axis=1) / np.hypot(*(end - start).T)
        row[on], along_m[on] = own["row"], own["from_m"] + ahead
        return row, along_m

    @cached_property
    def _middles(self) -> KDTree:
        ends = self.stretches[["x0", "y0", "x1", "y1"]].to_numpy()
        return KDTree((ends[:, :2] + ends[:, 2:]) / 2, balanced_tree=False)


def mean_heading(lines: np.ndarray) -> float:
    """In radians anticlockwise from east, whichever way each line was drawn."""
    starts, ends = (shapely.get_coordinates(shapely.get_point(lines, n)) for n in (0, -1))
    return float(np.angle(np.square((ends - starts) @ [1, 1j]).sum()) / 2)


def clip_lines(lines: np.ndarray, block: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Each line from where it first enters the block to where it last leaves, and its length
    inside. A line that misses the block has a length of 0."""
    spans = spans_within(lines, block)
    by_line = spans.groupby("row")
    ends = by_line.agg({"from_m": "min", "to_m": "max"}).reindex(range(len(lines)), fill_value=0)
    length_m = np.bincount(spans["row"], spans["to_m"] - spans["from_m"], len(lines))
    return cut_lines(lines, *ends.to_numpy().T), length_m


def cut_lines(lines: np.ndarray, from_m: np.ndarray, to_m: np.ndarray) -> np.ndarray:
    """The part of each line between two distances along it."""
    parts = np.empty(len(lines), object)
    for number, (line, start, stop) in enumerate(zip(lines, from_m, to_m, strict=True)):
        vertices, along_m = _measured(line)
        places = np.concatenate([[start], along_m[(along_m > start) & (along_m < stop)], [stop]])
        parts[number] = shapely.LineString(_points_at(places, vertices, along_m))
    return parts


def spans_within(lines: np.ndarray, ground: shapely.Geometry | np.ndarray) -> pd.DataFrame:
    """`row`, `from_m` and `to_m` of each unbroken part of the lines on the ground, in order."""
    inside = shapely.intersection(lines, ground)
    parts, row = shapely.get_parts(inside, return_index=True)
    parts, row = (values[shapely.length(parts) > 1e-6] for values in (parts, row))
    middle_m = shapely.line_locate_point(
        lines[row], shapely.line_interpolate_point(parts, 0.5, normalized=True)
    )
    half_m = shapely.length(parts) / 2
    spans = pd.DataFrame({"row": row, "from_m": middle_m - half_m, "to_m": middle_m + half_m})
    return spans.sort_values(["row", "from_m"], ignore_index=True)


def cut_stretches(
    lines: np.ndarray,
    seen: shapely.Geometry | np.ndarray,
    unseen: shapely.Geometry,
    spacing_m: float,
    width_m: float,
) -> pd.DataFrame:
    """The table that `Rows.stretches` describes. `seen` is one polygon, or one for each line."""
    spans = spans_within(lines, seen)
    row, from_m, to_m = (spans[name].to_numpy() for name in ("row", "from_m", "to_m"))
    counts = np.ceil((to_m - from_m) / (STRETCH_SPACINGS * spacing_m)).astype(int)
    step_m = np.repeat((to_m - from_m) / counts, counts)
    rank = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    row, from_m = np.repeat(row, counts), np.repeat(from_m, counts) + rank * step_m
    start, end = np.empty((2, len(row), 2))
    edges = np.searchsorted(row, np.arange(len(lines) + 1))
    for line, own in zip(lines, map(slice, edges, edges[1:]), strict=True):
        measured = _measured(line)
        start[own] = _points_at(from_m[own], *measured)
        end[own] = _points_at(from_m[own] + step_m[own], *measured)

    shapely.prepare(unseen)
    sideways = (end - start)[:, ::-1] * (1, -1) * (width_m / step_m)[:, None]
    hidden = np.array(
        [shapely.contains_xy(unseen, (start + end) / 2 + at * sideways) for at in BAND_PROBES]
    )
    return pd.DataFrame(
        {"row": row, "from_m": from_m, "to_m": from_m + step_m}
        | dict(zip(["x0", "y0", "x1", "y1"], [*start.T, *end.T], strict=True))
        | {"seen_m": step_m * (1 - PROBE_SHARES @ hidden).clip(0.1), "whole": ~hidden.any(axis=0)}
    )


def _measured(line: shapely.LineString) -> tuple[np.ndarray, np.ndarray]:
    """A line's vertices, and the distance along it of each."""
    vertices = shapely.get_coordinates(line)
    return vertices, np.append(0, np.hypot(*np.diff(vertices, axis=0).T).cumsum())


def _points_at(places_m: np.ndarray, vertices: np.ndarray, along_m: np.ndarray) -> np.ndarray:
    return np.column_stack([np.interp(places_m, along_m, axis) for axis in vertices.T])


def _spacing_m(lines: np.ndarray, share_of_block_m: float) -> float:
    """The lines' mean spacing: their share of the block, unless they fill only part of it."""
    if len(lines) < 2:
        return share_of_block_m
    neighbour_m = shapely.STRtree(lines).query_nearest(
        lines, return_distance=True, exclusive=True, all_matches=False
    )[1]
    nearest_m = float(np.median(neighbour_m)) if len(neighbour_m) else 0
    filled_m = shapely.multilinestrings(lines).convex_hull.area / shapely.length(lines).sum()
    filled_m *= len(lines) / (len(lines) - 1)  # the hull stops at the outer rows' middles
    return float(np.clip(filled_m, nearest_m, 3 * nearest_m)) if nearest_m else share_of_block_m
