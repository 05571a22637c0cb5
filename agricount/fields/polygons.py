"""Reads the polygons that users draw, such as blocks and plots, and finds the points in them."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.fields.layers import MAX_SHAPES, Layer, read_layers
from agricount.geometry.graph import rows_by_label
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, with_open_log

log = logging.getLogger(__name__)

CLOSING_GAP = 0.03  # of a path's length: ends that are this close were meant to meet
SLIVER = 0.02  # of the smaller polygon: less overlap than this is a slip in drawing
NAMES_LISTED = 20


def read_polygons(path: Path, crs: pyproj.CRS, preferred_layer: str) -> gpd.GeoDataFrame:
    """Valid 2D polygons in `crs`, with lower-case column names.

    A closed path counts as a polygon. Whatever encloses no ground is named in a warning.
    """
    layers = [layer for layer in read_layers(path, preferred_layer) if len(layer.frame)]
    if not layers:
        raise AgricountError(f"{path} holds no polygons.")
    if sum(len(layer.frame) for layer in layers) > MAX_SHAPES:
        raise AgricountError(f"{path} has more than the limit of {MAX_SHAPES:,} polygons.")
    _refuse_rival_layers(layers, path, preferred_layer)
    frames = [reprojected(frame, crs, path) for frame in _named_frames(layers)]
    frame = pd.concat(frames, ignore_index=True)
    frame.geometry = gpd.GeoSeries(_enclosed_ground(frame.geometry.to_numpy()), crs=crs)
    has_ground = frame.area > 0
    if not has_ground.any():
        raise AgricountError(f"{path} holds no polygons, and no closed paths.")
    if not has_ground.all():
        _warn_of_left_out(frame[~has_ground], path)
    return frame[has_ground].reset_index(drop=True)


def _refuse_rival_layers(layers: list[Layer], path: Path, preferred_layer: str) -> None:
    """Layers of one file may be fields, soils or sheds, unless each is a single field."""
    rivals = [
        layer
        for layer in layers
        if not layer.is_kml_folder and (shapely.get_dimensions(layer.frame.geometry) == 2).any()
    ]
    in_file = Counter(layer.file for layer in rivals)
    if any(in_file[layer.file] > 1 and len(layer.frame) > 1 for layer in rivals):
        names = ", ".join(layer.name for layer in rivals)
        raise AgricountError(
            f"{path} has several polygon layers ({names}). Name one `{preferred_layer}`."
        )


def _named_frames(layers: list[Layer]) -> Iterator[gpd.GeoDataFrame]:
    """Where there is a file for each field, a field with no name takes that of its file."""
    uses = Counter(layer.name for layer in layers)
    for layer in layers:
        frame = layer.frame
        if len(layers) > 1 and len(frame) == 1 and not any(frame.get("name", pd.Series()).dropna()):
            own_name = layer.name if uses[layer.name] == 1 else str(layer.file.with_suffix(""))
            frame = frame.assign(name=own_name)
        yield frame


def polygons_of(shapes: shapely.Geometry | np.ndarray | list[shapely.Geometry]) -> np.ndarray:
    """Single polygons, without the lines and points that clipping leaves."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def polygon_file_hashes(path: Path) -> list[str]:
    """These change when the polygons do. A Shapefile keeps its names and its CRS beside it."""
    endings = (".dbf", ".prj", ".DBF", ".PRJ") if path.suffix.lower() == ".shp" else ()
    files = path, *map(path.with_suffix, endings)
    return [file_hash(part) for file in files for part in with_open_log(file)]


def reprojected(frame: gpd.GeoDataFrame, crs: pyproj.CRS, path: Path) -> gpd.GeoDataFrame:
    """The shapes from the file `path`, in `crs`. A missing or wrong CRS is refused."""
    if frame.crs is None or not (frame.crs.is_geographic or frame.crs.is_projected):
        raise AgricountError(
            f"{path} has no CRS. Save it again with one; a Shapefile needs its .prj."
        )
    frame = frame.to_crs(crs)
    if not np.isfinite(shapely.get_coordinates(frame.geometry.array)).all():
        raise AgricountError(
            f"{path} has coordinates that fit neither its CRS nor this part of the world. "
            "Check the CRS, and that longitude comes first."
        )
    return frame


def _enclosed_ground(shapes: np.ndarray) -> np.ndarray:
    """Each shape's polygons, or else what its closed paths enclose. Empty if it has neither."""
    ground = np.array([_polygons_of(shape) for shape in shapes])
    drawn = shapely.STRtree(ground.copy())
    for number in np.flatnonzero(shapely.is_empty(ground)):
        enclosed = _inside_closed_paths(shapes[number])
        others = drawn.geometries[drawn.query(enclosed)]
        shared = shapely.area(shapely.intersection(others, enclosed))
        # A loop over ground that polygons already cover is a fence or a track, and no field.
        if (shared <= SLIVER * np.minimum(shapely.area(others), enclosed.area)).all():
            ground[number] = enclosed
    return ground


def _polygons_of(shape: shapely.Geometry | None) -> shapely.Geometry:
    if isinstance(shape, shapely.GeometryCollection):
        return shapely.union_all([_polygons_of(part) for part in shape.geoms])
    if isinstance(shape, shapely.Polygon | shapely.MultiPolygon):
        return shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return shapely.Polygon()


def _inside_closed_paths(shape: shapely.Geometry | None) -> shapely.Geometry:
    """The ground inside a shape's closed paths. A loop within a loop is a hole."""
    lines = [part for part in shapely.get_parts(shape) if isinstance(part, shapely.LineString)]
    enclosed = shapely.Polygon()
    for line in shapely.get_parts(shapely.line_merge(shapely.MultiLineString(lines))):
        corners = shapely.get_coordinates(line)
        if len(corners) > 3 and np.hypot(*(corners[0] - corners[-1])) <= CLOSING_GAP * line.length:
            enclosed ^= _polygons_of(shapely.Polygon(corners))
    return enclosed


def _warn_of_left_out(frame: gpd.GeoDataFrame, path: Path) -> None:
    names = frame.get("name", pd.Series(index=frame.index)).fillna("")
    labels = [str(name) or f"shape {row + 1}" for row, name in names.items()]
    if len(labels) > NAMES_LISTED:
        labels[NAMES_LISTED:] = [f"and {len(labels) - NAMES_LISTED} more"]
    log.warning(
        "%s: these are left out, as they are pins, open paths, loops over polygons, or have no "
        "shape: %s.",
        path,
        ", ".join(labels),
    )


class PolygonIndex:
    """Polygons that are indexed once, and then asked about many batches of points."""

    def __init__(self, polygons: np.ndarray) -> None:
        shapely.prepare(polygons)
        self._tree = shapely.STRtree(polygons)

    def pairs(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of an (n, 2) point and the number of a polygon, wherever one holds the other."""
        rows, numbers = self._tree.query(shapely.points(xy))
        # The tree's own predicates would not use the prepared polygons, and are far slower.
        inside = shapely.intersects_xy(self._tree.geometries[numbers], xy[rows])
        return rows[inside], numbers[inside]


def points_inside(polygons: np.ndarray, xy: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each polygon that holds any of the (n, 2) points, and the rows of those that it holds."""
    rows, numbers = PolygonIndex(polygons).pairs(xy)
    for held in rows_by_label(numbers):
        yield int(numbers[held[0]]), rows[held]
