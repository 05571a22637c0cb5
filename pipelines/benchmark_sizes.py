"""Commands on small and large inputs: python -m pipelines.benchmark_sizes [PART]..."""

import tempfile
import timeit
from datetime import timedelta
from functools import partial
from pathlib import Path

import click
import geopandas as gpd
import numpy as np
import rasterio
import shapely

from agricount.detection.cluster_nmf import cluster_nmf
from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import decode
from agricount.survey.geopackage import write_layer
from agricount.survey.reading import SurveyFile
from pipelines.timing import time_agricount
from sample_flights.renderer.flight import FIRST_PHOTO, to_lonlat
from sample_flights.renderer.tagging import write_photo

SAMPLES = Path(__file__).parents[1] / "sample_flights"


def report(label: str, *arguments: object) -> None:
    click.echo(f"{label}: {time_agricount(*arguments)}")


def samples(folder: Path) -> None:
    report("--help", "--help")
    for crop in "blueberry", "pineapple":
        out = folder / f"{crop}.gpkg"
        time_agricount(
            "predict", SAMPLES / crop / "DJI_0001.JPG", "--crop", crop, "-o", folder / crop
        )
        for label in "detect", "detect, unchanged":
            report(f"{crop}: {label}", "detect", SAMPLES / crop, "--crop", crop, "-o", out)
        report(f"{crop}: yield and report", "yield", "--density", out)
        report(f"{crop}: mosaic", "mosaic", out, "-o", out.with_suffix(".tif"))


def merging(_folder: Path) -> None:
    """Four boxes to a berry, and berries that touch."""
    rng = np.random.default_rng(0)
    for count in 100_000, 1_000_000:
        berries = rng.uniform(0, np.sqrt(count) * 15, (count // 4, 2)).repeat(4, axis=0)
        centres, sizes = (
            berries + rng.normal(0, 1.5, berries.shape),
            rng.normal(15, 1.5, berries.shape),
        )
        boxes = Boxes.around(centres, sizes, rng.random(count), np.zeros(count, int))
        seconds = min(timeit.repeat(partial(cluster_nmf, boxes, 0.45, 0.6), number=1, repeat=3))
        click.echo(f"Cluster-NMF, {count:,} boxes: {seconds:.3f} s")


def inspecting(folder: Path) -> None:
    rgb, tags = (
        np.zeros((8, 8, 3), np.uint8),
        {"RelativeAltitude": 5, "GimbalYawDegree": 0, "GimbalPitchDegree": -90},
    )
    for number in range(1000):
        (lon, lat), taken = (
            to_lonlat((10, 50), np.multiply(divmod(number, 50), (2.6, 1.1)))[0],
            FIRST_PHOTO + timedelta(seconds=number),
        )
        path = folder / f"flight/{number}.jpg"
        write_photo(path, rgb, (lon, lat), taken, tags)
        # Only the header is read, so a small picture can claim the full size.
        path.write_bytes(
            path.read_bytes().replace(b"\x11\x08\x00\x08\x00\x08", b"\x11\x08\x0c\x06\x15\x60")
        )
    report("inspect, 1,000 photos", "inspect", folder / "flight", "--crop", "blueberry")


def many_detections(folder: Path) -> None:
    """Ten million berries in 25 blocks on 10 ha."""
    out, rng = folder / "large.gpkg", np.random.default_rng(0)
    time_agricount("detect", SAMPLES / "blueberry", "--crop", "blueberry", "-o", out)
    survey = SurveyFile.open(out)
    crs, corner, one = (
        survey.crs,
        np.array(survey.coverage.bounds[:2]),
        survey.layer("detections")[:1],
    )
    corners = corner + np.indices((5, 5)).reshape(2, -1).T * 64
    fields = gpd.GeoDataFrame(
        {"name": range(25)}, geometry=shapely.box(*corners.T, *(corners + 64).T), crs=crs
    )
    write_layer(out, "coverage", fields.dissolve()[["geometry"]], "MultiPolygon")
    write_layer(out, "blocks", fields, "MultiPolygon")
    for start in corners:
        points = shapely.points(start + rng.uniform(0, 64, (400_000, 2)))
        write_layer(
            out,
            "detections",
            one.iloc[[0] * len(points)].set_geometry(points, crs=crs),
            "Point",
            append=True,
        )
    report("yield, 10 million detections", "yield", "--density", out)


def rasters(folder: Path) -> None:
    """The same four photos' worth of ground, alone and within 10 gigapixels."""
    bands = np.moveaxis(decode(SAMPLES / "blueberry/DJI_0001.JPG"), 2, 0).clip(1)
    transform = rasterio.Affine(0.001, 0, 500_000, 0, -0.001, 5_000_000)
    for side, pitch in (11_000, 5472), (100_000, 40_000):
        path, layout = (
            folder / f"{side}.tif",
            {"tiled": True, "sparse_ok": True, "nodata": 0, "compress": "zstd", "zstd_level": 1},
        )
        with rasterio.open(
            path, "w", "GTiff", side, side, 3, 32633, transform, "uint8", **layout
        ) as raster:
            for x, y in np.indices((2, 2)).reshape(2, -1).T * pitch:
                raster.write(bands, window=rasterio.windows.Window(x, y, 5472, 3078))
        report(
            f"detect, 67 MP of ground in {side**2 / 1e6:,.0f} MP",
            "detect",
            path,
            "--crop",
            "blueberry",
            "-o",
            path.with_suffix(".gpkg"),
        )


PARTS = {part.__name__: part for part in (samples, merging, inspecting, many_detections, rasters)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))


if __name__ == "__main__":
    main()
