"""The rows of out.yield.csv: a block each, and the total."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agricount.fields.blocks import TOTAL
from agricount.reports.figures import ENDS
from agricount.reports.wording import ACRES_PER_HA, M2_PER_FT2, SHORT_TONS_PER_T
from agricount.runtime.language import N_, _
from agricount.survey.endings import Ending
from agricount.survey.schema import SurveyInfo
from agricount.yields.block_figures import BlockFigures
from agricount.yields.extrapolation import BlockCount, Withheld
from agricount.yields.interval import BlockCrop, tonnage
from agricount.yields.weighing import KgPerDetection

UNVERIFIED_SIGMA = 0.15  # assumed: the count's error where tags alone settle the overlap
READY = "ready"  # in column names, stands for all the classes that can be picked now
COLUMNS = [
    "block",
    "date",
    "area_ha",
    "seen_share",
    "count",
    "per_m2",
    "yield_t",
    "yield_low_t",
    "yield_high_t",
    "t_per_ha",
    "basis",
]
WHY_WITHHELD = {
    Withheld.NOT_SEEN: N_("Not photographed."),
    Withheld.NOT_SPREAD: N_(
        "The photos do not spread across it, so its figures are for the part seen. For a tonnage, "
        "fly all of it, or stations from `agricount plan`."
    ),
    Withheld.AIMED: N_(
        "The photos were aimed at the plants, so they are no fair sample. For a tonnage, give "
        "--rows, or fly stations from `agricount plan`."
    ),
    Withheld.NO_CROP: N_(
        "So few detections could all be false, so no tonnage is given. Check the crop and the "
        "model. If there is fruit, show it with `agricount review` or with sample plots."
    ),
}
BlockRates = Sequence[KgPerDetection | None]  # of one block, for each class


@dataclass(frozen=True)
class YieldTable:
    """Makes the table. `scale_matters` unless the map's scale cancels out of the tonnage."""

    info: SurveyInfo
    figures: Sequence[BlockFigures]
    rates: Sequence[BlockRates]
    scale_matters: bool

    def frame(self, drawn: bool, outside: int) -> pd.DataFrame:
        """`outside` is the number of fruit in none of the blocks, if the user has `drawn` any."""
        rows = [self._block_row(number) for number in range(len(self.figures))]
        rows.append(self._total_row(drawn, outside))
        columns = [*COLUMNS, *(f"{name}{end}" for end in ENDS for name in self.info.classes)]
        if any(block.plants > 0 for block in self.figures):
            columns.append("kg_per_plant")
        columns += ["note", "assumptions", *(f"{READY}{end}" for end in ENDS)]
        table = pd.DataFrame(rows).reindex(columns=list(dict.fromkeys(columns)))
        return table.astype({"count": "Int64"}).assign(date=self.info.date_text)

    def _block_row(self, number: int) -> dict[str, Any]:
        block, rates = self.figures[number], self.rates[number]
        row = self._row(block.name, [number])
        if isinstance(block.whole, Withheld):
            row["note"] = _(WHY_WITHHELD[block.whole])
        if block.whole is Withheld.NOT_SPREAD:
            part_seen = tonnage([BlockCrop(BlockCount(block.counts), rates)])
            if part_seen:
                row["t_per_ha"] = part_seen.tonnes / block.seen_m2 * 1e4
                row |= {"basis": part_seen.basis, "assumptions": _assumptions([rates])}
        return row

    def _total_row(self, drawn: bool, outside: int) -> dict[str, Any]:
        withheld = [isinstance(block.whole, Withheld) for block in self.figures]
        summed = [number for number, left_out in enumerate(withheld) if not left_out]
        remarks = []
        if not drawn:
            remarks.append(_("For the photographed area only."))
        if any(withheld):
            names = [self.figures[number].name for number in np.flatnonzero(withheld).tolist()]
            remarks.append(_("Leaves out {blocks}.", blocks=", ".join(names)))
        if outside:
            remarks.append(_("Leaves out {count:,} fruit outside the blocks.", count=outside))
        return self._row(TOTAL, summed or range(len(withheld))) | {"note": " ".join(remarks)}

    def _row(self, name: str, numbers: Sequence[int]) -> dict[str, Any]:
        """For some blocks together, of which all or none are withheld."""
        blocks = [self.figures[number] for number in numbers]
        area_m2, seen_m2 = sum(b.area_m2 for b in blocks), sum(b.seen_m2 for b in blocks)
        row: dict[str, Any] = dict.fromkeys(["basis", "note", "assumptions"], "")
        row |= {"block": name, "area_ha": area_m2 / 1e4, "seen_share": round(seen_m2 / area_m2, 4)}
        if any(block.is_seen for block in blocks):
            row["count"] = int(sum(block.counts.sum() for block in blocks))
            row["per_m2"] = row["count"] / seen_m2
        crops = [
            BlockCrop(block.whole, self.rates[number], block.if_shifted)
            for number, block in zip(numbers, blocks, strict=True)
            if isinstance(block.whole, BlockCount)
        ]
        if crops:
            row["per_m2"] = sum(crop.fruit.total for crop in crops) / area_m2
        if not (found := tonnage(crops, self._count_sigma)):
            return row
        classes = self.info.classes
        groups: dict[str, Collection[str]] = {READY: self.info.crop_profile.ready_classes(classes)}
        groups |= {name: [name] for name in classes}
        parts = {
            label: tonnage([_only(crop, classes, chosen) for crop in crops], self._count_sigma)
            for label, chosen in groups.items()
        }
        for label, part in (parts | {"yield": found}).items():
            if part:
                ends = zip(ENDS, (part.tonnes, part.low, part.high), strict=True)
                row |= {label + end: tonnes for end, tonnes in ends}
        return row | {
            "t_per_ha": found.tonnes / area_m2 * 1e4,
            "basis": found.basis,
            "kg_per_plant": found.tonnes * 1000 / sum(block.plants for block in blocks),
            "assumptions": _assumptions([crop.rates for crop in crops]),
        }

    @property
    def _count_sigma(self) -> float:
        # Blocks are drawn to true scale, so a map too large puts too few fruit in each.
        area_sigma = 2 * self.info.scale_sigma if self.scale_matters else 0
        return float(np.hypot(area_sigma, UNVERIFIED_SIGMA * self.info.unverified_share))


