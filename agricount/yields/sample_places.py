"""Finds how many fruit were detected where each sample was taken."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from agricount.fields import site
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row, read_numbers
from agricount.survey.reading import SurveyFile
from agricount.yields.block_figures import BlockFigures
from agricount.yields.extrapolation import BlockCount, Withheld
from agricount.yields.fruit import Fruit
from agricount.yields.plot_file import ANCHOR_COLUMNS, polygons_named
from agricount.yields.sample_sheet import SampleSheet

MIN_PLOT_SEEN = 0.95
# The sheets of release 0.1.0 give the centres of squares on a grid of this size.
SQUARE_M, SQUARE_TOLERANCE_M = 1.5, 0.03


@dataclass(frozen=True)
class Places:
    """For each line of a sheet: what tells its place from the others, and what was detected there.

    `detected` is (lines, classes), or (lines, 1) where the sheet states the number itself.
    """

    keys: Sequence[Hashable]
    detected: np.ndarray
    is_stated: bool = False
    polygons: np.ndarray | None = None
    blocks: Sequence[str] = ()  # where each line is a whole block

    def detected_of(self, line: int, chosen: np.ndarray) -> float:
        """`chosen` marks the classes that the sample covers."""
        return float(self.detected[line].sum(where=True if self.is_stated else chosen))


def find_places(
    sheet: SampleSheet, survey: SurveyFile, fruit: Fruit, figures: Sequence[BlockFigures]
) -> Places:
    if len(sheet.polygons) and not sheet.has(ANCHOR_COLUMNS[0]):
        return _counted_in(sheet.polygons, sheet, survey, fruit)
    if (squares := _squares_on_grid(sheet, survey)) is not None:
        places = _counted_in(squares, sheet, survey, fruit)
        _require_this_flight(sheet, places)
        return places
    by_class = {found.fruit_class for found in sheet.findings}
    names_plots = sheet.has("plot") and not sheet.has("detected")
    if polygons := polygons_named(sheet.rows, survey, required=names_plots):
        return _counted_in(np.array(polygons), sheet, survey, fruit)
    if sheet.has("detected"):
        if len(sheet.findings) > len(sheet.rows):
            raise AgricountError(
                f"{sheet.path} has one `detected` for {' and '.join(sorted(by_class))}. Give each "
                "class a line of its own, or use the sheet that --plots writes."
            )
        detected = np.array(read_numbers(sheet.rows, "detected", whole=False))
        return Places([_stated_key(row) for row in sheet.rows], detected[:, None], is_stated=True)
    if sheet.has("block"):
        blocks = [_block_of(row, figures) for row in sheet.rows]
        names = [block.name for block in blocks]
        counts = [_whole_counts(*pair) for pair in zip(sheet.rows, blocks, strict=True)]
        return Places(names, np.array(counts), blocks=names)
    raise AgricountError(f"{sheet.path} needs a column `plot`, `detected` or `block`, or polygons.")


def _counted_in(
    polygons: np.ndarray, sheet: SampleSheet, survey: SurveyFile, fruit: Fruit
) -> Places:
    seen_m2 = shapely.area(shapely.intersection(polygons, survey.coverage))
    for line in np.flatnonzero(seen_m2 < MIN_PLOT_SEEN * shapely.area(polygons)):
        raise AgricountError(
            f"{sheet.rows[line].place} is not wholly inside the ground that was photographed."
        )
    detected = np.array([own.counts for own in fruit.within(polygons)])
    return Places(shapely.to_wkb(polygons).tolist(), detected, polygons=polygons)


def _stated_key(row: Row) -> Hashable:
    """People number their own plots afresh in each block."""
    if not row.cells.get("plot"):
        return row.place
    return row.cells.get("block", "").casefold(), row.cells["plot"].casefold()


def _squares_on_grid(sheet: SampleSheet, survey: SurveyFile) -> np.ndarray | None:
    """The plots of a sheet from release 0.1.0, or None if it is another kind of sheet."""
    if not sheet.has("detected"):
        return None
    try:
        lon, lat = (
            [float(row.cells[name].replace(",", ".")) for row in sheet.rows]
            for name in ("lon", "lat")
        )
    except (KeyError, ValueError):
        return None
    centres = np.column_stack(site.transformer(site.WGS84, survey.crs).transform(lon, lat))
    if not np.isfinite(centres).all():
        return None
    corners = centres // SQUARE_M * SQUARE_M
    if np.abs(centres - corners - SQUARE_M / 2).max() > SQUARE_TOLERANCE_M:
        return None
    return shapely.box(*corners.T, *(corners + SQUARE_M).T)


def _require_this_flight(sheet: SampleSheet, places: Places) -> None:
    """Such a sheet names no flight. Only its dates, or counts that still agree, can tell."""
    stated = read_numbers(sheet.rows, "detected", whole=False)
    for row, then, now in zip(sheet.rows, stated, places.detected, strict=True):
        if not sheet.has("date") and then not in (now.sum(), *now):
            raise AgricountError(
                f"{row.place} says {then:g} detected, but this survey has {now.sum()} there. If "
                "the plots were picked after this very flight, fill in `date`. If not, use the "
                "--calibration that they gave."
            )


def _block_of(row: Row, figures: Sequence[BlockFigures]) -> BlockFigures:
    wanted = row.cells["block"].removeprefix("'")
    alike = [block for block in figures if block.name.casefold() == wanted.casefold()]
    if not alike:
        raise AgricountError(
            f"{row.place}: there is no block {wanted!r}. Check the name, or give --blocks."
        )
    return next((block for block in alike if block.name == wanted), alike[0])


def _whole_counts(row: Row, block: BlockFigures) -> np.ndarray:
    if isinstance(block.whole, BlockCount):
        return block.whole.counts
    cause = (
        "were aimed at the plants of" if block.whole is Withheld.AIMED else "do not spread across"
    )
    raise AgricountError(f"{row.place}: the photos {cause} block {block.name}. Leave it out.")
