"""How often the 95% interval holds the true tonnage, for each way of flying a block.

    python -m pipelines.simulate_intervals

Each simulated field goes through the steps of `yield`: its outline is fitted to the map, its rows
are found, its count is scaled up, and random plots are drawn and weighed, hidden fruit included.
"""

from dataclasses import dataclass

import click
import numpy as np
import pandas as pd
import pyproj
import shapely
from scipy.spatial.transform import Rotation

from agricount.fields.blocks import Blocks
from agricount.fields.row_finding import find_rows
from agricount.yields.block_figures import PlacedBlocks, block_figures
from agricount.yields.calibration import Ratio
from agricount.yields.extrapolation import Withheld
from agricount.yields.fruit import Fruit
from agricount.yields.interval import BlockCrop, Tonnage, tonnage
from agricount.yields.plot_drawing import choose_plots
from agricount.yields.weighing import KgPerDetection
from pipelines.simulated_fields import WAYS, Flown

CRS = pyproj.CRS.from_epsg(32632)
CLASSES = ("fruit",)
PLOTS, PLOT_M = 20, 1.5
PHOTO_M2 = 21
SCALE_SIGMA = 0.005


@dataclass(frozen=True)
class Trial:
    """A bunch weighs 1 kg. `exact` uses the field's true ratio, and so tests the flying alone."""

    true_t: float
    sampled: Tonnage
    exact: Tonnage


def survey_field(flown: Flown, rng: np.random.Generator) -> Trial | None:
    """None if the block gets no tonnage."""
    field = flown.field
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).as_matrix()[:2, :2]

    def on_map(xy: np.ndarray) -> np.ndarray:
        return (xy + flown.shift) @ turn

    coverage, xy = shapely.transform(shapely.union_all(flown.frames), on_map), on_map(field.xy)
    shapely.prepare(coverage)
    is_seen = shapely.intersects_xy(coverage, *xy.T)
    hanging, fruit = (
        Fruit(xy[chosen], np.zeros(chosen.sum(), int), CLASSES)
        for chosen in (is_seen, is_seen & field.shows)
    )
    as_drawn = shapely.transform(field.outline, lambda xy: xy @ turn)
    blocks = Blocks(Blocks.whole(as_drawn, CRS).frame, drawn=True)
    placed = PlacedBlocks.fit(blocks, coverage, fruit, flown.sigma_m)
    outline = placed.blocks.polygons
    rows = [find_rows(fruit.within(outline)[0].xy, outline[0], placed.seen[0])]
    (block,) = block_figures(placed, fruit, rows, PHOTO_M2)
    if isinstance(block.whole, Withheld):
        return None

    plots = np.array([plot.geometry for plot in choose_plots(placed, rows, PLOT_M, PLOTS, rng)[0]])
    detected, kg = (
        np.array([len(own.xy) for own in some.within(plots)]) for some in (fruit, hanging)
    )
    ratio = Ratio.fit(detected, kg, "kg", CLASSES)
    stretch = rng.lognormal(0, 2 * SCALE_SIGMA)
    weights = (
        KgPerDetection(stretch * ratio.ratio, "calibrated", ratio),
        KgPerDetection(stretch / field.shows.mean(), "calibrated"),
    )
    crops = (BlockCrop(block.whole, [weight], block.if_shifted) for weight in weights)
    return Trial(len(xy) / 1000, *(tonnage([crop], 2 * SCALE_SIGMA) for crop in crops))


def simulate(way: str, fields: int, seed: int = 0) -> dict[str, float]:
    """Shares: of fields that get a tonnage; of those, held; and the mean error and half-width."""
    rng = np.random.default_rng([seed, list(WAYS).index(way)])
    trials = list(filter(None, (survey_field(WAYS[way](rng), rng) for _ in range(fields))))
    if not trials:
        return {"answered": 0}
    return {
        "answered": len(trials) / fields,
        "held": np.mean([t.sampled.low <= t.true_t <= t.sampled.high for t in trials]),
        "bias": np.mean([t.sampled.tonnes / t.true_t for t in trials]) - 1,
        "half_width": np.median([t.sampled.high / t.sampled.tonnes for t in trials]) - 1,
        "held_exact": np.mean([t.exact.low <= t.true_t <= t.exact.high for t in trials]),
        "bias_exact": np.mean([t.exact.tonnes / t.true_t for t in trials]) - 1,
    }


@click.command(help=__doc__)
@click.option("--fields", default=300, show_default=True, help="For each way.")
@click.option("--way", "ways", multiple=True, type=click.Choice(list(WAYS)))
@click.option("--seed", default=0, show_default=True)
def main(fields: int, ways: tuple[str, ...], seed: int) -> None:
    table = pd.DataFrame({way: simulate(way, fields, seed) for way in ways or WAYS}).T
    click.echo(table.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
