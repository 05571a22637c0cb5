"""Reads a small table as people save it: any separator, a title above it, empty rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from dateutil import parser

from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text

SHEET_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
MAX_FILE_MB = 8
MAX_WORKSHEET_ROWS = 100_000
TITLE_ROWS = 30
PLAIN = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")
GROUPED = r"\+?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?"


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    cells: dict[str, str]
    point_is_decimal: bool = True  # where points mark thousands, commas do not part the columns

    @property
    def line_name(self) -> str:
        """The place without the file's name, such as "line 8"."""
        return self.place.rpartition(", ")[2]


@dataclass(frozen=True)
class _Table:
    """One way to read a file: with one separator, or from one worksheet."""

    lines: list[tuple[int, list[str]]]  # each line's number, and its cells
    point_is_decimal: bool

    def from_header(self, required: Collection[str]) -> "_Table | None":
        """Without empty lines or a title. None if no line has a `required` column."""
        lines = [(number, cells) for number, cells in self.lines if any(cells)]
        matches = [
            len(set(required) & set(map(column_name, cells))) if len(cells) > 1 else 0
            for _, cells in lines[:TITLE_ROWS]
        ]
        if not any(matches):
            return None
        return _Table(lines[matches.index(max(matches)) :], self.point_is_decimal)


def read_sheet(path: Path, required: Collection[str], limit_mb: int = MAX_FILE_MB) -> list[Row]:
    """The rows of a CSV or .xlsx file, with column names in lower case.

    The header is the first row that has the most of the `required` columns.
    """
    is_workbook = path.suffix.lower() == ".xlsx"
    tables = _worksheets(path, limit_mb) if is_workbook else _separated(path, limit_mb)
    headed = [found for table in tables if (found := table.from_header(required))]
    if not headed:
        raise AgricountError(f"{path} has no header row with one of: {', '.join(required)}.")
    if is_workbook and len(headed) > 1:
        raise AgricountError(f"{path} has {len(headed)} worksheets with such a table. Keep one.")
    table = max(headed, key=lambda found: len(found.lines[0][1]))
    (_, header), *body = table.lines
    names = [column_name(cell) for cell in header]
    if repeated := [name for name in filter(None, names) if names.count(name) > 1]:
        raise AgricountError(f"{path} has two columns named {repeated[0]}.")
    rows = []
    for number, cells in body:
        if any(cells[len(names) :]):
            raise AgricountError(
                f"{path}, line {number} has more values than the header has names."
            )
        if cells != header and not cells[0].startswith("#"):
            named = dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))
            rows.append(Row(f"{path}, line {number}", named, table.point_is_decimal))
    return rows


def _separated(path: Path, limit_mb: int) -> Iterator[_Table]:
    text = read_text(path, limit_mb)
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise AgricountError(f"{path}, line {reader.line_num}: {error}.") from error
        yield _Table(lines, point_is_decimal=separator == ",")


def _worksheets(path: Path, limit_mb: int) -> Iterator[_Table]:
    """A formula gives the value that it had when the file was saved."""
    if path.stat().st_size > limit_mb << 20:
        raise AgricountError(f"{path} is larger than the limit of {limit_mb} MB for such a file.")
    try:
        frames = pd.read_excel(
            path, None, header=None, dtype=str, na_filter=False, nrows=MAX_WORKSHEET_ROWS + 1
        )
    except (BadZipFile, ValueError, LookupError, SyntaxError, ImportError) as error:
        raise AgricountError(f"{path} cannot be read as an .xlsx workbook.") from error
    for frame in frames.values():
        if len(frame) > MAX_WORKSHEET_ROWS:
            raise AgricountError(f"{path} has more than the limit of {MAX_WORKSHEET_ROWS:,} rows.")
        cells = frame.fillna("#ERROR").map(str.strip).to_numpy().tolist()
        yield _Table(list(enumerate(cells, 1)), point_is_decimal=True)


def column_name(text: str) -> str:
    return text.strip().lower()


def read_numbers(rows: Sequence[Row], column: str, whole: bool) -> list[float]:
    """A column's numbers, from 0 up. Together they must settle if 1,234 has a decimal comma."""
    texts = [re.sub(r"[\s'\u2019]", "", row.cells[column]) for row in rows]
    point, comma = ([_number(text, mark, whole) for text in texts] for mark in ".,")
    for row, first, second in zip(rows, point, comma, strict=True):
        if first is None and second is None:
            kind = "a whole number" if whole else "a number"
            raise AgricountError(
                f"{row.place}: {column} is {row.cells[column][:40]!r}, not {kind} from 0 up."
            )
    readings = [
        [v for v in values if v is not None] for values in (point, comma) if None not in values
    ]
    plain = all(PLAIN.fullmatch(text) for text in texts) and rows[0].point_is_decimal
    if len(readings) == 1 or (readings and (plain or readings[0] == readings[1])):
        return readings[0]
    row = next(row for row, *both in zip(rows, point, comma, strict=True) if len(set(both)) > 1)
    raise AgricountError(
        f"{row.place}: the mark in {row.cells[column]} could be for decimals or thousands. Save "
        "the file with commas between columns, decimal points, and no thousands marks."
    )


def _number(text: str, decimal: str, whole: bool) -> float | None:
    thousands = "," if decimal == "." else "."
    if re.fullmatch(GROUPED.format(re.escape(thousands), re.escape(decimal)), text):
        text = text.replace(thousands, "")
    if thousands in text or not PLAIN.fullmatch(text := text.replace(decimal, ".")):
        return None
    return value if (value := float(text)) < 1e12 and (value.is_integer() or not whole) else None


def read_dates(rows: Sequence[Row]) -> list[set[date]]:
    """What each `date` may mean. One day above 12 settles the order for the whole column."""
    readings = [[_date(row, day_first) for row in rows] for day_first in (False, True)]
    settled = [
        dates
        for part, dates in zip(("month", "day"), readings, strict=True)
        if all(
            _leads_with(row.cells["date"], day, part) for row, day in zip(rows, dates, strict=True)
        )
    ]
    return [set(days) for days in zip(*(settled or readings), strict=True)]


def _leads_with(text: str, day: date, part: str) -> bool:
    numeric = re.match(r"(\d\d?)[/.-]\d\d?[/.-]", text)
    return not numeric or int(numeric[1]) == getattr(day, part)


def _date(row: Row, day_first: bool) -> date:
    text = row.cells["date"]
    try:
        # Two different defaults reveal a date that lacks its day or year.
        days = {
            parser.parse(
                text[:60].replace(":", "-", 2) if re.match(r"\d{4}:", text) else text[:60],
                default=parser.parse(default),
                dayfirst=day_first and not re.match(r"\d{4}", text),
                ignoretz=True,
            ).date()
            for default in ("2001-01-01", "2002-03-02")
        }
        (day,) = days
    except (ValueError, OverflowError) as error:
        raise AgricountError(
            f"{row.place}: {text[:40]!r} is not a date. Write it as 2026-06-13."
        ) from error
    return day
