"""What the photos say of each block: the fruit seen, and whether it can speak for the whole."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import geopandas as gpd
import numpy as np
import shapely

from agricount.fields.blocks import Blocks
from agricount.fields.rows import Rows
from agricount.review.estimator import ReviewEstimate
from agricount.survey.reading import SurveyFile
from agricount.survey.tables import LEAST_SEEN_M2, seen_parts
from agricount.yields.extrapolation import BlockCount, Withheld, scale_up
from agricount.yields.fruit import Fruit
from agricount.yields.map_shift import MapShift, translated

LARGEST_PHOTO_M2 = 200  # an orthomosaic is one large "photo"
# Assumed: some ground gives this many times the false boxes that a model's card states.
FALSE_BOX_MARGIN = 3
MOSTLY_FRUIT = 1 - 1 / FALSE_BOX_MARGIN  # the precision of a count that just clears that margin


@dataclass(frozen=True)
class PlacedBlocks:
    """The blocks where they lie on this survey's map, and the ground seen in each."""

    blocks: Blocks
    coverage: shapely.Geometry
    seen: np.ndarray
    shift: MapShift

    @classmethod
    def fit(
        cls, blocks: Blocks, coverage: shapely.Geometry, fruit: Fruit, sigma_m: float
    ) -> "PlacedBlocks":
        """`sigma_m` is the error of the map's position on each axis."""
        shift = MapShift()
        if blocks.drawn:
            shift = MapShift.find(blocks.polygons, coverage, fruit.xy, sigma_m)
        if shift.fitted.any():
            moved = gpd.GeoSeries(
                translated(blocks.polygons, shift.fitted), blocks.frame.index, blocks.frame.crs
            )
            blocks = replace(blocks, frame=blocks.frame.set_geometry(moved))
        return cls(blocks, coverage, seen_parts(blocks, coverage), shift)


@dataclass(frozen=True)
class BlockFigures:
    """`counts` are those seen of each class. `if_shifted` is a row of `MapShift.changes`."""

    name: str
    area_m2: float
    seen_m2: float
    plants: float
    counts: np.ndarray
    whole: BlockCount | Withheld
    if_shifted: np.ndarray

    @property
    def is_seen(self) -> bool:
        return self.whole is not Withheld.NOT_SEEN


def block_figures(
    placed: PlacedBlocks, fruit: Fruit, rows: Sequence[Rows | None], photo_m2: float
) -> list[BlockFigures]:
    blocks = placed.blocks
    photo_m2 = min(photo_m2, LARGEST_PHOTO_M2)
    if_shifted = placed.shift.changes(blocks.polygons, placed.coverage, fruit.xy)
    block_of = blocks.locate(fruit.xy)
    members = _members(block_of, len(blocks.names))
    figures = []
    for number, block in enumerate(blocks.frame.itertuples()):
        seen, own = placed.seen[number], members[number]
        xy, labels, classes = fruit.xy[own], fruit.labels[own], len(fruit.classes)
        counts = np.bincount(labels, minlength=classes)
        whole: BlockCount | Withheld
        if seen.area < LEAST_SEEN_M2:
            whole = Withheld.NOT_SEEN
        elif blocks.drawn:
            whole = scale_up(block.geometry, seen, xy, rows[number], labels, classes, photo_m2)
        else:
            whole = BlockCount(counts.astype(float))
        area_m2 = shapely.area(block.geometry)
        plants = block.plants_per_ha * area_m2 / 1e4
        figures.append(
            BlockFigures(block.name, area_m2, seen.area, plants, counts, whole, if_shifted[number])
        )
    return figures


def _members(block_of: np.ndarray, blocks: int) -> list[np.ndarray]:
    """The indices of the points in each block, from each point's block or -1."""
    order = np.argsort(block_of, kind="stable")
    return np.split(order, np.searchsorted(block_of[order], np.arange(blocks)))[1:]


def without_bare_blocks(
    survey: SurveyFile,
    figures: Sequence[BlockFigures],
    review: ReviewEstimate | None,
    known_to_bear: Collection[str],
) -> list[BlockFigures]:
    """Withholds each block whose count the model's false boxes could explain.

    Those `known_to_bear` are spared, since a person has found fruit in them. So are all, if a
    review shows that most of the detections are fruit.
    """
    card = survey.info.model_card
    is_vouched_for = review and review.precision and review.precision.low > MOSTLY_FRUIT
    if is_vouched_for or not card or not card.false_per_megapixel:
        return list(figures)
    gsd_mm = card.gsd_mm or float(survey.photos["gsd_mm"].median()) / card.plain_scale
    false_per_m2 = card.false_per_megapixel / gsd_mm**2  # a megapixel at 1 mm is a square metre

    def is_bare(block: BlockFigures) -> bool:
        most_false = FALSE_BOX_MARGIN * false_per_m2 * block.seen_m2
        return bool(block.counts.sum() <= most_false + 2 * np.sqrt(most_false))

    return [
        replace(block, whole=Withheld.NO_CROP)
        if block.is_seen and block.name not in known_to_bear and is_bare(block)
        else block
        for block in figures
    ]
