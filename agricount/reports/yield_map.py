"""The report's maps: stretches of row where those can be made out, and else whole blocks."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.reports.map_frame import MAP_WIDTH, MapFrame
from agricount.reports.maps import colour_steps, even_steps
from agricount.reports.overview import Overview
from agricount.reports.wording import Unit, Units, from_to
from agricount.runtime.language import _, local_number
from agricount.survey.styles import YIELD_COLOURS

if TYPE_CHECKING:
    from agricount.yields.row_figures import BlockRows, RowFigures

FARM_M = 250  # several blocks that reach further than this are compared as wholes
LEAST_FILLED = 0.15  # of the outline round some ground: with less seen, it is only specks
MOST_BLOCK_MAPS = 12
FRUIT_PER_PIECE = 12  # of row; fewer would colour it by chance
# In SVG units:
LEAST_SPACING, LEAST_PIECE, LEAST_CELL, ROW_LABELS_APART = 4, 25, 8, 45


@dataclass(frozen=True)
class Legend:
    """The colours of a column of the tables, in the unit that is shown."""

    unit: Unit
    edges: list[float]

    @property
    def entries(self) -> list[tuple[str, str]]:
        numbers = [local_number(edge, ",g") for edge in self.edges]
        return [(from_to(*ends), YIELD_COLOURS[n]) for n, ends in enumerate(pairwise(numbers))]

    def colours(self, values: Any) -> np.ndarray:
        steps = np.searchsorted(self.edges, np.asarray(values) * self.unit.factor) - 1
        return np.array(YIELD_COLOURS)[steps.clip(0, len(self.edges) - 2)]


@dataclass
class MapView:
    """One map, as SVG paths. Labels are a text and its x and y."""

    frame: MapFrame
    legend: Legend
    outlines: str
    coverage: str
    title: str = ""
    image: tuple[float, ...] | None = None  # the overview's x, y, width and height
    fills: list[tuple[str, str]] = field(default_factory=list)  # a colour and a path
    strokes: list[tuple[str, float, str]] = field(default_factory=list)  # and a width between
    gaps: list[tuple[float, str]] = field(default_factory=list)
    labels: list[tuple[str, float, float]] = field(default_factory=list)
    row_labels: list[tuple[str, float, float]] = field(default_factory=list)
    by_block: bool = False


@dataclass(frozen=True)
class YieldMaps:
    """Draws the maps of a survey. `table` has a line for each block, and then the total."""

    farm: Blocks
    coverage: shapely.Geometry
    table: pd.DataFrame
    grid: gpd.GeoDataFrame
    rows: RowFigures
    overview: Overview | None
    units: Units

    def views(self) -> list[MapView]:
        """The map of the whole survey, and then of each block that needs one of its own."""
        everything = np.arange(len(self.farm.names))
        bounds = np.reshape(self.coverage.bounds, (2, 2))
        is_farm = len(everything) > 1 and np.ptp(bounds, axis=0).max() > FARM_M
        if not self.farm.drawn or (not is_farm and self._shows_detail(everything, self.coverage)):
            return [self._detail(everything, self.coverage)]
        views = [self._farm()]
        if self.table["count"].iloc[:-1].notna().sum() <= MOST_BLOCK_MAPS:
            for number, seen in enumerate(shapely.intersection(self.farm.polygons, self.coverage)):
                if self._shows_detail(everything[[number]], seen):
                    views.append(self._detail(everything[[number]], seen, self.farm.names[number]))
        return views

    @property
    def _column(self) -> str:
        return "t_per_ha" if self.table["t_per_ha"].notna().any() else "per_m2"

    @property
    def _unit(self) -> Unit:
        if self._column == "t_per_ha":
            return self.units.per_area
        return Unit(_("fruit per {unit}", unit=self.units.density.name), self.units.density.factor)

    def _rows_of(self, numbers: np.ndarray) -> list[BlockRows]:
        names = set(self.farm.frame["name"].iloc[numbers])
        return [block for block in self.rows.blocks if block.name in names]

    def _shows_detail(self, numbers: np.ndarray, seen: shapely.Geometry) -> bool:
        if seen.area <= LEAST_FILLED * seen.convex_hull.area:
            return False
        per_m = MapFrame.around([seen]).per_m
        return all(own.rows.spacing_m * per_m >= LEAST_SPACING for own in self._rows_of(numbers))

    def _farm(self) -> MapView:
        """Each block in one colour."""
        polygons, values = self.farm.polygons, self.table[self._column].iloc[:-1]
        frame = MapFrame.around(list(polygons))
        legend = Legend(self._unit, even_steps(values * self._unit.factor))
        view = MapView(frame, legend, frame.outline(polygons), frame.outline(self.coverage))
        known = values.notna().to_numpy()
        view.fills, view.by_block = (
            _fills(frame, polygons[known], legend.colours(values[known])),
            True,
        )
        view.labels = _block_labels(frame, self.farm.names, polygons)
        return view

    def _detail(self, numbers: np.ndarray, seen: shapely.Geometry, title: str = "") -> MapView:
        """Stretches of row over the overview, with grid cells where there are no rows."""
        polygons, names = self.farm.polygons[numbers], self.farm.frame["name"].iloc[numbers]
        touched = shapely.intersects(polygons, seen)
        frame, wider = MapFrame.around([seen]), MapFrame.around([seen, *polygons[touched]])
        frame = wider if wider.per_m > 0.6 * frame.per_m else frame
        blocks = self._rows_of(numbers)
        pieces = [self._pieces(block, frame) for block in blocks]
        rowless = polygons[touched & ~names.isin([block.name for block in blocks]).to_numpy()]
        cells = self._cells(shapely.union_all(rowless).intersection(seen), frame)
        values = pd.concat([cells["value"], *(own["value"] for own in pieces)])
        legend = Legend(self._unit, colour_steps(values * self._unit.factor))

        outlines = frame.outline(polygons[touched]) if self.farm.drawn else ""
        view = MapView(frame, legend, outlines, frame.outline(seen), title)
        view.fills = _fills(frame, cells.geometry.to_numpy(), legend.colours(cells["value"]))
        for block, own in zip(blocks, pieces, strict=True):
            _draw_rows(view, block, own)
        if self.farm.drawn and not title:
            view.labels = _block_labels(frame, names, shapely.intersection(polygons, seen.envelope))
        if self.overview:
            corners = frame.place(np.reshape(self.overview.bounds, (2, 2)))
            view.image = (*corners.min(axis=0), *np.ptp(corners, axis=0).round(1))
        return view

    def _pieces(self, block: BlockRows, frame: MapFrame) -> pd.DataFrame:
        """A block's stretches, joined into pieces that are long enough to see and to trust."""
        stretches, spacing_m = block.stretches, block.rows.spacing_m
        per_m = max(stretches["count"].sum(), 1) / stretches["seen_m"].sum()
        piece_m = max(LEAST_PIECE / frame.per_m, FRUIT_PER_PIECE / per_m, spacing_m / 2)
        follows = np.isclose(stretches["from_m"], stretches["to_m"].shift())
        span = stretches.groupby((~follows | (stretches["row"].diff() != 0)).cumsum())
        size, span_m = span["row"].transform("size"), span["seen_m"].transform("sum")
        piece = span.cumcount() * (span_m / piece_m).round().clip(1) // size
        ends = {"x0": "first", "y0": "first", "x1": "last", "y1": "last"}
        pieces = stretches.groupby([span.ngroup(), piece]).agg(
            ends | dict.fromkeys(["seen_m", "count", "kg"], "sum")
        )
        amounts = pieces["kg"] * 10 if self._column == "t_per_ha" else pieces["count"]
        return pieces.assign(value=amounts / (pieces["seen_m"] * spacing_m))

    def _cells(self, ground: shapely.Geometry, frame: MapFrame) -> gpd.GeoDataFrame:
        """The grid on some ground. Cells too small to see are pooled, which bounds the page."""
        cells = self.grid.dropna(subset=self._column)
        if ground.is_empty or not len(cells):
            return gpd.GeoDataFrame({"value": []}, geometry=[])
        cell_m = math.sqrt(cells.geometry.iloc[0].area)
        factor = math.ceil(LEAST_CELL / frame.per_m / cell_m)
        amounts = cells[["seen_m2"]].assign(amount=cells[self._column] * cells["seen_m2"])
        sums = amounts.groupby([cells["column"] // factor, cells["row"] // factor]).sum()
        corners = sums.index.to_frame().to_numpy() * factor * cell_m
        boxes = shapely.box(*corners.T, *(corners + factor * cell_m).T)
        shapely.prepare(ground)
        kept = shapely.intersects(ground, boxes)
        cut = kept & ~shapely.contains(ground, boxes)
        boxes[cut] = shapely.intersection(boxes[cut], ground)
        kept &= shapely.area(boxes) > 0
        values = (sums["amount"] / sums["seen_m2"]).to_numpy()
        return gpd.GeoDataFrame({"value": values[kept]}, geometry=boxes[kept])


def _fills(frame: MapFrame, shapes: np.ndarray, colours: np.ndarray) -> list[tuple[str, str]]:
    return [(colour, frame.outline(shapes[colours == colour])) for colour in np.unique(colours)]


def _draw_rows(view: MapView, block: BlockRows, pieces: pd.DataFrame) -> None:
    frame, rows = view.frame, block.rows
    apart = rows.spacing_m * frame.per_m
    width = round(float(np.clip(0.6 * apart, 3, MAP_WIDTH / 20)), 1)
    ends = frame.place(pieces[["x0", "y0", "x1", "y1"]].to_numpy().reshape(-1, 2)).reshape(-1, 4)
    colours = view.legend.colours(pieces["value"])
    for colour in np.unique(colours):
        path = "".join(
            "M{:g},{:g} {:g},{:g}".format(*own) for own in ends[colours == colour].tolist()
        )
        view.strokes.append((colour, width, path))
    if len(block.gaps):
        lines = map(shapely.get_coordinates, block.gaps["geometry"])
        view.gaps.append((width, "".join(map(frame.line, lines))))
    if rows.numbered:
        every = next((n for n in (1, 2, 5, 10, 20) if n * apart >= ROW_LABELS_APART), len(rows) + 1)
        firsts = block.stretches.drop_duplicates("row")
        firsts = firsts[(firsts["row"] + 1) % every == 0]
        places = frame.place(firsts[["x0", "y0"]].to_numpy()).tolist()
        view.row_labels += [
            (rows.names[row], x, y) for row, (x, y) in zip(firsts["row"], places, strict=True)
        ]


def _block_labels(
    frame: MapFrame, names: Any, shapes: np.ndarray
) -> list[tuple[str, float, float]]:
    return [
        (name, *frame.place(shapely.get_coordinates(shape.point_on_surface()))[0])
        for name, shape in zip(names, shapes, strict=True)
        if shape.area * frame.per_m**2 > LEAST_PIECE**2
    ]
