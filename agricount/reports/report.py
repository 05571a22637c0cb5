"""out.html: one file that needs no network and no photos."""

from __future__ import annotations

import json
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np

from agricount.fields.blocks import Blocks
from agricount.reports import row_wording, wording
from agricount.reports.overview import Overview
from agricount.reports.templating import render
from agricount.reports.ticks import round_ticks
from agricount.reports.yield_map import YieldMaps
from agricount.runtime.language import N_, local_number
from agricount.survey.pictures import CLOSE_UP_PX
from agricount.survey.reading import SurveyFile
from agricount.survey.styles import class_colours

if TYPE_CHECKING:
    from agricount.yields.calibration import Fit
    from agricount.yields.result import YieldEstimate

NAMED_PHOTOS = 12
MOST_ROWS_LISTED = 2000
MOST_ROWS_UNFOLDED = 30
STATUS_NAMES = {
    "matched": N_("Matched"),
    "tags_only": N_("Placed by their tags only"),
    "skipped": N_("Skipped"),
}


def render_report(
    survey: SurveyFile,
    blocks: Blocks,
    result: YieldEstimate,
    grid: gpd.GeoDataFrame,
    fits: list[Fit],
) -> str:
    """The page, in the current language."""
    info, photos, units, rows = survey.info, survey.photos, result.units, result.row_figures
    overview = Overview.of(survey)
    views = YieldMaps(blocks, survey.coverage, result.table, grid, rows, overview, units).views()
    listed = rows.blocks if len(rows.table) <= MOST_ROWS_LISTED else []
    return render(
        "report.html",
        info=info,
        result=result,
        figures=result.figures,
        units=units,
        wording=wording,
        views=views,
        overview=overview if any(view.image for view in views) else None,
        rows_sentence=row_wording.rows_sentence(rows, units),
        row_notes=row_wording.row_notes(rows, units),
        rows_by_block=row_wording.rows_by_block(rows, units),
        longest_gaps=row_wording.longest_gaps(rows, units),
        row_by_row={block.name: row_wording.row_by_row(block, units) for block in listed},
        rows_unfolded=len(rows.table) <= MOST_ROWS_UNFOLDED,
        colours=class_colours(info.crop_profile, info.classes),
        counts={name: int(grid[f"{name}_count"].sum()) for name in info.classes},
        close_ups=_close_ups(survey),
        close_up_px=CLOSE_UP_PX,
        statuses=photos["status"].value_counts().to_dict(),
        gsd_mm=photos["gsd_mm"].median(),
        seen_ha=survey.coverage.area / 1e4,
        troubles=_troubles(photos),
        named_photos=NAMED_PHOTOS,
        scatters=[_scatter(fit) for fit in fits],
    )


def _close_ups(survey: SurveyFile) -> list[dict[str, Any]]:
    if not survey.has_layer("pictures"):
        return []
    pictures = survey.layer("pictures", where="kind = 'close_up'").to_dict("records")
    return [picture | {"boxes": json.loads(picture["layout"])} for picture in pictures]


def _troubles(photos: gpd.GeoDataFrame) -> dict[tuple[str, str], list[str]]:
    """The names of the photos that share each status and reason."""
    troubles = defaultdict(list)
    for photo in photos[photos["reason"].fillna("") != ""].itertuples():
        troubles[STATUS_NAMES.get(photo.status, photo.status), photo.reason].append(photo.photo)
    return troubles


def _scatter(fit: Fit) -> dict[str, Any]:
    """A chart of samples against detections. Positions are shares of the axes."""
    x_ticks = round_ticks(0, fit.detected.max(), 4)
    y_ticks = round_ticks(0, max(fit.found.max(), fit.ratio.ratio * x_ticks[-1]), 4)
    return {
        "unit": wording.sample_unit(fit.ratio),
        "points": np.column_stack([fit.detected / x_ticks[-1], fit.found / y_ticks[-1]]).round(4),
        "line_top": fit.ratio.ratio * x_ticks[-1] / y_ticks[-1],
        "x_ticks": [(local_number(tick, ",g"), tick / x_ticks[-1]) for tick in x_ticks],
        "y_ticks": [(local_number(tick, ",g"), tick / y_ticks[-1]) for tick in y_ticks],
    }
