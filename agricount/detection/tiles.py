"""Cutting an image into overlapping tiles."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from agricount.geometry.boxes import Window


@dataclass(frozen=True)
class Tile:
    """The network sees `extent`, and answers for the boxes centred in `core`.

    The cores partition the image. A box cut by an inner edge is centred outside the core.
    """

    extent: Window
    core: tuple[float, float, float, float]


def plan_tiles(size: tuple[int, int], tile_px: int, overlap_px: int, step_px: int) -> list[Tile]:
    """Tiles `tile_px` wide, but for the last, that start and end on multiples of `step_px`.

    They overshoot the image by less than a step.
    """
    columns, rows = (_spans(side, tile_px, overlap_px, step_px) for side in size)
    return [
        Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3]))
        for y, x in itertools.product(rows, columns)
    ]


def trim(tile: Tile, wanted_xyxy: np.ndarray, step_px: ArrayLike) -> Tile | None:
    """The least view, in whole steps, that shows a tile's share of the (n, 4) wanted boxes."""
    start, stop = np.array(tile.extent[:2]), np.array(tile.extent[2:])
    low, high = wanted_xyxy[:, :2].clip(start, stop), wanted_xyxy[:, 2:].clip(start, stop)
    shown = (high - low).min(axis=1) > 0
    if not shown.any():
        return None
    low, high = low[shown].min(axis=0), high[shown].max(axis=0)
    size = np.ceil((high - low) / step_px) * step_px
    # A view that spans its tile starts with it, and so stays on the grid of the other tiles.
    centred = np.where(size >= stop - start, start, (low + high - size) // 2)
    corner = np.maximum(np.minimum(centred, stop - size), 0)
    x0, y0, x1, y1 = np.append(corner, corner + size).astype(int).tolist()
    return Tile((x0, y0, x1, y1), tile.core)


def separate_parts(xyxy: np.ndarray, least_gap: float) -> list[np.ndarray]:
    """Splits (n, 4) boxes into groups, along every straight gap that runs right across them."""
    for axis in 0, 1:
        ordered = xyxy[np.argsort(xyxy[:, axis], kind="stable")]
        gaps = ordered[1:, axis] - np.maximum.accumulate(ordered[:-1, axis + 2])
        if len(cuts := np.flatnonzero(gaps >= least_gap) + 1):
            groups = np.split(ordered, cuts)
            return [part for group in groups for part in separate_parts(group, least_gap)]
    return [xyxy] if len(xyxy) else []


def _spans(
    length: int, tile_px: int, overlap_px: int, step_px: int
) -> list[tuple[int, int, float, float]]:
    stop = math.ceil(length / step_px) * step_px
    starts = range(0, max(stop - overlap_px, 1), tile_px - overlap_px)
    seams = [-math.inf, *(low + overlap_px / 2 for low in starts[1:]), math.inf]
    return [(low, min(low + tile_px, stop), seams[n], seams[n + 1]) for n, low in enumerate(starts)]
