"""Reads the yield tables of a farm's flights back, each flight once."""

import io
import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

import pandas as pd

from agricount.fields.blocks import TOTAL
from agricount.runtime.csv_files import FORMULA_START
from agricount.runtime.errors import AgricountError
from agricount.survey.endings import Ending
from agricount.survey.reading import SurveyFile

log = logging.getLogger(__name__)

SURVEY = Path("out.gpkg")
TEXT_COLUMNS = ["block", "date", "basis", "note", "assumptions"]
NUMBER_COLUMNS = ["area_ha", "count", "per_m2", "yield_t", "yield_low_t", "yield_high_t"]


@dataclass(frozen=True)
class SeasonFlight:
    """A flight's folder of results, and the lines of its out.yield.csv."""

    folder: Path
    table: pd.DataFrame

    @classmethod
    def read(cls, path: Path) -> "SeasonFlight":
        """Raises ValueError if the table is not whole, or not as `yield` wrote it."""
        text = path.read_text(encoding="utf-8-sig")
        # Only an empty cell is missing: a block may be called NA.
        types = dict.fromkeys(TEXT_COLUMNS, str)
        table = pd.read_csv(io.StringIO(text), dtype=types, keep_default_na=False, na_values=[""])
        if lost := [name for name in (*TEXT_COLUMNS, *NUMBER_COLUMNS) if name not in table]:
            raise ValueError(f"it has no column `{lost[0]}`")
        if len(table) < 2 or table["block"].iloc[-1] != TOTAL or not text.endswith("\n"):
            raise ValueError("it is cut short")
        figures = table.filter(regex=r"_t$|^picker_days").columns.union(NUMBER_COLUMNS)
        if wrong := [name for name in figures if not pd.api.types.is_numeric_dtype(table[name])]:
            raise ValueError(f"`{wrong[0]}` holds text")
        table = table.fillna(dict.fromkeys(TEXT_COLUMNS, ""))
        names = table["block"].astype(object).str.replace("^'" + FORMULA_START[1:], "", regex=True)
        return cls(path.parent, table.assign(block=names))

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def report(self) -> Path:
        return self.folder / SURVEY.with_suffix(Ending.REPORT)

    @cached_property
    def has_report(self) -> bool:
        return self.report.is_file()

    @cached_property
    def date_text(self) -> str:
        return str(self.table["date"].iloc[-1])

    @cached_property
    def day(self) -> date | None:
        try:
            return date.fromisoformat(self.date_text[:10])
        except ValueError:
            return None

    def repeats(self, other: "SeasonFlight") -> bool:
        """Whether both were made from the same photos, as when a flight's folder is renamed."""
        if self.date_text != other.date_text:
            return False
        if self._photos and other._photos:
            shared = len(self._photos & other._photos)
            return 2 * shared > min(len(self._photos), len(other._photos))
        return self.table.equals(other.table)

    @cached_property
    def _photos(self) -> set[tuple[object, ...]]:
        """What tells each photo from any other, whatever it is called. Empty if that is unknown."""
        try:
            photos = SurveyFile.open(self.folder / SURVEY).photos
        except AgricountError:
            return set()
        if "taken" in photos and photos["taken"].notna().all():  # an orthomosaic has no times
            names = photos["photo"].str.rsplit("/", n=1).str[-1]
            return set(zip(names, photos["taken"], strict=True))
        return {(key,) for key in photos.get("content_key", pd.Series()).dropna() if key}


def read_flights(results: Path, current: Collection[str]) -> tuple[list[SeasonFlight], list[Path]]:
    """The flights in order of date, and the tables that cannot be read.

    Of two that repeat each other, the one named in `current` stays, or else the newer.
    """
    flights: list[SeasonFlight] = []
    damaged = []
    paths = results.glob(f"*/{SURVEY.with_suffix(Ending.YIELD_TABLE)}")
    for path in sorted(paths, key=lambda p: (p.parent.name in current, p.stat().st_mtime_ns))[::-1]:
        try:
            flight = SeasonFlight.read(path)
        except (OSError, ValueError) as error:
            log.error("%s is damaged, so the season leaves it out: %s.", path, str(error).strip())
            damaged.append(path)
            continue
        # Two folders that are both in the inbox are the user's own doing, and both are listed.
        if flight.name in current or not any(map(flight.repeats, flights)):
            flights.append(flight)
    return sorted(flights, key=lambda flight: (flight.day or date.min, flight.name)), sorted(
        damaged
    )
