"""Reads what people wrote down in the field: for each line and class, a weight or a count."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pyproj
import shapely

from agricount.fields.blocks import as_text
from agricount.fields.polygons import read_polygons
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import SHEET_SUFFIXES, Row, read_dates, read_numbers, read_sheet
from agricount.yields.summary_lines import without_summaries

KG_IN = {"kg": 1.0, "g": 0.001, "lb": 0.45359237, "lbs": 0.45359237, "oz": 0.028349523125}
COUNTS = "picked", "counted"
PLACES = "plot", "detected", "block"
# Such as `kg`, `ripe_kg`, `ripe (lb)` and `unripe counted`.
MEASURE = re.compile(rf"(?:(.+?)[\s_(]+)?({'|'.join([*KG_IN, *COUNTS])})\)?")
BLANKS = {"", "-", "--", "\u2013", "\u2014", "n/a", "na", "not picked", "unpicked"}
MAX_DAYS_APART = 3


@dataclass(frozen=True)
class Measure:
    """A column of weights or of counts. `fruit_class` is empty if its heading names none."""

    column: str
    fruit_class: str
    unit: str

    @property
    def is_weight(self) -> bool:
        return self.unit in KG_IN


@dataclass(frozen=True)
class Finding:
    """What one line says of one class, or of no class in particular. NaN was left blank."""

    line: int  # an index into the sheet's rows
    fruit_class: str
    kg: float = math.nan
    counted: float = math.nan


@dataclass(frozen=True)
class SampleSheet:
    """The lines that were filled in. `polygons` has one for each, or none in a plain sheet."""

    path: Path
    rows: list[Row]
    polygons: np.ndarray
    findings: list[Finding]
    unpicked: list[Row]
    unused_columns: list[str]

    @classmethod
    def read(cls, path: Path, classes: Sequence[str], crs: pyproj.CRS) -> "SampleSheet":
        rows, polygons = _read_rows(path, classes, crs)
        measures, unused = _measures(path, list(rows[0].cells) if rows else [], classes)
        if not len(polygons):
            rows = without_summaries(rows, [measure.column for measure in measures])
        picked = np.array([any(_is_filled(row, m.column) for m in measures) for row in rows], bool)
        if not picked.any():
            raise AgricountError(
                f"{path} has no weights or counts. Fill in columns such as {classes[0]}_kg and "
                f"{classes[-1]}_counted."
            )
        unpicked = [rows[number] for number in np.flatnonzero(~picked)]
        rows = [rows[number] for number in np.flatnonzero(picked)]
        polygons = polygons[picked] if len(polygons) else polygons
        return cls(path, rows, polygons, _findings(rows, measures, classes), unpicked, unused)

    def has(self, column: str) -> bool:
        return any(row.cells.get(column) for row in self.rows)

    def check_dates(self, flown: Sequence[date]) -> None:
        """Fruit picked before the flight is not in the photos, and fruit picked late has grown."""
        dated = [row for row in self.rows if row.cells.get("date")]
        if not flown or not dated:
            return
        # Fruit that was only counted is still on the plant, so it may be counted beforehand.
        was_picked = self.has("picked") or any(math.isfinite(found.kg) for found in self.findings)
        earliest = 0 if was_picked else -MAX_DAYS_APART
        for row, readings in zip(dated, read_dates(dated), strict=True):
            near = {
                (day - flown[0]).days >= earliest and (day - flown[-1]).days <= MAX_DAYS_APART
                for day in readings
            }
            if len(near) > 1:
                raise AgricountError(
                    f"{row.place}: {row.cells['date']} could be day or month first. Write the "
                    f"year first, as in {flown[0]}."
                )
            if near == {False}:
                raise AgricountError(
                    f"{row.place} is dated {row.cells['date']}, but the flight was on {flown[0]}. "
                    f"Samples must follow it within {MAX_DAYS_APART} days; for a later flight, use "
                    "--calibration."
                )


def is_filled_in(path: Path) -> bool:
    """Whether anyone has written a weight or a count in a sheet."""
    return any(
        MEASURE.fullmatch(column) and _is_filled(row, column)
        for row in read_sheet(path, PLACES)
        for column in row.cells
    )


def _read_rows(path: Path, classes: Sequence[str], crs: pyproj.CRS) -> tuple[list[Row], np.ndarray]:
    if path.suffix.lower() in SHEET_SUFFIXES:
        by_class = (f"{name.lower()}_{unit}" for name in classes for unit in ("kg", "counted"))
        return read_sheet(path, [*PLACES, "kg", *COUNTS, *by_class]), np.empty(0, object)
    frame = read_polygons(path, crs, "samples")
    records = frame.drop(columns="geometry").to_dict("records")
    rows = [
        Row(f"{path}, plot {number}", {name: as_text(value) for name, value in record.items()})
        for number, record in enumerate(records, 1)
    ]
    return rows, shapely.make_valid(frame.geometry.to_numpy())


def _measures(
    path: Path, columns: Sequence[str], classes: Sequence[str]
) -> tuple[list[Measure], list[str]]:
    """The columns that hold findings, and those that look as if they were meant to."""
    known = {name.casefold(): name for name in ("", *classes)}
    measures, unused = [], []
    for column in columns:
        match = MEASURE.fullmatch(column)
        if match and (name := (match[1] or "").casefold()) in known:
            measures.append(Measure(column, known[name], match[2]))
        elif match or column.startswith(tuple(f"{name}_" for name in known if name)):
            unused.append(column)
    if unused and not measures:
        raise AgricountError(
            f"{path}: the column {unused[0]} is not CLASS_kg or CLASS_counted for one of: "
            f"{', '.join(classes)}."
        )
    return measures, unused


def _is_filled(row: Row, column: str) -> bool:
    return row.cells[column].casefold() not in BLANKS


def _findings(rows: list[Row], measures: list[Measure], classes: Sequence[str]) -> list[Finding]:
    amounts: dict[tuple[int, str], dict[str, float]] = {}
    for measure in measures:
        lines = [number for number, row in enumerate(rows) if _is_filled(row, measure.column)]
        if not lines:
            continue
        values = read_numbers([rows[n] for n in lines], measure.column, whole=not measure.is_weight)
        for line, value in zip(lines, values, strict=True):
            name = measure.fruit_class or _class_of(rows[line], classes)
            own = amounts.setdefault((line, name), {})
            if measure.is_weight and "kg" in own:
                _require_same_weight(rows[line], own["kg"], value * KG_IN[measure.unit])
            if measure.is_weight:
                own.setdefault("kg", value * KG_IN[measure.unit])
            elif measure.unit == "picked" or "counted" not in own:
                own["counted"] = value
    return [Finding(line, name, **own) for (line, name), own in sorted(amounts.items())]


def _require_same_weight(row: Row, first_kg: float, second_kg: float) -> None:
    """Two columns may give one weight in two units, but `lb` and `oz` may also be its parts."""
    if not math.isclose(first_kg, second_kg, rel_tol=0.05):
        raise AgricountError(f"{row.place} has two different weights. Give it in one column.")


def _class_of(row: Row, classes: Sequence[str]) -> str:
    known = {name.casefold(): name for name in ("", *classes)}
    if (name := row.cells.get("class", "")).casefold() not in known:
        raise AgricountError(
            f"{row.place}: the class {name!r} is not one of: {', '.join(classes)}."
        )
    return known[name.casefold()]
