"""The bias of a planned survey's total, and how often its 95% interval holds, over many farms.

    python -m pipelines.simulate_plans --farms 1000

A farm has one or two blocks of 0.5 to 3 ha, some with a hole or a cut corner. Its bushes stand
in rows, and their crop has a gradient, patches, strong and weak rows, gaps, and edges that bear
differently. Its outlines are of one of three kinds: tight round the planting, loose by 1 to 3 m of
bare ground, or drawn within a larger planting. Each block gets the bursts that `plan` would give a
Mavic 3E, the GPS misplaces them, and the fruit in them is scaled up as `yield` does it. The
detector and the weight of a fruit are taken to be exact.
"""

from dataclasses import dataclass

import click
import numpy as np
import pandas as pd
import pyproj
import shapely
from shapely import affinity

from agricount.crops import load_crop
from agricount.detection.model_file import load_model
from agricount.fields.blocks import Blocks
from agricount.fields.row_finding import find_rows
from agricount.planning.drones import load_drone
from agricount.planning.shooting import Shooting, choose_shooting
from agricount.planning.stations import sample_block
from agricount.yields.block_figures import PlacedBlocks, block_figures
from agricount.yields.extrapolation import Withheld
from agricount.yields.fruit import Fruit
from agricount.yields.interval import BlockCrop, tonnage
from agricount.yields.weighing import KgPerDetection

FRUIT_A_BUSH = 25  # far fewer than a real bush shows, which keeps the run short
BUSH_SIGMA_M = 0.25
FLIGHT_ERROR_M, STATION_ERROR_M = 1.3, 0.7  # on each axis; together, a consumer GPS's 1.5 m
PATCH_WAVES = 12
OUTLINES = "tight", "loose", "within"
CRS = pyproj.CRS.from_epsg(32632)
EXACT = KgPerDetection(1.0, "calibrated")


@dataclass(frozen=True)
class Planting:
    """A block's outline, the (n, 2) bushes in and round it, and the fruit on each."""

    block: shapely.Polygon
    bushes: np.ndarray
    fruit: np.ndarray

    @property
    def total(self) -> int:
        return int(self.fruit[shapely.contains_xy(self.block, *self.bushes.T)].sum())


def grow_block(outline: str, rng: np.random.Generator) -> Planting:
    """Rows run north, until the whole block is turned."""
    area_m2, aspect = rng.uniform(5000, 30_000), np.exp(rng.uniform(-1, 1))
    spacing_m = rng.uniform(2.5, 3.6)
    rows, length_m = round(np.sqrt(area_m2 / aspect) / spacing_m), np.sqrt(area_m2 * aspect)
    size = np.array([rows * spacing_m, length_m])
    block = shapely.box(0, 0, *size)
    if rng.random() < 0.3:
        block -= shapely.Point(size * rng.uniform(0.3, 0.7, 2)).buffer(0.15 * size.min(), 3)
    if rng.random() < 0.3:
        block -= shapely.Polygon(size * [[0, 0], [rng.uniform(0.2, 0.6), 0], [0, 0.4]])

    row, north = np.meshgrid(np.arange(rows), np.arange(0.5, length_m, 1.0))
    row, xy = row.ravel(), np.column_stack([(row.ravel() + 0.5) * spacing_m, north.ravel()])
    waves = rng.normal(0, 1 / rng.uniform(6, 30), (2, PATCH_WAVES))
    patches = np.cos(xy @ waves + rng.uniform(0, 2 * np.pi, PATCH_WAVES)).sum(axis=1)
    vigour = (
        (xy / size - 0.5) @ rng.uniform(-0.8, 0.8, 2)
        + rng.uniform(0.05, 0.3) * patches * np.sqrt(2 / PATCH_WAVES)
        + rng.normal(0, 0.1, rows)[row]
        + rng.uniform(-0.3, 0.3) * (np.minimum(xy, size - xy).min(axis=1) < 3)
    )
    alive = shapely.contains_xy(block, *xy.T) & (rng.random(len(xy)) > rng.uniform(0, 0.1))
    margin_m = {"tight": 0, "loose": rng.uniform(1, 3), "within": -2 * spacing_m}[outline]
    block = max(shapely.get_parts(block.buffer(margin_m, join_style="mitre")), key=shapely.area)
    fruit = rng.poisson(FRUIT_A_BUSH * np.exp(vigour) * rng.gamma(6, 1 / 6, len(xy)))
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    turned = affinity.rotate(block, angle, (0, 0), use_radians=True)
    return Planting(turned, xy[alive] @ turn, fruit[alive])


