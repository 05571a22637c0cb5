"""Draws random sample plots: lengths of row, or squares where a block has no rows.

Every plot that was photographed has the same chance, whether or not anything was detected in it.
Leaving out the empty ones would lose the fruit that they hide.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from agricount.fields.polygons import polygons_of
from agricount.fields.rows import Rows
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.yields.block_figures import PlacedBlocks
from agricount.yields.plot_file import anchored, flight_code

MAX_PLOTS = 200
LEAST_BAND_SEEN = 0.98  # of the band that holds a plot's fruit
SQUARE_TRIES = 20 * MAX_PLOTS
MOST_SHARED = 0.05  # of a plot's area, with one that was drawn earlier
NOWHERE = shapely.Polygon()
COMPASS = "north", "east", "south", "west"


class NoRoomError(AgricountError):
    """The ground that was photographed cannot hold so many plots."""


@dataclass(frozen=True)
class Plot:
    """`from_m` and `to_m` are measured along its `row`, from the row's `end`, such as "south"."""

    geometry: shapely.Geometry
    length_m: float
    lane: int  # plots are walked up one lane and down the next
    along_m: float
    row: str = ""
    row_is_exact: bool = True
    end: str = ""
    from_m: float = np.nan
    to_m: float = np.nan


def draw_plots(
    survey: SurveyFile,
    placed: PlacedBlocks,
    rows: Sequence[Rows | None],
    wanted: int,
    earlier: gpd.GeoDataFrame,
) -> gpd.GeoDataFrame:
    """Named plots in walking order, clear of the `earlier` ones, which may have been picked."""
    rng = np.random.default_rng([int(survey.info.inputs_hash, 16), len(earlier)])
    blocks, usual_m = placed.blocks.frame, survey.info.crop_profile.plot_length_m
    for length_m in usual_m, usual_m / 2:  # a small trial flight has room only for short plots
        chosen = choose_plots(placed, rows, length_m, wanted, rng, earlier.union_all())
        if (room := sum(map(len, chosen))) == wanted:
            break
    else:
        raise NoRoomError(f"{survey.path} has room for only {room} plots. Ask for fewer.")
    records = [
        asdict(plot) | {"block": blocks["name"].iloc[n], "variety": blocks["variety"].iloc[n]}
        for n in _block_order(chosen)
        for plot in _up_and_down(chosen[n])
    ]
    plots = gpd.GeoDataFrame(records, crs=survey.crs).drop(columns=["lane", "along_m"])
    numbers = range(len(earlier) + 1, len(earlier) + wanted + 1)
    plots.insert(0, "plot", [f"{flight_code(survey)}{number}" for number in numbers])
    return anchored(plots, survey)


def choose_plots(
    placed: PlacedBlocks,
    rows: Sequence[Rows | None],
    length_m: float,
    wanted: int,
    rng: np.random.Generator,
    taken: shapely.Geometry = NOWHERE,
) -> list[list[Plot]]:
    """Each block's plots: one, and then more in proportion to its area, while there is room."""
    areas = shapely.area(placed.blocks.polygons)
    candidates = [
        _row_lengths(own, seen, length_m, rng) if own else _squares(seen, length_m, rng)
        for own, seen in zip(rows, placed.seen, strict=True)
    ]
    chosen: list[list[Plot]] = [[] for _ in candidates]
    with_room = list(range(len(candidates)))
    while with_room and sum(map(len, chosen)) < wanted:
        neediest = max(with_room, key=lambda n: (not chosen[n], areas[n] / (len(chosen[n]) + 0.5)))
        plot = next(candidates[neediest], None)
        if plot is None:
            with_room.remove(neediest)
        elif plot.geometry.intersection(taken).area < MOST_SHARED * plot.geometry.area:
            chosen[neediest].append(plot)
    return chosen


def _row_lengths(
    rows: Rows, seen: shapely.Geometry, length_m: float, rng: np.random.Generator
) -> Iterator[Plot]:
    """In random order. Each reaches to the middle of the alley on both sides."""
    stretches = rows.stretches
    first, last = (stretches[end].to_numpy().clip(0) // length_m for end in ("from_m", "to_m"))
    touched = [
        np.column_stack([stretches["row"], np.minimum(first + more, last)])
        for more in range(int((last - first).max(initial=0)) + 1)
    ]
    steps = np.unique(np.vstack(touched).astype(int), axis=0)  # each a row, and a place along it
    lines = shapely.STRtree(rows.lines)
    for number, step in rng.permutation(steps):
        line, from_m, to_m = rows.lines[number], step * length_m, (step + 1) * length_m
        if to_m > line.length:
            continue
        middle = shapely.LineString(shapely.line_interpolate_point(line, [from_m, to_m]))
        near = lines.query(middle, "dwithin", rows.spacing_m)
        apart_m = shapely.distance(rows.lines[near[near != number]], middle)
        width_m = apart_m.min(initial=rows.spacing_m)  # rows in a bed are closer than the mean
        band = middle.buffer(min(rows.width_m, width_m) / 2, cap_style="flat")
        if band.intersection(seen).area <= LEAST_BAND_SEEN * band.area:
            continue
        parts = polygons_of(middle.buffer(width_m / 2, cap_style="flat").intersection(seen))
        start, stop = shapely.get_coordinates(line)[[0, -1]]
        end, near_m = _side(start - stop), from_m
        if from_m > line.length - to_m:
            end, near_m = _side(stop - start), line.length - to_m
        yield Plot(
            max(parts, key=shapely.area),
            length_m,
            lane=number,
            along_m=from_m,
            row=rows.names[number],
            row_is_exact=rows.numbered,
            end=end,
            from_m=round(near_m, 1),
            to_m=round(near_m + length_m, 1),
        )


def _side(outwards: np.ndarray) -> str:
    return COMPASS[round(np.arctan2(*outwards) / (np.pi / 2)) % 4]


def _squares(seen: shapely.Geometry, side_m: float, rng: np.random.Generator) -> Iterator[Plot]:
    """In random order. They are of one grid, so that none overlap."""
    patches = polygons_of(seen)
    if not len(patches):
        return
    shapely.prepare(patches)
    frames = shapely.bounds(patches)
    areas = (frames[:, 2:] - frames[:, :2]).prod(axis=1)
    patch = rng.choice(len(patches), SQUARE_TRIES, p=areas / areas.sum())
    cells = (rng.uniform(frames[patch, :2], frames[patch, 2:]) // side_m).astype(int)
    squares = shapely.box(*(cells * side_m).T, *((cells + 1) * side_m).T)
    inside = np.flatnonzero(shapely.contains(patches[patch], squares))
    for number in inside[~pd.DataFrame(cells[inside]).duplicated()]:
        yield Plot(squares[number], side_m, cells[number, 0], cells[number, 1] * side_m)


def _block_order(chosen: list[list[Plot]]) -> list[int]:
    """The blocks that have plots: the westmost first, and then always the nearest."""
    places = {number: plots[0].geometry.centroid for number, plots in enumerate(chosen) if plots}
    order = [min(places, key=lambda number: places[number].x)]
    while left := [number for number in places if number not in order]:
        order.append(min(left, key=lambda number: places[number].distance(places[order[-1]])))
    return order


def _up_and_down(plots: list[Plot]) -> list[Plot]:
    lanes = sorted({plot.lane for plot in plots})
    return sorted(plots, key=lambda p: (p.lane, p.along_m * (-1) ** lanes.index(p.lane)))
