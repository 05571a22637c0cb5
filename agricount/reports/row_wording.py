"""Rows and gaps in words and tables, for the terminal and the report alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from agricount.reports.figures import Amount
from agricount.reports.wording import NO_FIGURE, Units, decimals_for, figure, percent, with_decimals
from agricount.runtime.language import _, local_number, ngettext

if TYPE_CHECKING:
    from agricount.yields.row_figures import BlockRows, RowFigures

Cells = list[dict[str, Amount]]
LONGEST_GAPS = 10


def rows_sentence(found: RowFigures, units: Units) -> str:
    """How many rows and gaps there are, or nothing if there are no rows."""
    if not found.blocks:
        return ""
    rows = ngettext("{count:,} row seen", "{count:,} rows seen", len(found.table))
    if not len(found.gaps):
        return _("{rows}, with no gaps.", rows=rows)
    gap_m = found.gaps["length_m"].sum()
    return ngettext(
        "{rows}, with {count:,} gap of {length}: {share} of their length.",
        "{rows}, with {count:,} gaps of {length} in all: {share} of their length.",
        len(found.gaps),
        rows=rows,
        length=units.length.text(gap_m),
        share=percent(gap_m / found.table["seen_m"].sum()),
    )


def row_notes(found: RowFigures, units: Units) -> list[str]:
    """What a reader must know before going to a row by its number."""
    estimated = [block.name for block in found.blocks if not block.rows.numbered]
    missed = [block.name for block in found.blocks if not block.rows.fits]
    notes = []
    if found.rowless:
        notes.append(
            _(
                "No rows were found in {blocks}. If it has rows, give their lines with --rows.",
                blocks=", ".join(found.rowless),
            )
        )
    if estimated:
        notes.append(
            _(
                "Not all the rows of {blocks} were seen, so their numbers are estimates.",
                blocks=", ".join(estimated),
            )
        )
    if missed:
        notes.append(
            _(
                "Much of the fruit in {blocks} lies between the lines of --rows. Check them.",
                blocks=", ".join(missed),
            )
        )
    return notes + [
        _(
            "The lines of --rows were moved {distance} onto the plants in {block}. If the map is "
            "further off than that, each name is on a neighbouring row.",
            distance=units.length.text(block.rows.moved_m, 2),
            block=block.name,
        )
        for block in found.blocks
        if block.rows.moved_m
    ]


def rows_by_block(found: RowFigures, units: Units) -> Cells:
    length = units.length
    return [
        {
            _("Block"): Amount(block["block"]),
            _("Rows seen"): Amount(local_number(block["rows"])),
            _("Spacing"): Amount(length.text(block["spacing_m"], 2)),
            _("Length seen"): Amount(length.text(block["seen_m"])),
            _("Per {unit}", unit=length.name): Amount(figure(block["per_m"] / length.factor)),
            _("Gaps"): Amount(local_number(block["gaps"])),
            _("Share in gaps"): Amount(percent(block["gap_m"] / block["seen_m"])),
        }
        for block in (block.to_dict() for block in found.blocks)
    ]


def row_by_row(block: BlockRows, units: Units) -> Cells:
    length, mass, table = units.length, units.small_mass, block.table
    decimals = max(decimals_for(table["yield_t"].median() * mass.factor, 2), 0)
    headings = _("Row"), _("Length"), _("Seen"), _("Counted"), _("Per {unit}", unit=length.name)
    headings_after = f"{_('Yield')}, {mass.name}", _("Gaps")
    lines = (
        (
            row["row"],
            length.text(row["length_m"]),
            percent(row["seen_m"] / row["length_m"]),
            NO_FIGURE if pd.isna(row["count"]) else local_number(int(row["count"])),
            figure(row["per_m"] / length.factor),
            with_decimals(row["yield_t"] * mass.factor, decimals),
            local_number(row["gaps"]),
        )
        for row in table.to_dict("records")
    )
    return [dict(zip(headings + headings_after, map(Amount, line), strict=True)) for line in lines]


def longest_gaps(found: RowFigures, units: Units) -> Cells:
    length = units.length

    def distance(metres: float) -> Amount:
        return Amount(f"{with_decimals(metres * length.factor, 1)} {length.name}")

    return [
        {
            _("Block"): Amount(gap.block),
            _("Row"): Amount(gap.row),
            _("Begins at"): distance(gap.from_m),
            _("Length"): distance(gap.length_m),
        }
        for gap in found.gaps.nlargest(LONGEST_GAPS, "length_m").itertuples()
    ]
