"""Writes layers into a GeoPackage."""

import sqlite3
import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

BATCH_ROWS = 250_000
SPATIAL_FUNCTIONS = "ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"


def write_layer(
    path: Path,
    name: str,
    frame: pd.DataFrame,
    geometry_type: str | None = None,
    append: bool = False,
) -> None:
    """Replaces the layer `name`, or adds to it. Other layers stay."""
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            pyogrio.write_dataframe(
                frame,
                path,
                name,
                "GPKG",
                geometry_type=geometry_type,
                promote_to_multi=geometry_type == "MultiPolygon",
                append=append,
                use_arrow=True,
                dataset_options={"VERSION": "1.3"},  # older QGIS releases warn of 1.4
            )
    except (DataSourceError, DataLayerError, RuntimeError) as error:
        raise OSError(f"Could not write the {name} layer in {path.parent}: {error}") from error


class PointLayer:
    """A layer of points that is written a batch at a time. `flush` writes the last batch."""

    def __init__(self, path: Path, name: str, crs: pyproj.CRS) -> None:
        self.path, self.name, self.crs = path, name, crs
        self.waiting: list[tuple[np.ndarray, Mapping[str, np.ndarray]]] = []
        self.rows, self.started = 0, False

    def add(self, xy: np.ndarray, fields: Mapping[str, np.ndarray]) -> None:
        if self.rows >= BATCH_ROWS:
            self.flush()
        self.waiting.append((xy, fields))
        self.rows += len(xy)

    def flush(self) -> None:
        places, parts = zip(*self.waiting, strict=True)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        frame = gpd.GeoDataFrame(columns, geometry=shapely.points(np.vstack(places)), crs=self.crs)
        texts = {name: "str" for name, values in columns.items() if values.dtype == object}
        write_layer(self.path, self.name, frame.astype(texts), "Point", self.started)
        self.waiting, self.rows, self.started = [], 0, True


@contextmanager
def editing(path: Path) -> Iterator[sqlite3.Connection]:
    """A transaction that may change any field but a feature's id and shape."""
    with closing(sqlite3.connect(path)) as database, database:
        # The spatial index's triggers name these, but call them only for a new id or shape.
        for name in SPATIAL_FUNCTIONS:
            database.create_function(name, 1, lambda _shape: None)
        yield database
