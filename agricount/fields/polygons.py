"""Reads the polygons that users draw, such as blocks and sample plots."""

import logging
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.runtime.errors import AgricountError

log = logging.getLogger(__name__)

MAX_POLYGONS = 20_000


def read_polygons(path: Path, crs: pyproj.CRS, preferred_layer: str) -> gpd.GeoDataFrame:
    """Valid 2D polygons in `crs`, with lower-case column names. Pins and lines are left out."""
    if not path.exists():
        raise AgricountError(f"{path} does not exist.")
    is_kml = path.suffix.lower() in (".kml", ".kmz")  # whose folders are read as layers
    try:
        with warnings.catch_warnings(action="ignore"):
            listed = [
                (source, name)
                for source in _sources(path)
                for name, kind in pyogrio.list_layers(source)
                if kind and "Point" not in kind
            ]
            wanted = [
                layer for layer in listed if layer[1] == preferred_layer and not is_kml
            ] or listed
            layers = [
                (name, frame) for source, name in wanted if len(frame := _read_layer(source, name))
            ]
    except (
        DataSourceError,
        DataLayerError,
        zipfile.BadZipFile,
        ValueError,
        shapely.errors.GEOSException,
    ) as error:
        raise AgricountError(
            f"{path} cannot be read as GeoJSON, KML, KMZ, GeoPackage or Shapefile: {error}"
        ) from error
    if not layers:
        raise AgricountError(f"{path} holds no polygons.")
    if len(layers) > 1 and not is_kml:
        names = ", ".join(name for name, _ in layers)
        raise AgricountError(
            f"{path} has several polygon layers ({names}). Name one `{preferred_layer}`."
        )
    frame = pd.concat([_reprojected(layer, crs, path) for _, layer in layers], ignore_index=True)
    if len(frame) > MAX_POLYGONS:
        raise AgricountError(f"{path} has more than the limit of {MAX_POLYGONS:,} polygons.")
    return frame


def _sources(path: Path) -> list[str]:
    if path.suffix.lower() not in (".zip", ".kmz"):
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
    kinds = ".shp", ".gpkg", ".geojson", ".kml"
    return [
        f"/vsizip/{{{path.absolute().as_posix()}}}/{n}" for n in names if n.lower().endswith(kinds)
    ]


def _read_layer(source: str, layer: str) -> gpd.GeoDataFrame:
    frame = pyogrio.read_dataframe(
        source, layer, force_2d=True, on_invalid="fix", max_features=MAX_POLYGONS + 1
    )
    if 0 < (shapeless := frame.geometry.isna().sum()) < len(frame):
        log.warning("%s: %d features have no readable shape, and are left out.", source, shapeless)
    frame = frame.rename(columns=lambda name: name.strip().lower())
    frame = frame.loc[:, ~frame.columns.duplicated()]
    return frame[shapely.get_dimensions(frame.geometry.array) == 2]


def _reprojected(frame: gpd.GeoDataFrame, crs: pyproj.CRS, path: Path) -> gpd.GeoDataFrame:
    if frame.crs is None or not (frame.crs.is_geographic or frame.crs.is_projected):
        raise AgricountError(
            f"{path} has no CRS. Save it again with one; a Shapefile needs its .prj."
        )
    frame = frame.to_crs(crs)
    if not np.isfinite(shapely.get_coordinates(frame.geometry.array)).all():
        raise AgricountError(
            f"{path} has coordinates that fit neither its CRS nor this part of the world. "
            "Check the "
            "CRS, and that longitude comes first."
        )
    frame.geometry = shapely.make_valid(
        frame.geometry.array, method="structure", keep_collapsed=False
    )
    return frame[frame.area > 0]


def points_inside(polygons: np.ndarray, xy: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each polygon that may hold any of the (n, 2) points, and the rows of those that it holds."""
    if not len(xy):
        return
    shapely.prepare(polygons)
    order = np.argsort(xy[:, 0])
    x, y = xy[order].T
    for number, (west, south, east, north) in enumerate(shapely.bounds(polygons)):
        start, stop = np.searchsorted(x, west), np.searchsorted(x, east, "right")
        rows = start + np.flatnonzero((y[start:stop] >= south) & (y[start:stop] <= north))
        if len(rows):
            yield number, order[rows[shapely.intersects_xy(polygons[number], x[rows], y[rows])]]
