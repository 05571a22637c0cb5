"""Draws random cells of the ground, each with a known chance that is higher near detections.

A draw picks a sheet and then a cell of it, so only the sheets that are hit need to be looked at.
Draws follow a sequence that fills [0, 1) evenly from a random start. However few patches a person
checks, they are spread over the blocks, and more can be drawn at any time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from agricount.geometry.boxes import Window
from agricount.review.ground import Dots, Ground, split_evenly
from agricount.review.patches import GUESSED_FRUIT_PX, Patch, windows_overlap

BY_DETECTIONS = 0.8  # of the draws; the rest go by area, to find what the detector never sees
COUNT_POWER = 0.6  # below 1, since a cell with few detections may be one where most are missed
EVENLY_BY_BLOCK = 0.2  # of the draws, so that a small or bare block is not passed over
GOLDEN_STEP = (5**0.5 - 1) / 2  # the step that fills an interval most evenly
MOST_FRUITLESS_DRAWS = 3000  # in a row: then the ground has been used up

CELL_SIDES = 16, 14, 12, 10, 8, 6  # to choose from, in fruit sides
MOST_FRUIT = 20  # in a typical cell: about 15 seconds of checking
RIM_SIDES = 0.6  # round the cell, in fruit sides
SMALLEST_CELL_PX = 48
FEWEST_TO_MEASURE = 10  # boxes, for the size of a fruit


@dataclass(frozen=True)
class Draw:
    number: int  # in the sequence, from 1
    photo: str
    cell: Window
    chance: float  # that one draw picks this cell


@dataclass(frozen=True)
class _Cells:
    """The cells of one sheet."""

    xyxy: np.ndarray
    chances: np.ndarray  # given the sheet; all 0 if its photo owns nothing


class Sampler:
    def __init__(self, ground: Ground, fruit_px: float | None = None) -> None:
        self.ground, self.sheets = ground, ground.sheets()
        self._stated_fruit_px = fruit_px
        self._order = np.argsort(self.sheets.blocks, kind="stable")
        self._cells: dict[int, _Cells] = {}

        detections, areas = self.sheets.detections, self.sheets.areas
        share = BY_DETECTIONS if detections.any() else 0
        self._by_detections = share * detections / max(detections.sum(), 1)
        self._by_area = (1 - share) * areas / areas.sum()
        self._chances = _evened(self._by_detections + self._by_area, self.sheets.blocks)

    def draws(self, seed: int, earlier: Sequence[Patch] = ()) -> Iterator[Draw]:
        """Cells that overlap neither each other nor the `earlier` patches, until none is left."""
        taken = defaultdict(list)
        for patch in earlier:
            taken[patch.photo].append(patch.cell)
        start = np.random.default_rng(seed).random()
        number = last_hit = max((patch.draw for patch in earlier), default=0)
        while number - last_hit < MOST_FRUITLESS_DRAWS:
            number += 1
            place, within = _pick(self._chances[self._order], (start + number * GOLDEN_STEP) % 1)
            sheet = int(self._order[place])
            cells, photo = self._cells_of(sheet), self.sheets.photos[sheet]
            if not cells.chances.any():
                continue
            # In their own order, the cells could fall into step with the sequence.
            shuffled = np.random.default_rng([seed, sheet]).permutation(len(cells.chances))
            row = shuffled[_pick(cells.chances[shuffled], within)[0]]
            cell: Window = tuple(cells.xyxy[row].tolist())
            if not any(windows_overlap(cell, other) for other in taken[photo]):
                taken[photo].append(cell)
                last_hit = number
                yield Draw(number, photo, cell, float(self._chances[sheet] * cells.chances[row]))

    def patch(self, draw: Draw, image: str) -> Patch:
        """The row of patches.csv for a draw."""
        ground, fruit_px = self.ground, self.fruit_px(draw.photo)
        rim = round(RIM_SIDES * (fruit_px or GUESSED_FRUIT_PX))
        x0, y0 = np.subtract(draw.cell[:2], rim).clip(0).tolist()
        x1, y1 = np.add(draw.cell[2:], rim).clip(0, ground.size(draw.photo)).tolist()
        block, _ = ground.whereabouts(draw.photo, np.array([x0 + x1, y0 + y1]) / 2)
        return Patch(
            *(image, draw.photo, x0, y0, x1 - x0, y1 - y0, False, block, *draw.cell),
            draw=draw.number,
            one_in=round(1 / draw.chance, 2),
            fruit_px=round(fruit_px or 0, 1),
            gsd_mm=round(ground.gsd_mm(draw.photo) or 0, 4),
            photo_key=ground.photo_key(draw.photo),
            drawn_from=ground.key,
            photos=len(ground.photo_keys),
        )

    def fruit_px(self, photo: str) -> float | None:
        """The side of a typical fruit in that photo, if it is known."""
        measured_in, dots = self._busiest
        sides = dots.side_px[np.isfinite(dots.side_px)]
        if self._stated_fruit_px or len(sides) < FEWEST_TO_MEASURE:
            return self._stated_fruit_px or self.ground.expected_fruit_px(photo)
        there, here = self.ground.gsd_mm(measured_in), self.ground.gsd_mm(photo)
        return float(np.median(sides)) * (there / here if there and here else 1)

    @cached_property
    def _busiest(self) -> tuple[str, Dots]:
        """The photo of the sheet with the most detections, and those detections."""
        sheet = int(self.sheets.detections.argmax())
        photo = self.sheets.photos[sheet]
        dots = self.ground.dots(photo, self._window(sheet))
        return photo, dots[dots.owned]

    @cached_property
    def _cell_sides(self) -> int:
        """The largest cell in which a fruit has few enough neighbours."""
        photo, dots = self._busiest
        tree, some = KDTree(dots.xy), dots.xy[:: len(dots.xy) // 500 + 1]
        for sides in CELL_SIDES:
            reach_px = sides * (self.fruit_px(photo) or GUESSED_FRUIT_PX) / 2
            crowds = tree.query_ball_point(some, reach_px, p=np.inf, return_length=True)
            if not len(some) or crowds.mean() <= MOST_FRUIT:
                return sides
        return CELL_SIDES[-1]

    def _window(self, sheet: int) -> Window:
        if self.sheets.windows is None:
            return 0, 0, *self.ground.size(self.sheets.photos[sheet])
        return tuple(self.sheets.windows[sheet].tolist())

    def _cells_of(self, sheet: int) -> _Cells:
        if sheet not in self._cells:
            self._cells[sheet] = self._weigh_cells(sheet)
        return self._cells[sheet]

    def _weigh_cells(self, sheet: int) -> _Cells:
        photo = self.sheets.photos[sheet]
        fruit_px = self.fruit_px(photo) or GUESSED_FRUIT_PX
        side_px = max(self._cell_sides * fruit_px, SMALLEST_CELL_PX)
        cells = split_evenly(self._window(sheet), side_px)
        areas = self.ground.owned_areas(photo, cells)
        if not areas.any():
            return _Cells(cells, areas)
        owned = cells[areas > 0]
        dots = self.ground.dots(photo, (*owned[:, :2].min(axis=0), *owned[:, 2:].max(axis=0)))
        x, y = dots.xy[dots.owned].T
        edges = np.unique(cells[:, 1::2]), np.unique(cells[:, ::2])
        counts = np.histogram2d(y, x, edges)[0].ravel() ** COUNT_POWER
        chances = self._by_area[sheet] * areas / areas.sum()
        chances += self._by_detections[sheet] * counts / max(counts.sum(), 1)
        return _Cells(cells, chances / chances.sum())


def _evened(chances: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """The sheets' chances, with a part of them shared equally between the blocks."""
    inside = blocks >= 0
    if not inside.any():
        return chances
    of_block = np.bincount(blocks[inside], chances[inside])
    even = np.zeros(len(chances))
    even[inside] = chances[inside] / of_block[blocks[inside]] / np.count_nonzero(of_block)
    return (1 - EVENLY_BY_BLOCK) * chances + EVENLY_BY_BLOCK * even


def _pick(chances: np.ndarray, share: float) -> tuple[int, float]:
    """The item at that share of the summed chances, and how far through the item that is."""
    ends = chances.cumsum()
    place = min(share, 1 - 1e-12) * ends[-1]
    item = int(np.searchsorted(ends, place, "right"))
    return item, max(1 - (ends[item] - place) / chances[item], 0)
