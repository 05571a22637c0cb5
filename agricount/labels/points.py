"""Point labels: `points.csv`, with `image, x, y, class`, and a review's `patches.csv` beside it."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row, read_numbers, read_sheet

log = logging.getLogger(__name__)

POINTS_FILE, PATCHES_FILE, PROPOSED_FILE = "points.csv", "patches.csv", "proposed.csv"
COLUMNS = ["image", "x", "y", "class"]
UNSURE_CLASS = "unsure"
YES, NO = {"1", "1.0", "true", "yes", "y", "x", "checked"}, {"", "0", "0.0", "false", "no", "n"}
FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # what `write_csv` puts before such a name


@dataclass(frozen=True)
class Scale:
    """What is known of an image's scale: millimetres per pixel, and a fruit's side in pixels."""

    gsd_mm: float | None = None
    fruit_px: float | None = None


def read_points(path: Path) -> pd.DataFrame:
    """A row for each point, with COLUMNS and then any others of the file, as text.

    x and y are pixels of the upright image. A class that is typed in several letter cases takes
    its first spelling, and a point that is written twice is read once.
    """
    rows = [row for row in _rows(path, COLUMNS) if row.cells["x"] or row.cells["y"]]
    spellings = {UNSURE_CLASS: UNSURE_CLASS}
    classes = [_text(row, "class") for row in rows]
    columns: dict[str, object] = {
        "image": [_image_name(row) for row in rows],
        "x": _coordinates(rows, "x"),
        "y": _coordinates(rows, "y"),
        "class": [spellings.setdefault(name.casefold(), name) for name in classes],
    }
    for name in rows[0].cells if rows else ():
        if name and name not in COLUMNS:
            columns[name] = [FORMULA_GUARD.sub("", row.cells[name]) for row in rows]
    points = pd.DataFrame(columns).astype({"image": object, "class": object})
    repeated = points.duplicated(["image", "x", "y"], keep="last")
    if repeated.any():
        log.warning("%s repeats %d points. Each counts once.", path, repeated.sum())
    return points[~repeated].reset_index(drop=True)


def write_points(path: Path, points: pd.DataFrame) -> None:
    """Writes COLUMNS first, with places to a hundredth of a pixel."""
    columns = list(dict.fromkeys([*COLUMNS, *points.columns]))
    write_csv(points.reindex(columns=columns).round({"x": 2, "y": 2}), path)


def checked_patches(path: Path) -> dict[str, Scale]:
    """The images that a patches.csv marks as checked, with their `gsd_mm` and `fruit_px`."""
    rows = _rows(path, ["image", "checked"])
    rows = [row for row in rows if is_checked(row.cells["checked"], row.place)]
    scales = map(Scale, _optional_numbers(rows, "gsd_mm"), _optional_numbers(rows, "fruit_px"))
    return dict(zip(map(_image_name, rows), scales, strict=True))


def is_checked(text: str, place: str = PATCHES_FILE) -> bool:
    """Reads a `checked` cell. `place` is named in the error."""
    answer = text.strip().casefold()
    if answer not in YES | NO:
        raise AgricountError(f"{place}: checked is {text[:40]!r}. Write 1 or 0.")
    return answer in YES


def _rows(path: Path, columns: Sequence[str]) -> list[Row]:
    rows = read_sheet(path, columns) if path.stat().st_size else []
    if missing := [name for name in columns if rows and name not in rows[0].cells]:
        raise AgricountError(f"{path} has no column {missing[0]}. It needs {', '.join(columns)}.")
    return rows


def _optional_numbers(rows: Sequence[Row], column: str) -> list[float | None]:
    filled = [row for row in rows if row.cells.get(column)]
    numbers = iter(read_numbers(filled, column, whole=False) if filled else [])
    return [(next(numbers) or None) if row.cells.get(column) else None for row in rows]


def _text(row: Row, column: str) -> str:
    if not row.cells[column]:
        raise AgricountError(f"{row.place}: the {column} is missing.")
    return FORMULA_GUARD.sub("", row.cells[column])


def _image_name(row: Row) -> str:
    return _text(row, "image").replace("\\", "/").removeprefix("./")


def _coordinates(rows: Sequence[Row], column: str) -> np.ndarray:
    """A click can land just outside the image, so a coordinate may be negative."""
    if not rows:
        return np.empty(0)
    signs = [-1 if row.cells[column].startswith("-") else 1 for row in rows]
    unsigned = [replace(row, cells={column: row.cells[column].removeprefix("-")}) for row in rows]
    return np.multiply(signs, read_numbers(unsigned, column, whole=False))
