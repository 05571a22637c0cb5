"""A yield table as people read it. Each figure is rounded once, and the parts add up."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agricount.reports.wording import (
    NO_FIGURE,
    RANGE_NAMES,
    Units,
    decimals_for,
    figure,
    from_to,
    percent,
    sentence_case,
    with_decimals,
)
from agricount.runtime.language import _, local_name, local_number

WHOLE_CROP, READY = "yield", "ready"  # these begin column names, as each class's name does
ENDS = "_t", "_low_t", "_high_t"
DAYS_COLUMNS = ["picker_days", "picker_days_low", "picker_days_high"]


class Amount(NamedTuple):
    """A figure and its range, in words. The range is empty if there is none."""

    value: str
    range: str = ""
    unit: str = ""  # the value has it, and the range does not

    @property
    def full_range(self) -> str:
        return f"{self.range} {self.unit}".strip()

    def __str__(self) -> str:
        return f"{self.value} ({self.range})" if self.range else self.value


@dataclass(frozen=True)
class Figures:
    """Each list has an item for each row of out.yield.csv, so the last is the total."""

    records: list[dict[str, Any]]
    units: Units
    crop: list[Amount]
    ready: list[Amount]
    ready_name: str  # empty if what is ready to pick is unknown, or is the whole crop
    picker_days: list[Amount]  # empty without a pick rate
    classes: dict[str, Amount]  # of the total

    @classmethod
    def of(cls, table: pd.DataFrame, units: Units) -> "Figures":
        labels = [name.removesuffix(ENDS[1]) for name in table if name.endswith(ENDS[1])]
        weights = {
            label: _columns(table, [label + end for end in ENDS]) * units.mass.factor
            for label in (*labels, READY)
        }
        crop, ready = weights.pop(WHOLE_CROP), weights.pop(READY)
        decimals = _decimals(crop[:, 0], 3)
        crop[:, 0] = _adding_up(crop[:, 0], decimals)
        classes = np.reshape([own[-1] for own in weights.values()], (-1, 3))
        classes[:, 0] = _adding_up(np.append(classes[:, 0], crop[-1, 0]), decimals)[:-1]

        is_all = _alike(ready, _columns(table, [WHOLE_CROP + ENDS[0]]) * units.mass.factor)
        ready_name = "" if is_all or np.isnan(ready[:, 0]).all() else _("Ready to pick")
        for (name, own), rounded in zip(weights.items(), classes[:, 0], strict=True):
            if ready_name and _alike(own, ready):
                ready_name, ready[-1, 0] = sentence_case(local_name(name)), rounded
                break
        ready[:, 0] = _adding_up(ready[:, 0], decimals)

        days = _columns(table, DAYS_COLUMNS)
        day_decimals = min(_decimals(days[:, 0], 2), 1)
        days[:, 0] = _adding_up(days[:, 0], day_decimals)
        return cls(
            table.to_dict("records"),
            units,
            _amounts(crop, decimals, units.mass.name),
            _amounts(ready, decimals, units.mass.name),
            ready_name,
            _amounts(days, day_decimals) if np.isfinite(days).any() else [],
            dict(zip(weights, _amounts(classes, decimals, units.mass.name), strict=True)),
        )

    @property
    def total(self) -> dict[str, Any]:
        return self.records[-1]

    @property
    def range_name(self) -> str:
        return _(RANGE_NAMES[self.total["basis"]]) if self.total["basis"] in RANGE_NAMES else ""

    def density(self, number: int = -1) -> str:
        return figure(self.records[number]["per_m2"] * self.units.density.factor)

    def counted(self, number: int = -1) -> str:
        count = self.records[number]["count"]
        return NO_FIGURE if pd.isna(count) else local_number(int(count))

    def basis(self, number: int = -1) -> str:
        return _(self.records[number]["basis"] or NO_FIGURE)

    def block_table(self) -> list[dict[str, Amount]]:
        """The cells of each row under their headings, with what work is planned by first."""
        units, has_weights = self.units, any(row["basis"] for row in self.records)
        bases_differ = len({row["basis"] for row in self.records} - {""}) > 1
        rows = []
        for number, row in enumerate(self.records):
            cells = {_("Block"): Amount(row["block"])}
            if self.ready_name:
                cells[self.ready_name] = self.ready[number]
            if self.picker_days:
                cells[_("Picker-days")] = self.picker_days[number]
            if has_weights:
                cells[_("Yield")] = self.crop[number]
                cells[units.per_area.name] = Amount(figure(row["t_per_ha"] * units.per_area.factor))
            cells[_("Area")] = Amount(units.area.text(row["area_ha"]))
            cells[_("Seen")] = Amount(percent(row["seen_share"]))
            cells[_("Counted")] = Amount(self.counted(number))
            cells[_("Per {unit}", unit=units.density.name)] = Amount(self.density(number))
            if bases_differ:
                cells[_("Basis")] = Amount(self.basis(number))
            rows.append(cells)
        return rows


def _columns(table: pd.DataFrame, names: list[str]) -> np.ndarray:
    """(rows, names), with NaN for a column that the table lacks."""
    absent = np.full(len(table), np.nan)
    return np.column_stack([np.asarray(table.get(name, absent), float) for name in names])


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return np.allclose(first[:, 0], second[:, 0], rtol=1e-6, atol=0, equal_nan=True)


def _decimals(values: np.ndarray, digits: int) -> int:
    """Enough to give the last value, which is the total, `digits`, and a usual part two."""
    parts = values[:-1][values[:-1] > 0]
    return max(
        decimals_for(values[-1], digits), decimals_for(np.median(parts), 2) if len(parts) else 0
    )


def _adding_up(values: np.ndarray, decimals: int) -> np.ndarray:
    """Rounds parts, which their total follows, so that they still add up to it.

    The parts with the largest remainders go up. One that would vanish is left unrounded.
    """
    steps = values * 10.0**decimals
    rounded = np.round(steps)
    parts = np.flatnonzero(np.isfinite(steps[:-1]))
    floors = np.floor(steps[parts])
    if 0 <= (short := rounded[-1] - floors.sum()) <= len(parts):
        rounded[parts] = floors
        rounded[parts[np.argsort(floors - steps[parts], kind="stable")[: int(short)]]] += 1
    return np.where(rounded == 0, steps, rounded) / 10.0**decimals


def _amounts(rows: np.ndarray, decimals: int, unit: str = "") -> list[Amount]:
    """Words (n, 3) values with their low and high ends."""
    step, amounts = 10.0**-decimals, []
    for value, low, high in rows.tolist():
        if not math.isfinite(value):
            amounts.append(Amount(NO_FIGURE))
            continue
        is_tiny = 0 < value < 0.999 * step
        text = "<" + with_decimals(step, decimals) if is_tiny else with_decimals(value, decimals)
        ends = min(low, 0 if is_tiny else value), max(high, value, step)
        span = from_to(*(with_decimals(end, decimals) for end in ends))
        amounts.append(Amount(f"{text} {unit}".strip(), span, unit))
    return amounts
