"""Cutting an image into overlapping tiles."""

import itertools
import math
from dataclasses import dataclass

Window = tuple[int, int, int, int]  # xyxy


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
