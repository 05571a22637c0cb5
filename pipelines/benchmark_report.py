"""Times rows, the report and the season page, small and large: python -m pipelines.benchmark_report

Times are processor seconds on one thread.
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import agricount
from agricount.fields.row_finding import find_rows
from agricount.fields.row_gaps import find_gaps
from agricount.reports.season import write_season
from agricount.survey.geopackage import write_layer
from agricount.survey.reading import SurveyFile
from pipelines.simulate_rows import Field, Planting, at_stations, grow
from pipelines.timing import time_agricount

SMALL_SURVEY = Path(__file__).parents[1] / "tests/released/out.gpkg"
BLOCK = Planting((3.0,), 1.1, (190, 126), bush_m=0.55, clusters=20)  # 2.5 ha


def write_farm(path: Path, fields: list[Field]) -> Path:
    """A survey with a block for each field, four to a line. It borrows a small survey's details."""
    path.parent.mkdir(parents=True, exist_ok=True)
    survey, rng = SurveyFile.open(shutil.copyfile(SMALL_SURVEY, path)), np.random.default_rng(0)
    crs, classes = survey.crs, survey.info.classes
    pitch_m = 1.05 * max(np.ptp(np.reshape(f.block.bounds, (2, 2)), axis=0).max() for f in fields)
    blocks, seen, points = [], [], []
    for number, field in enumerate(fields):
        place = survey.coverage.bounds[:2] + pitch_m * np.array(divmod(number, 4)[::-1])
        move = partial(np.add, place - shapely.get_coordinates(field.block.centroid))
        blocks.append(shapely.transform(field.block, move))
        seen.append(shapely.transform(field.seen, move))
        points.append(move(field.xy))
    xy = np.vstack(points)
    layers = {
        "detections": ({"class": rng.choice(classes, len(xy))}, shapely.points(xy)),
        "blocks": ({"name": [f"Block {n + 1}" for n in range(len(fields))]}, blocks),
        "coverage": ({}, [shapely.union_all(seen)]),
    }
    for name, (columns, shapes) in layers.items():
        write_layer(path, name, gpd.GeoDataFrame(columns, geometry=shapes, crs=crs))
    write_layer(path, "pictures", survey.layer("pictures", where="kind = 'close_up'"))
    write_layer(path, "survey", survey.info.model_copy(update={"position_sigma_m": 0.02}).to_row())
    return path


def sampled_farm(blocks: int, planting: Planting = BLOCK) -> list[Field]:
    """Blocks of differing vigour, each seen at 15 stations. All share one layout, for speed."""
    rng = np.random.default_rng(0)
    field = grow(planting, rng)
    sampled = [at_stations(field, 15, rng) for _ in range(blocks)]
    return [replace(f, xy=f.xy[rng.random(len(f.xy)) < rng.uniform(0.4, 1)]) for f in sampled]


def write_flights(results: Path, table: pd.DataFrame, flights: int) -> None:
    """A flight a week, whose weights rise through the season to those of `table`."""
    for week in range(flights):
        day, own = date(2026, 6, 6) + timedelta(weeks=week), table.copy()
        rising = own.filter(regex=r"_t$|^per_m2|^picker").columns
        own[rising] *= (week + 3) / (flights + 2)
        (folder := results / f"week {week + 1}").mkdir(parents=True)
        own.assign(date=str(day)).to_csv(folder / "out.yield.csv", index=False)
        (folder / "out.html").touch()


def timed(label: str, work: Callable[[], object]) -> None:
    started = time.process_time()
    work()
    print(f"{label}: {time.process_time() - started:.2f} s", flush=True)


def rows_and_gaps(field: Field) -> None:
    rows = find_rows(field.xy, field.block, field.seen)
    find_gaps(rows, *rows.locate(field.xy))


def main(folder: Path) -> None:
    for size_m in (70, 60), (240, 180):
        field = grow(replace(BLOCK, size_m=size_m, bend_m=5), np.random.default_rng(0))
        timed(f"Rows and gaps, {len(field.xy):,} detections", partial(rows_and_gaps, field))
    small = shutil.copyfile(SMALL_SURVEY, folder / "out.gpkg")
    agricount.estimate_yield(small)  # imports and templates are loaded once
    timed("estimate_yield, 4 photos", partial(agricount.estimate_yield, small))
    print(f"agricount yield, 4 photos: {time_agricount('yield', '--density', small)}")
    for blocks in 8, 80:
        path = write_farm(folder / str(blocks) / "out.gpkg", sampled_farm(blocks))
        print(f"agricount yield, {blocks} blocks: {time_agricount('yield', '--density', path)}")
        print(f"  out.html is {path.with_suffix('.html').stat().st_size / 1e6:.1f} MB")
        write_flights(path.parent / "season", pd.read_csv(path.with_suffix(".yield.csv")), 12)
        timed(
            f"Season, 12 flights of {blocks} blocks", partial(write_season, path.parent / "season")
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
