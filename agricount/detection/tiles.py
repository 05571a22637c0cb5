"""Cutting an image into overlapping tiles."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from agricount.boxes import Window


@dataclass(frozen=True)
class Tile:
    """The network sees `extent`, and answers for the boxes centred in `core`.

    The cores partition the image. A box cut by an inner edge is centred outside the core.
    """

    extent: Window
    core: tuple[float, float, float, float]


def plan_tiles(size: tuple[int, int], tile_px: int, overlap_px: int, step_px: int) -> list[Tile]:
    """Tiles of one shape, at most `tile_px` wide, that start and end on multiples of `step_px`
    (the last may be shorter). They overshoot the image by less than a step."""
    columns, rows = (_spans(side, tile_px, overlap_px, step_px) for side in size)
    return [
        Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3]))
        for y, x in itertools.product(rows, columns)
    ]


def trim(tile: Tile, wanted_xyxy: np.ndarray, step_px: int) -> Tile | None:
    """The least of a tile, in whole steps, that shows its share of the (n, 4) wanted boxes."""
    start, stop = np.array(tile.extent[:2]), np.array(tile.extent[2:])
    low, high = wanted_xyxy[:, :2].clip(start, stop), wanted_xyxy[:, 2:].clip(start, stop)
    shown = (high - low).min(axis=1) > 0
    if not shown.any():
        return None
    low, high = low[shown].min(axis=0), high[shown].max(axis=0)
    size = np.minimum(np.ceil((high - low) / step_px) * step_px, stop - start)
    corner = ((low + high - size) // 2).clip(start, stop - size)
    x0, y0, x1, y1 = np.append(corner, corner + size).astype(int).tolist()
    return Tile((x0, y0, x1, y1), tile.core)


def _spans(
    length: int, tile_px: int, overlap_px: int, step_px: int
) -> list[tuple[int, int, float, float]]:
    stop = math.ceil(length / step_px) * step_px
    fresh = max(stop - overlap_px, 1)
    count = math.ceil(fresh / max(tile_px - overlap_px, step_px))
    pitch = math.ceil(fresh / count / step_px) * step_px
    starts = range(0, fresh, pitch)
    seams = [-math.inf, *(low + overlap_px / 2 for low in starts[1:]), math.inf]
    return [
        (low, min(low + pitch + overlap_px, stop), seams[n], seams[n + 1])
        for n, low in enumerate(starts)
    ]
