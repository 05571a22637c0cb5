"""Counts and areas seen, per block and per grid cell, from what the GeoPackage holds now."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.fields.polygons import points_inside
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import seen_parts

MAX_CELLS = 1_000_000
CELL_SIZES_M = 1, 2, 5, 10, 20, 50, 100
KEYS = ["block", "column", "row"]


@dataclass(frozen=True)
class Tally:
    """A piece is the seen part of one block in one cell. Counts have a column per class."""

    cell_m: float
    seen: np.ndarray  # a polygon per block
    block_counts: np.ndarray
    outside: int
    pieces: pd.DataFrame  # block, column, row, polygon
    piece_counts: np.ndarray
    plot_counts: np.ndarray


def tally(survey: SurveyFile, blocks: Blocks, cell_m: float | None, plots: np.ndarray) -> Tally:
    """One pass over the detections, which also counts those in each of the `plots`."""
    seen, classes = seen_parts(blocks, survey.coverage), survey.info.classes
    seen_m2 = shapely.area(seen).sum()
    cell_m = cell_m or next((m for m in CELL_SIZES_M if seen_m2 / m**2 <= 2500), CELL_SIZES_M[-1])
    if seen_m2 / cell_m**2 > MAX_CELLS:
        least_m = np.sqrt(seen_m2 / MAX_CELLS)
        raise AgricountError(
            f"That makes over {MAX_CELLS:,} cells. Give a --cell above {least_m:.2g}."
        )
    pieces = _pieces(seen, cell_m)
    index = pd.MultiIndex.from_frame(pieces[KEYS])
    # Each table's last row takes what falls in none of the others.
    by_block, by_piece = (np.zeros((n + 1, len(classes)), int) for n in (len(seen), len(pieces)))
    by_plot = np.zeros((len(plots), len(classes)), int)
    for xy, labels in survey.labelled_points("detections", classes):
        block = blocks.locate(xy)
        cells = pd.MultiIndex.from_arrays([block, *np.floor(xy / cell_m).astype(int).T])
        np.add.at(by_block, (block, labels), 1)
        np.add.at(by_piece, (index.get_indexer(cells), labels), 1)
        for plot, rows in points_inside(plots, xy):
            by_plot[plot] += np.bincount(labels[rows], minlength=len(classes))
    return Tally(
        cell_m, seen, by_block[:-1], int(by_block[-1].sum()), pieces, by_piece[:-1], by_plot
    )


def _pieces(seen: np.ndarray, cell_m: float) -> pd.DataFrame:
    """Halves each block again and again, which wastes no work on empty cells."""
    block = np.flatnonzero(shapely.area(seen) > 0)
    polygons = seen[block]
    spans = np.floor(shapely.bounds(polygons) / cell_m).astype(int) + np.array([0, 0, 1, 1])
    while (splitting := (spans[:, 2:] - spans[:, :2]).max(axis=1) > 1).any():
        first, second = spans[splitting], spans[splitting]
        rows, axis = np.arange(len(first)), (first[:, 2:] - first[:, :2]).argmax(axis=1)
        first[rows, axis + 2] = second[rows, axis] = (
            first[rows, axis] + first[rows, axis + 2]
        ) // 2
        halves = np.vstack([first, second])
        boxes, whole = shapely.box(*(halves * cell_m).T), np.tile(polygons[splitting], 2)
        cut = (
            shapely.area(whole)
            < shapely.area(boxes).clip(0) + np.roll(shapely.area(boxes), len(first)) - 1e-6
        )
        boxes[cut] = shapely.intersection(whole[cut], boxes[cut])
        kept = shapely.area(boxes) > 1e-6 * cell_m**2
        block = np.append(block[~splitting], np.tile(block[splitting], 2)[kept])
        polygons = np.append(polygons[~splitting], boxes[kept])
        spans = np.vstack([spans[~splitting], halves[kept]])
    return pd.DataFrame(
        {"block": block, "column": spans[:, 0], "row": spans[:, 1], "polygon": polygons}
    )
