"""out.html: one file that needs no network and no photos."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import shapely
from matplotlib.ticker import MaxNLocator

from agricount.fields.blocks import Blocks
from agricount.reports.maps import colour_steps
from agricount.reports.templating import render
from agricount.reports.wording import Units, figure
from agricount.survey.pictures import CLOSE_UP_PX
from agricount.survey.reading import SurveyFile
from agricount.survey.styles import YIELD_COLOURS, class_colours

if TYPE_CHECKING:
    from agricount.yields.calibration import Fit
    from agricount.yields.result import YieldEstimate

MAP_SIDE = 1000  # SVG units
NAMED_PHOTOS = 12


def render_report(
    survey: SurveyFile,
    blocks: Blocks,
    result: YieldEstimate,
    grid: gpd.GeoDataFrame,
    fits: list[Fit],
) -> str:
    info, photos = survey.info, survey.photos
    pictures = survey.layer("pictures").to_dict("records") if survey.has_layer("pictures") else []
    colours = class_colours(info.crop_profile, info.classes)
    counts = {name: int(grid[f"{name}_count"].sum()) for name in info.classes}
    troubles = defaultdict(list)
    for photo in photos[photos["reason"].fillna("") != ""].itertuples():
        troubles[photo.status.replace("_", " "), photo.reason].append(photo.photo)
    return render(
        "report.html",
        info=info,
        result=result,
        total=result.total,
        units=result.units,
        figure=figure,
        rows=[result.units.block_cells(row) for row in result.table.to_dict("records")],
        colours=colours,
        counts=counts,
        map=_map(survey, blocks, grid, pictures, result.units),
        close_ups=[
            p | {"boxes": json.loads(p["layout"])} for p in pictures if p["kind"] == "close_up"
        ],
        close_up_px=CLOSE_UP_PX,
        statuses=photos["status"].value_counts().to_dict(),
        gsd_mm=photos["gsd_mm"].median(),
        seen_ha=survey.coverage.area / 1e4,
        troubles=troubles,
        named_photos=NAMED_PHOTOS,
        plots=[_scatter(fit) for fit in fits],
    )


def _map(
    survey: SurveyFile, blocks: Blocks, grid: gpd.GeoDataFrame, pictures: list[Any], units: Units
) -> dict[str, Any]:
    seen_blocks = blocks.frame[blocks.frame.intersects(survey.coverage)]
    west, south, east, north = shapely.total_bounds([survey.coverage, *seen_blocks.geometry])
    per_m = MAP_SIDE / max(east - west, (north - south) * 1.25)
    width = (east - west) * per_m

    def place(xy: np.ndarray) -> np.ndarray:
        return ((xy - (west, north)) * (per_m, -per_m) + ((MAP_SIDE - width) / 2, 0)).round(1)

    def outline(shapes: Any) -> str:
        rings = shapely.get_rings(shapely.get_parts(shapely.simplify(shapes, 0.5 / per_m)))
        return "".join(
            "M" + " ".join(f"{x:g},{y:g}" for x, y in place(shapely.get_coordinates(ring))) + "z"
            for ring in rings
        )

    field, (unit, factor) = "t_per_ha", units.per_area
    if grid[field].isna().all():
        field, unit, factor = "per_m2", f"fruit per {units.density[0]}", units.density[1]
    cells = _coarsened(grid.dropna(subset=field), field, 6 / per_m)
    values = cells[field] * factor
    edges = colour_steps(values)
    step = (np.searchsorted(edges, values) - 1).clip(0, len(edges) - 2)
    overview = next((picture for picture in pictures if picture["kind"] == "overview"), None)
    corners = place(np.reshape(json.loads(overview["layout"]) if overview else [0] * 4, (2, 2)))
    bar = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(
        0, MAP_SIDE / per_m * units.length[1] * 0.6
    )[1]
    return {
        "size": (MAP_SIDE, math.ceil((north - south) * per_m)),
        "image": overview
        and (overview["jpeg_base64"], *corners.min(axis=0), *np.ptp(corners, axis=0)),
        "unit": unit,
        "steps": [
            (
                f"{low:g} to {high:g}",
                YIELD_COLOURS[n],
                outline(cells.geometry[step == n].to_numpy()),
            )
            for n, (low, high) in enumerate(pairwise(edges))
        ],
        "coverage": outline(survey.coverage),
        "blocks": [
            (name, outline(polygon), *place(shapely.get_coordinates(polygon.point_on_surface()))[0])
            for name, polygon in zip(seen_blocks["name"], seen_blocks.geometry, strict=True)
            if blocks.drawn
        ],
        "bar": (f"{bar:g} {units.length[0]}", bar / units.length[1] * per_m),
    }


def _coarsened(cells: gpd.GeoDataFrame, field: str, least_m: float) -> gpd.GeoDataFrame:
    """Cells too small to see are pooled, which also bounds the page's size."""
    cell_m = math.sqrt(cells.area.max())
    if (factor := math.ceil(least_m / cell_m)) <= 1:
        return cells
    amounts = cells[["seen_m2"]].assign(amount=cells[field] * cells["seen_m2"])
    sums = amounts.groupby([cells["column"] // factor, cells["row"] // factor]).sum()
    west, south = (sums.index.get_level_values(n).to_numpy() * factor * cell_m for n in (0, 1))
    boxes = shapely.box(west, south, west + factor * cell_m, south + factor * cell_m)
    return gpd.GeoDataFrame({field: (sums["amount"] / sums["seen_m2"]).to_numpy()}, geometry=boxes)


def _scatter(fit: Fit) -> dict[str, Any]:
    """Positions are shares of the axes."""
    x_ticks = MaxNLocator(4).tick_values(0, fit.detected.max())
    y_ticks = MaxNLocator(4).tick_values(0, max(fit.found.max(), fit.ratio.ratio * x_ticks[-1]))
    return {
        "unit": fit.ratio.unit,
        "points": np.column_stack([fit.detected / x_ticks[-1], fit.found / y_ticks[-1]]).round(4),
        "line_top": fit.ratio.ratio * x_ticks[-1] / y_ticks[-1],
        "x_ticks": [(f"{tick:,g}", tick / x_ticks[-1]) for tick in x_ticks],
        "y_ticks": [(f"{tick:,g}", tick / y_ticks[-1]) for tick in y_ticks],
    }
