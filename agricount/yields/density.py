"""The fruit in each cell of a grid over the ground seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from agricount.fields.blocks import Blocks
from agricount.runtime.errors import AgricountError
from agricount.yields.fruit import Fruit

MAX_CELLS = 1_000_000
USUAL_CELLS = 2500  # at most, where no size is asked for
CELL_SIZES_M = 1, 2, 5, 10, 20, 50, 100
KEYS = ["block", "column", "row"]


@dataclass(frozen=True)
class CellCounts:
    """A piece is the seen part of one block in one cell. `piece_counts` is (pieces, classes)."""

    cell_m: float
    pieces: pd.DataFrame  # block, column, row, polygon
    piece_counts: np.ndarray


def tally(blocks: Blocks, seen: np.ndarray, fruit: Fruit, cell_m: float | None) -> CellCounts:
    """`seen` has the part of each block that was photographed."""
    seen_m2 = shapely.area(seen).sum()
    fitting = (size_m for size_m in CELL_SIZES_M if seen_m2 / size_m**2 <= USUAL_CELLS)
    cell_m = cell_m or next(fitting, CELL_SIZES_M[-1])
    if seen_m2 / cell_m**2 > MAX_CELLS:
        least_m = np.sqrt(seen_m2 / MAX_CELLS)
        raise AgricountError(
            f"That makes over {MAX_CELLS:,} cells. Give a --cell above {least_m:.2g}."
        )
    pieces = _pieces(seen, cell_m)
    places = [blocks.locate(fruit.xy), *np.floor(fruit.xy / cell_m).astype(int).T]
    piece = pd.MultiIndex.from_frame(pieces[KEYS]).get_indexer(pd.MultiIndex.from_arrays(places))
    counts = np.zeros((len(pieces), len(fruit.classes)), int)
    np.add.at(counts, (piece[piece >= 0], fruit.labels[piece >= 0]), 1)
    return CellCounts(cell_m, pieces, counts)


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