def survey_block(
    planting: Planting,
    stations: int,
    shooting: Shooting,
    errors_m: np.ndarray,
    rng: np.random.Generator,
) -> BlockCrop | None:
    """The block's crop, from stations that each truly lie (n, 2) `errors_m` from the plan."""
    planned = sample_block("", planting.block, stations, shooting, rng)
    seen, found = shapely.Polygon(), []
    for station, error_m in zip(planned, errors_m, strict=True):
        footprint = station.footprint(shooting)
        bushes = planting.bushes - error_m
        near = (abs(bushes - station.xy) < 12).all(axis=1)
        xy = bushes[near].repeat(planting.fruit[near], axis=0)
        xy += rng.normal(0, BUSH_SIGMA_M, xy.shape)
        found.append(xy[shapely.contains_xy(footprint - seen, *xy.T)])
        seen |= footprint
    fruit = Fruit(np.vstack(found), np.zeros(sum(map(len, found)), int), ("fruit",))
    blocks = Blocks(Blocks.whole(planting.block, CRS).frame, drawn=True)
    sigma_m = np.hypot(FLIGHT_ERROR_M, STATION_ERROR_M) if errors_m.any() else 0
    placed = PlacedBlocks.fit(blocks, seen, fruit, sigma_m)
    polygons = placed.blocks.polygons
    rows = find_rows(fruit.within(polygons)[0].xy, polygons[0], placed.seen[0])
    (figures,) = block_figures(placed, fruit, [rows], shooting.photo_m2)
    if isinstance(figures.whole, Withheld):
        return None
    return BlockCrop(figures.whole, [EXACT], figures.if_shifted)


def simulate_farm(seed: int, stations: int, shooting: Shooting, rtk: bool) -> dict[str, object]:
    rng = np.random.default_rng(seed)
    outline = OUTLINES[seed % len(OUTLINES)]
    plantings = [grow_block(outline, rng) for _ in range(rng.integers(1, 3))]
    errors_m = rng.normal(0, STATION_ERROR_M, (len(plantings), stations, 2))
    errors_m = (errors_m + rng.normal(0, FLIGHT_ERROR_M, 2)) * (0 if rtk else 1)
    crops = [
        survey_block(planting, stations, shooting, own_m, rng)
        for planting, own_m in zip(plantings, errors_m, strict=True)
    ]
    if not all(crops):
        return {}
    true_t, found = sum(planting.total for planting in plantings) / 1000, tonnage(crops)
    return {
        "outlines": outline,
        "error": found.tonnes / true_t - 1,
        "held": float(found.low <= true_t <= found.high),
        "half_width": (found.high - found.low) / 2 / true_t,
    }


@click.command(help=__doc__)
@click.option("--farms", default=1000, show_default=True)
@click.option("--stations", default=15, show_default=True)
@click.option("--rtk", is_flag=True, help="Stations lie exactly where they were planned.")
@click.option("--first-seed", default=0, show_default=True)
def main(farms: int, stations: int, rtk: bool, first_seed: int) -> None:
    crop, card = load_crop("blueberry")[0], load_model("blueberry", None).card
    shooting = choose_shooting(crop, card, load_drone("mavic-3e"), settle_s=0)
    seeds = range(first_seed, first_seed + farms)
    results = pd.DataFrame([simulate_farm(seed, stations, shooting, rtk) for seed in seeds])
    given = results.dropna()
    table = (
        pd.concat([given, given.assign(outlines="all")])
        .groupby("outlines", sort=False)
        .agg(
            bias=("error", "mean"),
            its_standard_error=("error", "sem"),
            scatter=("error", "std"),
            held=("held", "mean"),
            half_width=("half_width", "median"),
        )
    )
    click.echo(f"{len(given)} of {farms} farms got a total for every block.")
    click.echo(table.to_string(float_format="{:.2%}".format))


if __name__ == "__main__":
    main()
