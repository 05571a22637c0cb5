"""The rows of each block of a survey: the user's own, or else those that can be found."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import shapely

from agricount.fields.blocks import Blocks
from agricount.fields.row_file import RowFile
from agricount.fields.row_finding import find_rows, pattern_of, share_near
from agricount.fields.row_picture import rows_in_picture
from agricount.fields.rows import Rows, mean_heading
from agricount.geometry.orthophoto import Canvas
from agricount.reports.overview import Overview
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import LEAST_SEEN_M2
from agricount.yields.fruit import Fruit

THIN_FRUIT_PER_ROW = 15  # with less, whole rows may have none, and the picture is the better guide
SMALL_M2 = 400  # of ground seen, which may hold too few rows to show that they repeat
AROUND_M = 10.0
AS_GOOD = 0.05  # of the fruit: rows that miss no more than this are no worse


def survey_rows(
    survey: SurveyFile,
    blocks: Blocks,
    seen: Sequence[shapely.Geometry] | np.ndarray,
    fruit: Fruit,
    lines: Path | None = None,
) -> list[Rows | None]:
    """For each block, its rows or None. `seen` has the part of each that was photographed.

    `lines` is a file of the user's own rows. A block that none of them crosses has its rows found.
    """
    own = RowFile.read(lines, survey.crs) if lines else None
    if own and not shapely.STRtree(own.lines).query(blocks.polygons, "intersects").size:
        raise AgricountError(
            f"No line in {lines} crosses a block. Check that it is this farm's file, its CRS, and "
            "that longitude comes first."
        )

    @cache
    def picture() -> tuple[np.ndarray, Canvas] | None:
        overview = Overview.of(survey)
        return overview.decoded() if overview else None

    def rows_of(block: shapely.Geometry, ground: shapely.Geometry, xy: np.ndarray) -> Rows | None:
        if ground.area < LEAST_SEEN_M2:
            return None
        if own and (given := own.rows_in(block, ground, xy)):
            return given
        rows = find_rows(xy, block, ground)
        if blocks.drawn and len(xy) and (block if rows else ground).area < SMALL_M2:
            around = _as_around(survey.coverage, fruit.xy, block, ground, xy)
            if around and (not rows or share_near(around, xy) > share_near(rows, xy) - AS_GOOD):
                rows = around
        if (rows is None or len(xy) < THIN_FRUIT_PER_ROW * len(rows)) and (drawn := picture()):
            return rows_in_picture(*drawn, xy, block, ground) or rows
        return rows

    inside = fruit.within(blocks.polygons) if blocks.drawn else [fruit]
    return [
        rows_of(block, ground, held.xy)
        for block, ground, held in zip(blocks.polygons, seen, inside, strict=True)
    ]


def _as_around(
    coverage: shapely.Geometry,
    all_xy: np.ndarray,
    block: shapely.Geometry,
    seen: shapely.Geometry,
    xy: np.ndarray,
) -> Rows | None:
    """A small block's rows, with the pattern and the heading that the ground around it shows."""
    bounds = np.add(seen.bounds, AROUND_M * np.array([-1, -1, 1, 1]))
    near = all_xy[((all_xy > bounds[:2]) & (all_xy < bounds[2:])).all(axis=1)]
    ground = coverage.intersection(shapely.box(*bounds))
    if not (pattern := pattern_of(near, ground)):
        return None
    if wider := find_rows(near, ground, ground, pattern):
        pattern = replace(pattern, heading=mean_heading(wider.lines), is_exact=True)
    return find_rows(xy, block, seen, pattern)
