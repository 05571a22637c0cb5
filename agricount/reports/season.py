"""A farm's surveys side by side. Each is the crop then standing, so they are never added up."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from agricount.reports import wording
from agricount.reports.figures import ENDS, READY, WHOLE_CROP, Figures
from agricount.reports.season_chart import season_chart
from agricount.reports.season_flights import SeasonFlight, read_flights
from agricount.reports.templating import render
from agricount.reports.wording import Units
from agricount.runtime.csv_files import write_csv
from agricount.runtime.outputs import publishing


@dataclass(frozen=True)
class SeasonLine:
    """One block on one flight, or with `number` -1 the flight's total."""

    flight: SeasonFlight
    figures: Figures
    number: int

    @property
    def record(self) -> dict[str, Any]:
        return self.figures.records[self.number]

    @property
    def link(self) -> str:
        return (
            f"{quote(self.flight.name, safe='')}/{self.flight.report.name}"
            if self.flight.has_report
            else ""
        )

    @property
    def blocks_weighed(self) -> set[str]:
        """The flight's blocks that have a tonnage."""
        return {row["block"] for row in self.figures.records[:-1] if pd.notna(row["yield_t"])}


def write_season(
    results: Path,
    *,
    farm: str = "",
    note: str = "",
    units: str = "metric",
    current: Collection[str] = (),
) -> list[Path]:
    """Brings season.csv and season.html up to date with each flight's out.yield.csv.

    `current` names the flights in the inbox, which settles the name of one that was renamed.
    Returns the tables that are damaged, which are left out.
    """
    flights, damaged = read_flights(results, current)
    if not flights and not damaged:
        return []
    page = _page(flights, farm or results.name, note, units, damaged)
    with publishing() as drafts:
        sheet, html = results / "season.csv", results / "season.html"
        write_csv(_sheet(flights), drafts.of(sheet))
        drafts.of(html).write_text(page, encoding="utf-8")
        # Untouched files keep their dates, so a nightly run gives a backup nothing to copy.
        for path, draft in list(drafts.changes.items()):
            if draft and path.is_file() and path.read_bytes() == draft.read_bytes():
                del drafts.changes[path]
    return damaged


def _sheet(flights: list[SeasonFlight]) -> pd.DataFrame:
    first = ["block", "date", "flight"]
    tables = [flight.table.iloc[:-1].assign(flight=flight.name) for flight in flights]
    season = pd.concat(tables or [pd.DataFrame(columns=[*first, "count"])])
    season = season[season["count"].notna()].sort_values(first).astype({"count": "Int64"})
    return season[list(dict.fromkeys([*first, *season.columns]))]


def _page(
    flights: list[SeasonFlight], farm: str, note: str, system: str, damaged: list[Path]
) -> str:
    sums = pd.DataFrame(
        [flight.table.iloc[-1] for flight in flights], columns=["yield_t", "area_ha"]
    )
    units = Units.choose(system, *sums.max())
    totals, blocks = [], defaultdict(list)
    for flight in flights:
        figures = Figures.of(flight.table, units)
        totals.append(SeasonLine(flight, figures, -1))
        for number, record in enumerate(figures.records[:-1]):
            if pd.notna(record["count"]):
                blocks[record["block"]].append(SeasonLine(flight, figures, number))
    weighed = set().union(*(entry.blocks_weighed for entry in totals))
    whole = [entry for entry in totals if entry.blocks_weighed == weighed]
    days = [flight.day for flight in flights if flight.day]
    span = (min(days), max(days)) if days else None
    return render(
        "season.html",
        farm=farm,
        note=note,
        wording=wording,
        units=units,
        damaged=[path.parent.name for path in damaged],
        latest=_latest(totals, blocks, units) if weighed else None,
        ready_name=next((e.figures.ready_name for e in totals[::-1] if e.figures.ready_name), ""),
        has_days=any(entry.figures.picker_days for entry in totals),
        block_count=len(blocks),
        totals=totals,
        total_charts=_charts(whole, span, units),
        blocks=[(name, own, _charts(own, span, units)) for name, own in sorted(blocks.items())],
        assumptions=list(dict.fromkeys(filter(None, (e.record["assumptions"] for e in totals)))),
    )


def _latest(
    totals: list[SeasonLine], blocks: dict[str, list[SeasonLine]], units: Units
) -> dict[str, Any]:
    """The farm as it stands: each block from the last flight that gave it a tonnage."""
    weighed = ([e for e in own if pd.notna(e.record["yield_t"])] for own in blocks.values())
    entries = [own[-1] for own in weighed if own]
    used = [total for total in totals if any(e.flight is total.flight for e in entries)]
    figures = used[0].figures
    if len(used) > 1:
        # Flights may share a calibration, so their ranges are added end to end, which is widest.
        table = pd.DataFrame([entry.record for entry in entries])
        total = table.select_dtypes("number").sum(skipna=False).to_dict()
        bases = [basis for basis in wording.RANGE_NAMES if basis in set(table["basis"])]
        total["basis"] = bases[-1] if bases else ""
        figures = Figures.of(pd.concat([table, pd.DataFrame([total])]), units)
    first, last = used[0].flight.date_text[:10], used[-1].flight.date_text[-10:]
    return {
        "figures": figures,
        "dates": " to ".join(dict.fromkeys([first, last])),
        "left_out": sorted(set(blocks) - {entry.record["block"] for entry in entries}),
    }


def _charts(
    entries: list[SeasonLine], span: tuple[date, date] | None, units: Units
) -> dict[str, dict[str, Any] | None]:
    """The weight and the density over the season. Flights with no date are left off."""
    dated = [(entry.flight.day, entry.record) for entry in entries if entry.flight.day]
    if span is None or not dated:
        return {}
    days = [day for day, _ in dated]

    def series(columns: list[str], factor: float) -> np.ndarray:
        return np.array([[row.get(name, np.nan) for name in columns] for _, row in dated]) * factor

    labels = [WHOLE_CROP, READY] if any(e.figures.ready_name for e in entries) else [WHOLE_CROP]
    weights = [series([label + end for end in ENDS], units.mass.factor) for label in labels]
    return {
        "weight": season_chart(days, weights, span),
        "density": season_chart(days, [series(["per_m2"] * 3, units.density.factor)], span),
    }
