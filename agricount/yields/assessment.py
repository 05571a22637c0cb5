"""Works out a survey's yield, step by step. Nothing here writes a file."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from agricount.fields.rows import Rows
from agricount.review.estimate import review_estimate
from agricount.review.estimator import ReviewEstimate
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.yields.block_figures import (
    BlockFigures,
    PlacedBlocks,
    block_figures,
    without_bare_blocks,
)
from agricount.yields.carrying import carry
from agricount.yields.extrapolation import Withheld
from agricount.yields.fruit import Fruit
from agricount.yields.map_position import position_sigma_m
from agricount.yields.options import YieldOptions
from agricount.yields.rows import survey_rows
from agricount.yields.samples import Samples
from agricount.yields.table import YieldTable
from agricount.yields.weighing import KgPerDetection, Weighing, require_some_variety

LEAST_JUDGED_M2 = 1  # a smaller block may be all fruit


@dataclass(frozen=True)
class Assessment:
    """`rows`, `figures` and `weights` have an entry for each block, and `table` a row."""

    survey: SurveyFile
    fruit: Fruit
    placed: PlacedBlocks
    rows: list[Rows | None]
    figures: list[BlockFigures]
    review: ReviewEstimate | None
    samples: Samples | None
    weighing: Weighing
    weights: list[list[KgPerDetection | None]]
    table: pd.DataFrame

    @property
    def kg_per_fruit(self) -> np.ndarray:
        """(blocks, classes), with 0 where a detection gives no tonnes."""
        kg = np.array([[each.kg if each else 0.0 for each in own] for own in self.weights])
        kg[[block.whole is Withheld.NO_CROP for block in self.figures]] = 0
        return kg


def assess(survey: SurveyFile, options: YieldOptions) -> Assessment:
    fruit, review = Fruit.of(survey), review_estimate(survey)
    as_drawn = survey.blocks(options.blocks, options.block_field)
    placed = PlacedBlocks.fit(as_drawn, survey.coverage, fruit, position_sigma_m(survey))
    blocks = placed.blocks
    rows = survey_rows(survey, blocks, placed.seen, fruit, options.rows)
    figures = block_figures(placed, fruit, rows, float(survey.photos.area.median()))

    samples = None
    if options.samples:
        samples = Samples.read(options.samples, survey, fruit, blocks, figures)
    figures = without_bare_blocks(
        survey, figures, review, samples.bearing_blocks if samples else ()
    )
    weighing = _weighing(survey, options, samples, review, set(blocks.frame["variety"]))
    weights = weighing.for_blocks(blocks)

    # Whole blocks' weights calibrate the scale along with the rest.
    scale_matters = blocks.drawn and not (samples and samples.by_block)
    outside = len(fruit.xy) - int(sum(block.counts.sum() for block in figures))
    table = YieldTable(survey.info, figures, weights, scale_matters).frame(blocks.drawn, outside)
    _require_possible(table, survey, options)
    return Assessment(
        survey, fruit, placed, rows, figures, review, samples, weighing, weights, table
    )


def _weighing(
    survey: SurveyFile,
    options: YieldOptions,
    samples: Samples | None,
    review: ReviewEstimate | None,
    varieties: set[str],
) -> Weighing:
    info = survey.info
    assumed = Weighing(info.crop_profile, info.classes, options.fruit_mass, options.visible_share)
    if samples and options.samples:
        ratios = tuple(fit.ratio.with_review(review) for fit in samples.fits)
        require_some_variety(ratios, varieties, options.samples)
        return replace(assumed, ratios=ratios, absent=samples.absent)
    if options.calibration:
        ratios, drift = carry(options.calibration, info, review, varieties)
        return replace(assumed, ratios=ratios, drift=drift)
    return assumed


def _require_possible(table: pd.DataFrame, survey: SurveyFile, options: YieldOptions) -> None:
    """Refuses a yield that the crop cannot give, which comes of a wrong unit or a wrong crop."""
    crop = survey.info.crop_profile
    limit = crop.yield_limit_t_per_ha()
    is_judged = table["area_ha"] * table["seen_share"] * 1e4 >= LEAST_JUDGED_M2
    for block in table[is_judged & (table["t_per_ha"] > limit)].itertuples():
        suspects = "the crop, and any fruit mass (in grams) or visible share that was given"
        if source := options.samples or options.calibration:
            suspects = f"the units in {source}, where a column may end in kg, g, lb or oz"
        raise AgricountError(
            f"{survey.path}: block {block.block} comes to {block.t_per_ha:,.0f} t/ha, but "
            f"{crop.name} yields {limit:g} at most (`most_t_per_ha` in its profile). Check "
            f"{suspects}."
        )
