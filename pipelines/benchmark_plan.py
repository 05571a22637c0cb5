"""Times `plan` on a farm of 20 ha and one of 200: python -m pipelines.benchmark_plan"""

import logging
import tempfile
import time
from pathlib import Path

import click
import geopandas as gpd
import numpy as np
import rasterio
import shapely

import agricount
from pipelines.timing import time_agricount

CRS, WEST, SOUTH = "EPSG:32632", 676_000, 5_152_000
BLOCK_M, TRACK_M = np.array([125, 200]), 10


def write_farm(folder: Path, columns: int, rows: int) -> tuple[Path, Path]:
    """Blocks of 2.5 ha with tracks between them, and a raster of rolling ground in 1 m cells."""
    corners = np.indices((columns, rows)).reshape(2, -1).T * (BLOCK_M + TRACK_M) + (WEST, SOUTH)
    boxes, names = shapely.box(*corners.T, *(corners + BLOCK_M).T), range(len(corners))
    blocks, terrain = folder / f"{len(boxes)}.geojson", folder / f"{len(boxes)}.tif"
    gpd.GeoDataFrame({"name": names}, geometry=boxes, crs=CRS).to_crs(4326).to_file(blocks)
    width, height = ((BLOCK_M + TRACK_M) * (columns, rows) + 100).tolist()
    south, east = np.indices((height, width), "f4")
    grid = CRS, rasterio.Affine(1, 0, WEST - 50, 0, -1, SOUTH + height - 50)
    with rasterio.open(terrain, "w", "GTiff", width, height, 1, *grid, "float32") as raster:
        raster.write(300 + 8 * np.sin(east / 150) + 5 * np.cos(south / 110), 1)
    return blocks, terrain


def report(label: str, blocks: Path, **options: object) -> None:
    """The command's time, and then the call's, in a process that has already imported it."""
    output = blocks.with_name("missions")
    options |= {"crop": "blueberry", "drone": "mavic-3e", "output": output, "overwrite": True}
    flags = [f"--{name}" if on is True else f"--{name}={on}" for name, on in options.items()]
    command, plan = time_agricount("plan", blocks, *flags), agricount.plan
    started = time.process_time()
    photos = plan(blocks, **options).photos
    seconds = time.process_time() - started
    click.echo(f"{label}, {photos:,} photos: command {command}; call {seconds:.2f} s of CPU")


@click.command(help=__doc__)
def main() -> None:
    logging.getLogger("agricount").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = write_farm(Path(scratch), 4, 2), write_farm(Path(scratch), 10, 8)
        for label, (blocks, terrain) in ("20 ha", small), ("200 ha", large):
            report(f"{label}, level", blocks, level=True)
            report(f"{label}, terrain", blocks, terrain=terrain)
        report("20 ha, whole", small[0], level=True, full=True)


if __name__ == "__main__":
    main()
