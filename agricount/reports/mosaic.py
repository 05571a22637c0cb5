"""Pictures of the ground from a survey's own photos, and the orthomosaic."""

import itertools
import tempfile
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio.windows import Window

from agricount.geometry.orthophoto import Canvas, paint
from agricount.geometry.ownership import PosedFlight
from agricount.imagery import pixels
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file
from agricount.runtime.progress import progress
from agricount.runtime.workers import start_workers
from agricount.survey.reading import SurveyFile

TILE_PX = 2048
MAX_GIGAPIXELS = 50
DEFAULT_GIGAPIXELS = 1
CACHED_PHOTOS = 8


class Painter:
    def __init__(self, survey: SurveyFile, photos: Path | None = None) -> None:
        poses = survey.poses()
        if not poses:
            raise AgricountError(
                f"{survey.path} was made from an orthomosaic, so it has no photos to warp."
            )
        folder = photos or Path(survey.info.input)
        self.survey, self.flight = survey, PosedFlight(list(poses.values()))
        self.paths = [folder if folder.is_file() else folder / name for name in poses]
        if missing := next((path for path in self.paths if not path.is_file()), None):
            raise AgricountError(
                f"{missing} is missing. Put the photos back, or give their folder as --photos."
            )
        self._decode = lru_cache(CACHED_PHOTOS)(pixels.decode)

    def paint(self, canvas: Canvas) -> np.ndarray:
        """RGBA, warped through the depths of the fruit."""
        west, south, east, north = canvas.bounds
        fruit = self.survey.layer(
            "detections", columns=["z_m"], bbox=(west - 1, south - 1, east + 1, north + 1)
        )
        xyz = np.column_stack([fruit.geometry.x, fruit.geometry.y, fruit["z_m"]]).astype(float)
        return paint(
            self.flight,
            canvas,
            partial(self._load, canvas.pixel_m),
            xyz[np.isfinite(xyz).all(axis=1)],
        )

    def _load(self, pixel_m: float, number: int) -> np.ndarray:
        pose, path = self.flight.photos[number], self.paths[number]
        shrink = pixels.shrink_for(pose.gsd_mm / 1000 / pixel_m)
        with pixels.naming(path):
            rgb = self._decode(path, shrink)
        if rgb.shape[1::-1] != tuple(-(-side // shrink) for side in pose.camera.lens.size):
            raise AgricountError(f"{path} has been resized since the survey. Use the original.")
        return rgb


def write_mosaic(
    survey: SurveyFile, output: Path, gsd_mm: float | None, photos: Path | None, workers: int | None
) -> Canvas:
    """A Cloud Optimized GeoTIFF, at twice the photos' mm per pixel unless that would be huge."""
    painter, coverage = Painter(survey, photos), survey.coverage
    frame_m2 = coverage.envelope.area
    usual_mm = max(
        2 * survey.photos["gsd_mm"].median(), np.sqrt(frame_m2 / DEFAULT_GIGAPIXELS / 1e3)
    )
    canvas = Canvas.over(coverage.bounds, (gsd_mm or float(f"{usual_mm:.2g}")) / 1000)
    (width, height), pixel_m = canvas.size, canvas.pixel_m
    if width * height > MAX_GIGAPIXELS * 1e9:
        least_mm = np.sqrt(frame_m2 / MAX_GIGAPIXELS / 1e3)
        raise AgricountError(
            f"That is over {MAX_GIGAPIXELS} gigapixels. Give a --gsd-mm above {least_mm:.2g}."
        )
    shapely.prepare(coverage)
    tiles = {}
    for y, x in itertools.product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
        size = min(TILE_PX, width - x), min(TILE_PX, height - y)
        tile = Canvas(canvas.west + x * pixel_m, canvas.north - y * pixel_m, pixel_m, size)
        if coverage.intersects(shapely.box(*tile.bounds)):
            tiles[Window(x, y, *size)] = tile

    transform = rasterio.Affine(pixel_m, 0, canvas.west, 0, -pixel_m, canvas.north)
    layout = {
        "tiled": True,
        "compress": "zstd",
        "zstd_level": 1,
        "sparse_ok": True,
        "bigtiff": "yes",
        "alpha": "yes",
        "photometric": "rgb",
    }
    with (
        whole_file(output) as finished,
        tempfile.TemporaryDirectory(prefix=".", dir=output.parent) as scratch,
        rasterio.Env(GDAL_CACHEMAX=256 << 20),
        start_workers(workers) as pool,
    ):
        draft = Path(scratch, "draft.tif")
        with rasterio.open(
            draft, "w", "GTiff", width, height, 4, survey.crs, transform, "uint8", **layout
        ) as raster:
            if survey.info.dates:
                raster.update_tags(TIFFTAG_DATETIME=f"{survey.info.dates[0]:%Y:%m:%d} 00:00:00")
            pictures = pool.run(partial(painter.paint, tile) for tile in tiles.values())
            for window, rgba in zip(tiles, progress(pictures, "Painting", len(tiles)), strict=True):
                raster.write(np.moveaxis(rgba, 2, 0), window=window)
        options = {
            "compress": "jpeg",
            "quality": 92,
            "overview_resampling": "average",
            "sparse_ok": True,
        }
        rasterio.shutil.copy(
            draft, finished, driver="COG", bigtiff="if_safer", num_threads=pool.count, **options
        )
    return canvas
