"""Scores the finding of rows and gaps on simulated fields, in which every plant is known.

python -m pipelines.simulate_rows [FIELDS_OF_EACH_KIND [FIRST_SEED]]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from agricount.fields.row_finding import find_rows
from agricount.fields.row_gaps import find_gaps
from agricount.fields.rows import Rows, cut_lines

ORIGIN = np.array([517_000.0, 4_387_000.0])  # as large as real map coordinates
FALSE_BOXES = 0.02  # as a share of the fruit, anywhere in the block
STATION_M = 8.0, 6.0


@dataclass(frozen=True)
class Planting:
    rows_apart_m: tuple[float, ...]  # repeats; beds end with a wider step
    plants_apart_m: float
    size_m: tuple[float, float]  # along the rows, and across
    bush_m: float = 0.0  # a bush's radius; 0 where a plant has one fruit
    clusters: float = 0.0  # seen on a bush
    bend_m: float = 0.0  # how far the rows swing to the side
    jitter_m: float = 0.04


@dataclass(frozen=True)
class Field:
    xy: np.ndarray
    row: np.ndarray  # each point's true row, or -1 for a false box
    plants: pd.DataFrame  # row, x, y, and `lost`: the size of the run of lost plants that it is in
    block: shapely.Geometry
    seen: shapely.Geometry


def bushes(rng: np.random.Generator) -> Planting:
    size_m = rng.uniform(30, 70), rng.uniform(15, 40)
    apart_m, bush_m = rng.uniform(2.2, 3.6), rng.uniform(0.45, 0.6)
    return Planting((apart_m,), rng.uniform(0.9, 1.4), size_m, bush_m, rng.uniform(10, 30))


def curved_bushes(rng: np.random.Generator) -> Planting:
    planting = bushes(rng)
    return replace(planting, bend_m=rng.uniform(0.03, 0.09) * planting.size_m[0])


def beds(rng: np.random.Generator) -> Planting:
    near_m, rows = rng.uniform(0.42, 0.6), rng.choice([2, 2, 3, 4, 6])
    apart_m = (near_m,) * (rows - 1) + (near_m * rng.uniform(1.5, 2.4),)
    size_m = rng.uniform(15, 35), rng.uniform(8, 20)
    bend_m = rng.choice([0, 0.04]) * size_m[0]
    return Planting(apart_m, rng.uniform(0.25, 0.33), size_m, bend_m=bend_m, jitter_m=0.03)


def vegetables(rng: np.random.Generator) -> Planting:
    apart_m = tuple(rng.uniform(0.6, 0.9) * rng.uniform(0.9, 1.1, 7))
    size_m = rng.uniform(15, 35), rng.uniform(8, 20)
    bend_m = rng.uniform(0, 0.05) * size_m[0]
    return Planting(apart_m, rng.uniform(0.3, 0.45), size_m, bend_m=bend_m, jitter_m=0.03)


def grow(planting: Planting, rng: np.random.Generator) -> Field:
    """A field at any heading, with a headland, lost plants and false boxes, all of it seen."""
    length_m, width_m = planting.size_m
    steps = np.resize(planting.rows_apart_m, round(width_m / np.mean(planting.rows_apart_m)))
    across, along = np.cumsum(steps) - steps[0], np.arange(0, length_m, planting.plants_apart_m)
    along = along + rng.uniform(0, planting.plants_apart_m, (len(across), 1))
    phase, turn = rng.uniform(0, 2 * np.pi, 2)
    axes = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])

    def on_map(along: np.ndarray, across: np.ndarray) -> np.ndarray:
        swing = planting.bend_m * np.sin(np.pi * along / length_m + phase)
        return np.stack([along, across + swing], axis=-1).reshape(-1, 2) @ axes + ORIGIN

    spots = on_map(along, across[:, None]) + rng.normal(0, planting.jitter_m, (along.size, 2))
    plants = pd.DataFrame(spots, columns=["x", "y"])
    plants["row"] = np.repeat(np.arange(len(across)), along.shape[1])
    plants["lost"] = _lost_runs(along.shape, rng).ravel()
    living = np.flatnonzero(plants["lost"] == 0)
    xy, plant = bear_fruit(spots[living], planting, rng)

    side_m = min(planting.rows_apart_m) * rng.uniform(0.5, 1.5)
    ends = np.linspace(-rng.uniform(0.5, 4), length_m + rng.uniform(2, 4), 30)
    edges = on_map(ends, across[0] - side_m), on_map(ends[::-1], across[-1] + side_m)
    block = shapely.Polygon(np.vstack(edges))
    false = scatter(block, round(FALSE_BOXES * len(xy)), rng)
    row = np.append(plants["row"].to_numpy()[living[plant]], np.full(len(false), -1))
    return Field(np.vstack([xy, false]), row, plants, block, block)


def _lost_runs(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """For each plant, 0 or the size of its run of lost plants. Runs are one to five long."""
    lost = np.zeros(shape, int)
    for row, first in np.argwhere(rng.random(shape) < 0.025):
        size = min(rng.choice([1, 1, 2, 2, 3, 5]), shape[1] - first)
        if not lost[row, max(first - 1, 0) : first + size + 1].any():
            lost[row, first : first + size] = size
    return lost


def bear_fruit(
    spots: np.ndarray, planting: Planting, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The fruit of plants at `spots`, and the plant of each. Bushes differ, and bear clusters."""
    if not planting.bush_m:
        return spots, np.arange(len(spots))
    vigour = rng.gamma(8, 1 / 8, len(spots))
    bush = np.repeat(np.arange(len(spots)), rng.poisson(planting.clusters * vigour))
    outward = planting.bush_m * np.sqrt(rng.random(len(bush))) * 1j ** rng.uniform(0, 4, len(bush))
    clusters = spots[bush] + np.column_stack([outward.real, outward.imag])
    cluster = np.repeat(np.arange(len(bush)), 1 + rng.poisson(3, len(bush)))
    return clusters[cluster] + rng.normal(0, 0.015, (len(cluster), 2)), bush[cluster]


