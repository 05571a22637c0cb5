"""What `yield` found, for a script and for the terminal."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from agricount.reports import wording
from agricount.reports.figures import Amount, Figures
from agricount.reports.row_wording import row_notes, rows_sentence
from agricount.reports.wording import Units
from agricount.review.estimator import ReviewEstimate
from agricount.runtime.language import _, current_locale, local_name, local_number, speaking
from agricount.yields.calibration import Ratio
from agricount.yields.row_figures import RowFigures


@dataclass(frozen=True)
class YieldEstimate:
    """`table` has the lines of out.yield.csv, of which the last is the total."""

    table: pd.DataFrame
    classes: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    notes: list[str]
    units: Units
    outputs: list[Path]
    row_figures: RowFigures
    review: ReviewEstimate | None = None
    farm: str = ""
    note: str = ""
    pick_rate: float | None = None  # kg a day
    language: str = field(default_factory=lambda: str(current_locale()))

    @property
    def total(self) -> pd.Series:
        return self.table.iloc[-1]

    @property
    def rows(self) -> pd.DataFrame:
        """The lines of out.rows.csv."""
        return self.row_figures.sheet

    @property
    def has_tonnage(self) -> bool:
        return math.isfinite(self.total["yield_t"])

    @cached_property
    def figures(self) -> Figures:
        """The table as the summary and the report round it."""
        with speaking(self.language):
            return Figures.of(self.table, self.units)

    @property
    def pick_rate_sentence(self) -> str:
        unit = self.units.small_mass
        amount = round((self.pick_rate or 0) / 1000 * unit.factor, 1)
        rate = f"{local_number(amount, ',g')} {unit.name}"
        return _("Picker-days are for the fruit that is ready now, at {rate} a day.", rate=rate)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        plain = self.table.astype(object).where(self.table.notna(), None)
        *blocks, total = plain.to_dict("records")
        with speaking(self.language):
            notes = [*self.notes, *row_notes(self.row_figures, self.units)]
        return {
            "farm": self.farm,
            "note": self.note,
            "date": total["date"],
            "basis": total["basis"],
            "total": total,
            "blocks": blocks,
            "rows": [block.to_dict() for block in self.row_figures.blocks],
            "review": _review_figures(self.review) if self.review else None,
            "calibration": [ratio.model_dump() for ratio in self.ratios],
            "notes": notes,
            "outputs": list(map(str, self.outputs)),
        }

    def __str__(self) -> str:
        with speaking(self.language):
            table = pd.DataFrame(self.figures.block_table()).map(str).to_string(index=False)
            remarks = [
                rows_sentence(self.row_figures, self.units),
                *map(wording.ratio_line, self.ratios),
                *self.notes,
                *row_notes(self.row_figures, self.units),
                _("Wrote {files}.", files=", ".join(map(str, self.outputs))),
            ]
            parts = [self.farm, self.note, *self._headlines()], [table], remarks
            return "\n\n".join("\n".join(filter(None, lines)) for lines in parts)

    def _headlines(self) -> list[str]:
        """A weight that samples stand behind comes first. An assumed one follows the count."""
        figures = self.figures
        density = _(
            "{density} fruit seen per {unit}, captured {dates}.",
            density=figures.density(),
            unit=self.units.density.name,
            dates=wording.local_dates(self.total["date"]),
        )
        weights = self._weights() if self.has_tonnage else []
        lines = [density, *weights] if self.total["basis"] == "assumed" else [*weights, density]
        if self.review:
            lines += [wording.review_verdict(self.review), wording.corrected_count(self.review)]
        return lines

    def _weights(self) -> list[str]:
        figures = self.figures

        def line(title: str, amount: Amount) -> str:
            return f"{title}: {amount.value}; {figures.range_name} {amount.full_range}."

        lines = [line(_("Yield, {basis}", basis=figures.basis()), figures.crop[-1])]
        if len(self.classes) > 1:
            lines += [
                line(wording.sentence_case(local_name(name)), amount)
                for name, amount in figures.classes.items()
                if amount.range
            ]
        if figures.picker_days:
            lines.append(line(_("Picker-days"), figures.picker_days[-1]))
        if figures.picker_days and self.pick_rate:
            lines.append(self.pick_rate_sentence)
        return lines


def _review_figures(review: ReviewEstimate) -> dict[str, Any]:
    return {
        "checked": review.checked,
        "recall": review.recall and review.recall.value,
        "precision": review.precision and review.precision.value,
        "count": round(review.count.value),
        "count_low": round(review.count.low),
        "count_high": round(review.count.high),
    }
