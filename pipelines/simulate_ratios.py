"""How often the 95% interval holds the true tonnage, by the number of samples.

    python -m pipelines.simulate_ratios PICKED_VS_DETECTED.csv

A field has four blocks of 4 m plots with patchy fruit. Each plot's picked-to-detected ratio is
drawn from the file's rows, among those with a like count. Two blocks are seen whole and two at
random stations, on a map whose scale is wrong. Random seen plots are the samples.
"""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter

from agricount.yields.calibration import Ratio
from agricount.yields.extrapolation import BlockCount, scale_up
from agricount.yields.interval import BlockCrop, tonnage
from agricount.yields.weighing import KgPerDetection

PLOT_M = 4.0
# Plots along a side, and stations; None is all of it.
BLOCKS = (3, None), (20, None), (20, 12), (40, 30)
SAMPLES = 5, 10, 20, 40
SCALE_SIGMA = 0.025
LIKE_COUNTS = 15


def simulate_field(pairs: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Whether the interval holds: a row for each number of samples, of each block and the total."""
    pairs = pairs[np.argsort(pairs[:, 0])]
    stretch = np.exp(rng.normal(0, SCALE_SIGMA)) ** 2
    truths, blocks, seen_plots = [], [], []
    for side, stations in BLOCKS:
        vigour = gaussian_filter(rng.normal(size=(side, side)), 2, mode="wrap").ravel()
        rank = np.argsort(np.argsort(vigour / vigour.std() + rng.normal(0, 0.7, side**2))) / side**2
        row = (rank * len(pairs)).astype(int)
        alike = (row + rng.integers(-LIKE_COUNTS // 2, LIKE_COUNTS // 2, side**2)).clip(
            0, len(pairs) - 1
        )
        detected = pairs[row, 0]
        picked = detected * pairs[alike, 1] / pairs[alike, 0]
        seen = (
            np.arange(side**2) if stations is None else rng.choice(side**2, stations, replace=False)
        )
        whole = BlockCount(np.array([detected.sum()]))
        if stations:
            corners = np.column_stack(np.divmod(seen, side)) * PLOT_M
            ground = shapely.union_all(shapely.box(*corners.T, *(corners + PLOT_M).T))
            xy = corners.repeat(detected[seen].astype(int), axis=0)
            xy += rng.uniform(0, PLOT_M, xy.shape)
            whole = scale_up(shapely.box(0, 0, side * PLOT_M, side * PLOT_M), ground, xy)
        assert isinstance(whole, BlockCount), "random stations must always get a tonnage"
        blocks.append(whole)
        truths.append(picked.sum() / 1000)
        seen_plots.append(np.column_stack([detected, picked])[seen])
    held = []
    for samples in sizes:
        chosen = rng.choice(np.vstack(seen_plots), samples, replace=False)
        ratio = Ratio.fit(*chosen.T, "kg", ("fruit",))
        weight = KgPerDetection(ratio.ratio / stretch, "calibrated", ratio)
        crops = [BlockCrop(whole, [weight]) for whole in blocks]
        found = [tonnage(some, 2 * SCALE_SIGMA) for some in (*([crop] for crop in crops), crops)]
        true = [*truths, sum(truths)]
        held.append([t.low <= true_t <= t.high for t, true_t in zip(found, true, strict=True)])
    return np.array(held)


def coverage(pairs: np.ndarray, sizes: Sequence[int], fields: int) -> np.ndarray:
    rng = np.random.default_rng(sizes[0])
    return np.mean([simulate_field(pairs, sizes, rng) for _ in range(fields)], axis=0)


@click.command(help=__doc__)
@click.argument("table", type=click.Path(exists=True, path_type=Path))
@click.option("--fields", default=500, show_default=True)
def main(table: Path, fields: int) -> None:
    pairs = pd.read_csv(table)[["detected", "picked"]].to_numpy(float)
    held = coverage(pairs, SAMPLES, fields)
    names = [f"{side**2} plots, {stations or 'all'} seen" for side, stations in BLOCKS]
    click.echo(pd.DataFrame(held, SAMPLES, [*names, "total"]).rename_axis("samples").to_string())


if __name__ == "__main__":
    main()