def _only(crop: BlockCrop, classes: Sequence[str], chosen: Collection[str]) -> BlockCrop:
    pairs = zip(classes, crop.rates, strict=True)
    return replace(crop, rates=[rate if name in chosen else None for name, rate in pairs])


def _assumptions(rates: Sequence[BlockRates]) -> str:
    notes = (note for own in rates for rate in own if rate for note in rate.notes)
    return " ".join(dict.fromkeys(notes))


def published_table(survey: Path) -> pd.DataFrame | None:
    """The table that `yield` last wrote for a survey, or None if there is none to be read."""
    text = dict.fromkeys(["block", "date", "basis", "note", "assumptions"], str)
    try:
        table = pd.read_csv(survey.with_suffix(Ending.YIELD_TABLE), converters=text)
        table = table.astype({"count": "Int64", "yield_t": float})
    except (OSError, ValueError, TypeError, KeyError):
        return None
    if not len(table) or not set(COLUMNS) <= set(table):
        return None
    # Release 0.1.0 wrote no columns for the fruit that is ready.
    return table.reindex(columns=list(dict.fromkeys([*table, *(READY + end for end in ENDS)])))


def with_picker_days(table: pd.DataFrame, kg_per_day: float) -> pd.DataFrame:
    """Adds the days that one picker would need for the fruit that is ready."""
    days = {
        f"picker_days{end.removesuffix('_t')}": table[READY + end] * 1000 / kg_per_day
        for end in ENDS
    }
    return table.assign(**days)


def in_imperial(table: pd.DataFrame) -> pd.DataFrame:
    """Adds acres, square feet and US short tons. The metric columns stay, for scripts."""
    tons = {
        f"{name[:-1]}short_tons": table[name] * SHORT_TONS_PER_T
        for name in table
        if name.endswith("_t")
    }
    return table.assign(
        area_acres=table["area_ha"] * ACRES_PER_HA,
        per_ft2=table["per_m2"] * M2_PER_FT2,
        short_tons_per_acre=table["t_per_ha"] * SHORT_TONS_PER_T / ACRES_PER_HA,
        **tons,
    )
