"""What `yield` found."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from agricount.reports.wording import RANGE_NAMES, Units, figure
from agricount.yields.calibration import Ratio


@dataclass(frozen=True)
class YieldEstimate:
    """`table` has the rows of out.yield.csv; the last is the total."""

    table: pd.DataFrame
    classes: tuple[str, ...]
    ratios: tuple[Ratio, ...]
    notes: list[str]
    units: Units
    outputs: list[Path]

    @property
    def total(self) -> pd.Series:
        return self.table.iloc[-1]

    @property
    def has_tonnage(self) -> bool:
        return math.isfinite(self.total["yield_t"])

    @property
    def range_name(self) -> str:
        return RANGE_NAMES.get(self.total["basis"], "range")

    def to_dict(self) -> dict[str, Any]:
        *blocks, total = (
            self.table.astype(object).where(self.table.notna(), None).to_dict("records")
        )
        return {
            "date": total["date"],
            "basis": total["basis"],
            "total": total,
            "blocks": blocks,
            "calibration": [ratio.model_dump() for ratio in self.ratios],
            "notes": self.notes,
            "outputs": list(map(str, self.outputs)),
        }

    def ratio_lines(self) -> list[str]:
        return [
            f"{' '.join([ratio.variety, ' and '.join(ratio.classes)]).strip()}: "
            f"{figure(ratio.ratio, 4)} "
            f"{ratio.unit} for each one detected (standard error {figure(ratio.standard_error)}, "
            f"{ratio.samples} samples)"
            for ratio in self.ratios
        ]

    def __str__(self) -> str:
        total, units = self.total, self.units
        density = f"{figure(total['per_m2'] * units.density[1])} fruit seen per {units.density[0]}"
        lines = [f"{density}, captured {total['date']}."]
        if self.has_tonnage:
            line = (
                f"{units.weight(total['yield_t'])}, {total['basis']}; "
                f"{self.range_name} {units.weight_range(total)}."
            )
            lines.insert(total["basis"] == "assumed", line)
            weights = {name: total[f"{name}_t"] for name in self.classes}
            lines.append(
                ", ".join(f"{k} {units.weight(t)}" for k, t in weights.items() if math.isfinite(t))
                + "."
            )
        cells = pd.DataFrame([units.block_cells(row) for row in self.table.to_dict("records")])
        lines += ["", cells.to_string(index=False), "", *self.ratio_lines(), *self.notes]
        return "\n".join([*lines, f"Wrote {', '.join(map(str, self.outputs))}."])
