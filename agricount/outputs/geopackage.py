"""Writes layers, and their QGIS styles, into a GeoPackage."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.crops import Crop
from agricount.outputs.templating import render

CLASS_COLOURS = "#f2b632", "#4059d8", "#e0407a", "#18b7a0", "#9b59d0", "#f0752b"
YIELD_COLOURS = "#fff3b0", "#c2e085", "#5fbf8f", "#2b8cbe", "#253494"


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


def write_styles(path: Path, styles: Mapping[str, str]) -> None:
    """QGIS applies the default style that it finds for a layer in this table."""
    shared = {"f_table_catalog": "", "f_table_schema": "", "f_geometry_column": "geom"}
    details = {"styleSLD": "", "useAsDefault": True, "description": "", "owner": "", "ui": ""}
    rows = [
        shared | {"f_table_name": layer, "styleName": layer, "styleQML": qml} | details
        for layer, qml in styles.items()
    ]
    write_layer(
        path,
        "layer_styles",
        pd.DataFrame(rows).assign(update_time=pd.Timestamp.now("UTC").floor("s")),
    )


def class_colours(crop: Crop, classes: Sequence[str]) -> dict[str, str]:
    chosen = {name: details.colour for name, details in crop.classes.items()}
    return {
        name: chosen.get(name) or CLASS_COLOURS[n % len(CLASS_COLOURS)]
        for n, name in enumerate(classes)
    }


def point_style(colours: Mapping[str, str], size_mm: float) -> str:
    return render("style.qml", points=colours, size_mm=size_mm)


def outline_style(colour: str, width_mm: float, label: str | None = None) -> str:
    return render("style.qml", outline=colour, width_mm=width_mm, label=label)


def graded_style(field: str, edges: Sequence[float]) -> str:
    return render(
        "style.qml", field=field, steps=list(zip(edges, edges[1:], YIELD_COLOURS, strict=False))
    )
