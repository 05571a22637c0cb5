"""What was picked, weighed or counted in the field, and the ratios that follow from it."""

from collections import defaultdict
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
from agricount.runtime.sheets import Row, read_dates, read_numbers, read_sheet
from agricount.survey.reading import SurveyFile
from agricount.yields.calibration import FEWEST_SAMPLES, Fit, Ratio

MEASURES = "kg", "picked", "counted"
SHEET_SUFFIXES = {".csv", ".tsv", ".txt"}
MAX_DAYS_APART = 3
MIN_PLOT_SEEN = 0.95
SUM_ROWS = {"total", "totals", "sum", "mean", "average"}


@dataclass(frozen=True)
class Samples:
    """Each row has its `found` amount, and a plot, a block or a count of its own."""

    path: Path
    rows: list[Row]
    unit: str
    found: np.ndarray
    plots: np.ndarray

    @classmethod
    def read(cls, path: Path, survey: SurveyFile) -> "Samples":
        if path.suffix.lower() in SHEET_SUFFIXES:
            rows, plots = read_sheet(path, MEASURES), np.empty(0, object)
            rows = [
                row
                for row in rows
                if SUM_ROWS.isdisjoint(c.lower().rstrip(":") for c in row.cells.values())
            ]
        else:
            rows, plots = _read_plots(path, survey.crs)
        # Where fruit was both counted and weighed, the weight leaves less to assume.
        measure = next((m for m in MEASURES if any(row.cells.get(m) for row in rows)), None)
        if measure is None:
            raise AgricountError(f"{path} has no values in a column kg, picked or counted.")
        if not len(plots) and not {"detected", "block"} & rows[0].cells.keys():
            raise AgricountError(f"{path} needs a column `detected` or `block`, or polygons.")
        for row, plot in zip(rows, plots, strict=False):
            if plot.intersection(survey.coverage).area < MIN_PLOT_SEEN * plot.area:
                raise AgricountError(
                    f"{row.place} is not wholly inside the ground that was photographed."
                )
        _check_dates([row for row in rows if row.cells.get("date")], survey.info.dates, measure)
        found = np.array(read_numbers(rows, measure, whole=measure != "kg"))
        return cls(path, rows, "kg" if measure == "kg" else "fruit", found, plots)

    @property
    def by_block(self) -> bool:
        return not len(self.plots) and not any(row.cells.get("detected") for row in self.rows)

    def fit(
        self,
        classes: Sequence[str],
        usual_classes: tuple[str, ...],
        plot_counts: np.ndarray,
        block_counts: dict[str, np.ndarray | None],
    ) -> list[Fit]:
        """A ratio per class and variety. Samples with no class cover the `usual_classes`.

        `block_counts` are for the whole block, or None where that is unknown.
        """
        stated = not len(self.plots) and not self.by_block
        detected = read_numbers(self.rows, "detected", whole=False) if stated else []
        known = {name.casefold(): name for name in classes}
        groups = defaultdict(list)
        spelling: dict[str, str] = {}
        for number, row in enumerate(self.rows):
            if (name := row.cells.get("class", "")) and name.casefold() not in known:
                raise AgricountError(
                    f"{row.place}: the class {name!r} is not one of: {', '.join(classes)}."
                )
            covered = (known[name.casefold()],) if name else usual_classes
            if stated:
                count = detected[number]
            else:
                counts = (
                    plot_counts[number] if len(self.plots) else _block_counts(row, block_counts)
                )
                count = counts[np.isin(classes, covered)].sum()
            variety = row.cells.get("variety", "")
            groups[covered, spelling.setdefault(variety.casefold(), variety)].append(
                (count, self.found[number], row)
            )
        return [self._fit_group(*key, members) for key, members in groups.items()]

    def _fit_group(
        self, classes: tuple[str, ...], variety: str, members: list[tuple[float, float, Row]]
    ) -> Fit:
        what = " ".join(filter(None, [variety, " and ".join(classes)]))
        if self.by_block and len({row.cells["block"].casefold() for *_, row in members}) < len(
            members
        ):
            raise AgricountError(
                f"{self.path} gives one block twice for {what}. Add its picks into one row."
            )
        if len(members) < FEWEST_SAMPLES:
            raise AgricountError(
                f"{self.path} has {len(members)} samples of {what}. An honest interval needs "
                f"{FEWEST_SAMPLES} at the least, and 10 or more are better."
            )
        detected, found = np.array([member[:2] for member in members], float).T
        if min((detected > 0).sum(), (found > 0).sum()) < 3:
            raise AgricountError(
                f"{self.path}: too few samples of {what} have any fruit, found and detected."
            )
        return Fit(Ratio.fit(detected, found, self.unit, classes, variety), detected, found)


def _read_plots(path: Path, crs: pyproj.CRS) -> tuple[list[Row], np.ndarray]:
    frame = read_polygons(path, crs, "samples")
    records = frame.drop(columns="geometry").to_dict("records")
    rows = [
        Row(f"{path}, plot {number}", {name: as_text(value) for name, value in record.items()})
        for number, record in enumerate(records, 1)
    ]
    return rows, shapely.make_valid(frame.geometry.to_numpy())


def _block_counts(row: Row, block_counts: dict[str, np.ndarray | None]) -> np.ndarray:
    wanted = row.cells["block"].removeprefix("'")
    names = [name for name in block_counts if name.casefold() == wanted.casefold()]
    if not names:
        raise AgricountError(
            f"{row.place}: there is no block {wanted!r}. Check the name, or give --blocks."
        )
    if (counts := block_counts[wanted if wanted in names else names[0]]) is None:
        raise AgricountError(
            f"{row.place}: the photos do not spread across block {wanted}. Leave it out."
        )
    return counts


def _check_dates(rows: list[Row], flown: list[date], measure: str) -> None:
    """Fruit that was picked before the flight is not in the photos."""
    if not flown:
        return
    earliest = -MAX_DAYS_APART if measure == "counted" else 0
    for row, readings in zip(rows, read_dates(rows), strict=True):
        near = {
            (day - flown[0]).days >= earliest and (day - flown[-1]).days <= MAX_DAYS_APART
            for day in readings
        }
        if len(near) > 1:
            raise AgricountError(
                f"{row.place}: {row.cells['date']} could be day or month first. Write it "
                f"as {flown[0]}."
            )
        if near == {False}:
            raise AgricountError(
                f"{row.place} is dated {row.cells['date']}, but the flight was on "
                f"{flown[0]}. Samples "
                f"must follow it within {MAX_DAYS_APART} days; for a later flight, use "
                "--calibration."
            )
