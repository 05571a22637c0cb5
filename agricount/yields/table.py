"""The rows of out.yield.csv: a block each, and the total."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import TOTAL, Blocks
from agricount.reports.wording import ACRES_PER_HA, M2_PER_FT2, SHORT_TONS_PER_T
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import LEAST_SEEN_M2
from agricount.yields.density import Tally
from agricount.yields.extrapolation import sampling_error, spreads_across
from agricount.yields.interval import Part, tonnage
from agricount.yields.rates import Rate, Rates

UNVERIFIED_SIGMA = 0.15  # assumed: the count's error where tags alone settle the overlap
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


@dataclass(frozen=True)
class BlockFigures:
    """`counts` are those seen. `scale_up` is None where they cannot speak for the block."""

    name: str
    polygon: shapely.Geometry
    seen: shapely.Geometry
    counts: np.ndarray
    scale_up: float | None
    plants: float

    @property
    def is_seen(self) -> bool:
        return bool(self.seen.area >= LEAST_SEEN_M2)


def block_figures(survey: SurveyFile, blocks: Blocks, tallied: Tally) -> list[BlockFigures]:
    photo_m2 = min(float(survey.photos.area.median()), 200)  # an orthomosaic is one large "photo"
    plants = blocks.frame["plants_per_ha"] * blocks.frame.area / 1e4
    figures = []
    for name, polygon, seen, counts, planted in zip(
        blocks.names, blocks.polygons, tallied.seen, tallied.block_counts, plants, strict=True
    ):
        spread = seen.area >= LEAST_SEEN_M2 and spreads_across(polygon, seen, photo_m2)
        scale_up = polygon.area / seen.area if spread else None
        figures.append(BlockFigures(name, polygon, seen, counts, scale_up, planted))
    return figures


def block_rates(blocks: Blocks, rates: Rates, classes: tuple[str, ...]) -> list[list[Rate | None]]:
    return [
        [
            rates.rate(name, classes, variety, None if np.isnan(mass_g) else mass_g)
            for name in classes
        ]
        for variety, mass_g in zip(
            blocks.frame["variety"], blocks.frame["fruit_mass_g"], strict=True
        )
    ]


def kg_per_fruit(rates: list[list[Rate | None]]) -> np.ndarray:
    """(blocks, classes), with 0 where a class gives no tonnes."""
    return np.array([[rate.kg if rate else 0 for rate in row] for row in rates])


def yield_table(
    survey: SurveyFile,
    figures: list[BlockFigures],
    rates: list[list[Rate | None]],
    tallied: Tally,
    drawn: bool,
    scale_matters: bool,
) -> pd.DataFrame:
    info, kg = survey.info, kg_per_fruit(rates)
    # Blocks are drawn to true scale, so a map too large puts too few fruit in each.
    count_sigma = float(
        np.hypot(2 * info.scale_sigma * scale_matters, UNVERIFIED_SIGMA * info.unverified_share)
    )
    rows_of = tallied.pieces.groupby("block").indices
    parts: dict[str, list[Part]] = {name: [] for name in info.classes}
    rows = []
    for number, block in enumerate(figures):
        own: dict[str, list[Part]] = {name: [] for name in info.classes}
        if block.scale_up:
            pieces = rows_of.get(number, [])
            amounts = tallied.piece_counts[pieces] @ kg[number]
            sampling = sampling_error(
                block.polygon, block.seen, tallied.pieces["polygon"].to_numpy()[pieces], amounts
            )
            for name, count, rate in zip(info.classes, block.counts, rates[number], strict=True):
                own[name] = [Part(number, count * block.scale_up, rate, sampling)] if rate else []
                parts[name] += own[name]
        row = _row(block.name, [block], own, count_sigma)
        if not block.is_seen:
            row["note"] = "Not photographed."
        elif not block.scale_up:
            seen_t = block.counts @ kg[number] / 1000 if any(rates[number]) else np.nan
            bases = [rate.basis for rate in rates[number] if rate]
            row |= {"t_per_ha": seen_t / block.seen.area * 1e4, "basis": bases[0] if bases else ""}
            row["note"] = "The photos do not spread across it: figures are for the part seen."
        rows.append(row)

    left_out = [block.name for block in figures if not block.scale_up]
    total = _row(
        TOTAL, [block for block in figures if block.scale_up] or figures, parts, count_sigma
    )
    remarks = [
        "For the photographed area only." * (not drawn),
        f"Leaves out {', '.join(left_out)}." * bool(left_out),
        f"Leaves out {tallied.outside:,} fruit outside the blocks." * bool(tallied.outside),
    ]
    rows.append(total | {"note": " ".join(filter(None, remarks))})
    for row, used in zip(rows, [*rates, [rate for own in rates for rate in own]], strict=True):
        notes = dict.fromkeys(
            note for rate in used if rate and row.get("basis") for note in rate.notes
        )
        row |= {"date": info.date_text, "assumptions": " ".join(notes)}
    per_class = [f"{name}{end}" for end in ("_t", "_low_t", "_high_t") for name in info.classes]
    per_plant = ["kg_per_plant"] * any(block.plants > 0 for block in figures)
    table = pd.DataFrame(rows).reindex(
        columns=[*COLUMNS, *per_class, *per_plant, "note", "assumptions"]
    )
    return table.astype({"count": "Int64"}).fillna({"basis": "", "note": ""})


def _row(
    name: str, blocks: Sequence[BlockFigures], parts: dict[str, list[Part]], count_sigma: float
) -> dict[str, Any]:
    area_m2, seen_m2 = sum(b.polygon.area for b in blocks), sum(b.seen.area for b in blocks)
    row: dict[str, Any] = {
        "block": name,
        "area_ha": area_m2 / 1e4,
        "seen_share": round(seen_m2 / area_m2, 4),
    }
    row |= {"basis": "", "note": ""}
    if any(block.is_seen for block in blocks):
        row["count"] = int(sum(block.counts.sum() for block in blocks))
        row["per_m2"] = row["count"] / seen_m2
    if all(block.scale_up for block in blocks):
        row["per_m2"] = sum(b.counts.sum() * (b.scale_up or 0) for b in blocks) / area_m2
    everything = [part for own in parts.values() for part in own]
    for label, chosen in [*parts.items(), ("yield", everything)]:
        if chosen:
            found = tonnage(chosen, count_sigma)
            row |= {
                f"{label}_t": found.tonnes,
                f"{label}_low_t": found.low,
                f"{label}_high_t": found.high,
            }
    if everything:
        row |= {"t_per_ha": found.tonnes / area_m2 * 1e4, "basis": found.basis}
        row["kg_per_plant"] = found.tonnes * 1000 / sum(block.plants for block in blocks)
    return row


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
