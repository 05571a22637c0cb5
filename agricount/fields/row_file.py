"""The user's own rows, from a GIS file of lines."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.fields.blocks import as_text
from agricount.fields.layers import MAX_SHAPES, read_layers
from agricount.fields.polygons import reprojected
from agricount.fields.row_finding import holds_the_fruit, numbering_heading
from agricount.fields.row_tracing import turned_axes
from agricount.fields.rows import Rows, mean_heading
from agricount.runtime.errors import AgricountError

NAME_FIELDS = "row", "name"
FEWEST_FRUIT = 20  # before they can show that the lines miss the plants


@dataclass(frozen=True)
class RowFile:
    """A LineString and a name for each row. A name is empty where the file gives none."""

    path: Path
    lines: np.ndarray
    names: np.ndarray

    @classmethod
    def read(cls, path: Path, crs: pyproj.CRS) -> "RowFile":
        frames = [
            reprojected(lines, crs, path)
            for layer in read_layers(path, "rows")
            if len(lines := layer.frame[shapely.get_dimensions(layer.frame.geometry.array) == 1])
        ]
        frame = pd.concat(frames, ignore_index=True) if frames else None
        if frame is None or not (frame := frame[frame.length > 0]).size:
            raise AgricountError(f"{path} holds no lines. Draw each row as a line or a path.")
        if len(frame) > MAX_SHAPES:
            raise AgricountError(f"{path} has more than the limit of {MAX_SHAPES:,} rows.")
        field = next((name for name in NAME_FIELDS if name in frame), None)
        names = [as_text(name) for name in frame[field]] if field else [""] * len(frame)
        return cls(path, np.array(list(map(_joined, frame.geometry))), np.array(names, object))

    def rows_in(
        self, block: shapely.Geometry, seen: shapely.Geometry, xy: np.ndarray
    ) -> Rows | None:
        """The rows that cross a block, in the order of their numbers, or None if none does.

        Where they miss the (n, 2) fruit, as under a consumer GPS, they are slid onto it.
        """
        shapely.prepare(block)
        crossing = shapely.intersects(block, self.lines)
        if not crossing.any():
            return None
        lines, names = self.lines[crossing], self.names[crossing]
        ahead, across = turned_axes(numbering_heading(mean_heading(lines)))
        lines = np.array([_running(line, ahead) for line in lines])
        order = np.argsort(shapely.get_coordinates(shapely.centroid(lines)) @ across)
        lines, names = lines[order], list(names[order])
        rows = Rows.from_lines(lines, names, block, seen, xy)
        if rows and len(xy) >= FEWEST_FRUIT and not holds_the_fruit(rows, xy):
            shift = _shift_onto(rows, xy, across)
            moved = shapely.transform(lines, lambda points: points + shift)
            fitted = Rows.from_lines(moved, names, block, seen, xy)
            if fitted and holds_the_fruit(fitted, xy):
                rows = replace(fitted, moved_m=float(np.hypot(*shift)))
            else:
                rows = replace(rows, fits=False)
        return rows and replace(rows, names=self._completed(rows.names))

    def _completed(self, names: list[str]) -> list[str]:
        """Rows with no name get their number, and no two may then be alike."""
        names = [name or str(number) for number, name in enumerate(names, 1)]
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise AgricountError(
                f"{self.path}: {uses} rows of one block are called {name}. Give each row a name of "
                "its own, and merge the parts of a broken row into one feature."
            )
        return names


def _joined(shape: shapely.Geometry) -> shapely.LineString:
    """One line through all the parts of a row, whichever way each was drawn."""
    parts = shapely.get_parts(shapely.line_merge(shape))
    if len(parts) == 1:
        return parts[0]
    ahead = turned_axes(mean_heading(parts))[0]
    paths = [shapely.get_coordinates(_running(part, ahead)) for part in parts]
    return shapely.LineString(np.vstack(sorted(paths, key=lambda path: path[0] @ ahead)))


def _running(line: shapely.LineString, ahead: np.ndarray) -> shapely.LineString:
    """The line, reversed if it was drawn against that direction."""
    path = shapely.get_coordinates(line)
    return line if (path[-1] - path[0]) @ ahead > 0 else line.reverse()


def _shift_onto(rows: Rows, xy: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The move across the rows, of half a spacing at most, that centres them on the fruit."""
    some = xy[:: len(xy) // 2000 + 1]
    points = shapely.points(some)
    nearest = rows.lines[shapely.STRtree(rows.lines).nearest(points)]
    feet = shapely.get_coordinates(shapely.shortest_line(nearest, points))[::2]
    turns = np.exp(2j * np.pi * (some - feet) @ across / rows.spacing_m)
    return across * rows.spacing_m * np.angle(turns.mean()) / (2 * np.pi)
