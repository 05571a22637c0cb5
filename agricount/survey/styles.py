"""The colours of maps, and the QGIS styles that a GeoPackage carries."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from agricount.crops import Crop
from agricount.survey.geopackage import editing, write_layer

CLASS_COLOURS = "#f2b632", "#4059d8", "#e0407a", "#18b7a0", "#9b59d0", "#f0752b"
NO_CLASS_COLOUR = "#ff1f1f"
YIELD_COLOURS = "#fff3b0", "#c2e085", "#5fbf8f", "#2b8cbe", "#253494"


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


def replace_styles(path: Path, before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """Brings our own styles up to date. One that a person has changed stays as it is."""
    with editing(path) as database:
        for layer in before.keys() & after.keys():
            database.execute(
                "UPDATE layer_styles SET styleQML = ? WHERE f_table_name = ? AND styleQML = ?",
                [after[layer], layer, before[layer]],
            )


def class_colours(crop: Crop, classes: Sequence[str]) -> dict[str, str]:
    chosen = {name: details.colour for name, details in crop.classes.items()}
    return {
        name: chosen.get(name) or CLASS_COLOURS[n % len(CLASS_COLOURS)]
        for n, name in enumerate(classes)
    }


def point_style(colours: Mapping[str, str], size_mm: float) -> str:
    """A colour for each class, and a loud one for a point that has none of them."""
    return _qml(points=colours, size_mm=size_mm, other=NO_CLASS_COLOUR)


def outline_style(colour: str, width_mm: float, label: str | None = None) -> str:
    return _qml(outline=colour, width_mm=width_mm, label=label)


def line_style(colour: str, width_mm: float, label: str | None = None) -> str:
    return _qml(line=colour, width_mm=width_mm, label=label)


def graded_style(field: str, edges: Sequence[float]) -> str:
    return _qml(field=field, steps=list(zip(edges, edges[1:], YIELD_COLOURS, strict=False)))


def _qml(**values: Any) -> str:
    return _template().render(values)


@cache
def _template() -> jinja2.Template:
    text = Path(__file__).with_name("style.qml").read_text(encoding="utf-8")
    return jinja2.Template(text, autoescape=True, trim_blocks=True, lstrip_blocks=True)
