"""Writes a layer into a GeoPackage."""

import warnings
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError


def write_layer(
    path: Path,
    name: str,
    frame: pd.DataFrame,
    geometry_type: str | None = None,
    append: bool = False,
) -> None:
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