def scatter(ground: shapely.Geometry, count: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `count` random points on the ground."""
    xy = rng.uniform(ground.bounds[:2], ground.bounds[2:], (8 * count, 2))
    return xy[shapely.contains_xy(ground, xy)][:count]


def at_stations(field: Field, count: int, rng: np.random.Generator) -> Field:
    """The same field, seen only in bursts at random stations."""
    centres, half = scatter(field.block, count, rng), np.array(STATION_M) / 2
    frames = shapely.box(*(centres - half).T, *(centres + half).T)
    seen = shapely.union_all(frames).intersection(field.block)
    kept = shapely.contains_xy(seen, field.xy)
    return replace(field, xy=field.xy[kept], row=field.row[kept], seen=seen)


def sampled_bushes(rng: np.random.Generator) -> Field:
    planting = replace(bushes(rng), size_m=(rng.uniform(90, 130), rng.uniform(60, 90)))
    return at_stations(grow(planting, rng), 18, rng)


def rowless(rng: np.random.Generator) -> Field:
    """Single fruit or whole bushes at random, evenly or in patches, on 40 to 2,000 m²."""
    block = shapely.box(*ORIGIN, *(ORIGIN + 6 * 8 ** rng.random(2)))
    planted = block.buffer(-rng.choice([0, 1]))
    planting = replace(bushes(rng), bush_m=rng.choice([0, 0.5]))
    spots = scatter(planted, round(planted.area * (0.4 if planting.bush_m else 4)), rng)
    if rng.random() < 0.5:
        bare = KDTree(scatter(block, round(block.area / 40) + 1, rng)).query(spots)[0] < 2
        spots = spots[~bare]
    xy = bear_fruit(spots, planting, rng)[0]
    xy = xy[shapely.contains_xy(block, xy)]
    return Field(xy, np.full(len(xy), -1), pd.DataFrame(), block, block)


KINDS: dict[str, Callable[[np.random.Generator], Field]] = {
    "bushes": lambda rng: grow(bushes(rng), rng),
    "curved bushes": lambda rng: grow(curved_bushes(rng), rng),
    "beds": lambda rng: grow(beds(rng), rng),
    "vegetables": lambda rng: grow(vegetables(rng), rng),
    "stations": sampled_bushes,
}


def score(field: Field) -> dict[str, int]:
    """Counts of what was right and wrong in one field, which add up over fields."""
    rows, real = find_rows(field.xy, field.block, field.seen), field.row >= 0
    tally = {"fields": 1, "fruit": real.sum(), "own_row": 0, "rows_right": 0}
    lost = field.plants[field.plants["lost"] > 0]
    lost = lost.assign(run=(lost.index.diff() != 1).cumsum())
    # A run counts where two of its plants were seen, with room to spare for their bushes.
    well_seen = field.seen if field.seen is field.block else field.seen.buffer(-0.6)
    visible = lost[shapely.contains_xy(well_seen, lost["x"], lost["y"])]
    wanted = visible[visible.groupby(["run", "row"])["x"].transform("size") >= 2]
    tally |= {"gaps": wanted["run"].nunique(), "found": 0, "marked": 0, "false": 0}
    if rows is None:
        return tally
    row, along_m = rows.locate(field.xy)
    pairs = pd.DataFrame({"true": field.row, "found": row})[real & (row >= 0)].value_counts()
    matched = pairs.reset_index().drop_duplicates("true").drop_duplicates("found")
    tally["own_row"] = matched["count"].sum()
    # At a station's edge, a row may show only the fringe of a bush.
    least, most = ((np.bincount(field.row[real]) > fringe).sum() for fringe in (60, 0))
    tally["rows_right"] = (most if field.seen is field.block else least) <= len(rows) <= most
    return tally | _score_gaps(rows, find_gaps(rows, row, along_m), lost, wanted)


def _score_gaps(
    rows: Rows, gaps: pd.DataFrame, lost: pd.DataFrame, wanted: pd.DataFrame
) -> dict[str, int]:
    """A gap is false unless it lies on a run of two or more lost plants."""
    lines = cut_lines(rows.lines[gaps["row"]], gaps["from_m"], gaps["to_m"])
    index, reach_m = shapely.STRtree(lines), rows.spacing_m / 4
    runs = lost[lost["lost"] >= 2]
    on_wanted = index.query(shapely.points(wanted[["x", "y"]]), "dwithin", reach_m)[0]
    true_gaps = index.query(shapely.points(runs[["x", "y"]]), "dwithin", reach_m)[1]
    return {
        "found": wanted["run"].iloc[on_wanted].nunique(),
        "marked": len(gaps),
        "false": len(gaps) - len(set(true_gaps)),
    }


def score_kind(kind: str, seeds: range) -> pd.Series:
    """The shares that the documentation reports, over one field for each seed."""
    sums = pd.DataFrame([score(KINDS[kind](np.random.default_rng(seed))) for seed in seeds]).sum()
    return pd.Series(
        {
            "fruit in its own row": sums["own_row"] / sums["fruit"],
            "number of rows right": sums["rows_right"] / sums["fields"],
            "gaps found": sums["found"] / sums["gaps"],
            "gaps false": sums["false"] / max(sums["marked"], 1),
        }
    )


def count_invented(seeds: range) -> int:
    """How many rowless fields are given rows."""
    fields = (rowless(np.random.default_rng(seed)) for seed in seeds)
    return sum(find_rows(field.xy, field.block, field.seen) is not None for field in fields)


def main(fields: int = 40, first_seed: int = 1000) -> None:
    seeds = range(first_seed, first_seed + fields)
    table = pd.DataFrame({kind: score_kind(kind, seeds) for kind in KINDS}).T
    print(table.to_string(float_format="{:.2%}".format))
    seeds = range(first_seed, first_seed + 5 * fields)
    print(f"Rows were invented in {count_invented(seeds)} of {len(seeds)} rowless fields.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
