"""Pictures of the ground from a survey's own photos, and the orthomosaic."""

import itertools
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

from agricount.geometry.exposure import Exposures, GridColours, sample_step_m
from agricount.geometry.orthophoto import Canvas, paint
from agricount.geometry.ownership import PosedFlight
from agricount.imagery import pixels
from agricount.reports.cog import write_cog
from agricount.runtime.errors import AgricountError
from agricount.runtime.progress import progress
from agricount.runtime.workers import Workers, start_workers
from agricount.survey.reading import SurveyFile

TILE_PX = 2048
MAX_GIGAPIXELS = 50
DEFAULT_GIGAPIXELS = 1
CACHED_PHOTOS = 8


class Painter:
    """Paints any part of a survey from its photos."""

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
        self._exposures: Exposures | None = None
        self._photo = lru_cache(CACHED_PHOTOS)(self._decode)

    def even_out(self, pool: Workers) -> None:
        """Measures each photo against its neighbours, so that later pictures show no seams."""
        step_m = sample_step_m(self.flight.photos)

        def sample(number: int) -> GridColours:
            return GridColours.take(self.flight.photos[number], self._decode(number, 8), step_m)

        samples = pool.run(partial(sample, number) for number in range(len(self.paths)))
        self._exposures = Exposures.fit(list(progress(samples, "Exposure", len(self.paths))))
        self._photo.cache_clear()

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
        gsd_mm = self.flight.photos[number].gsd_mm
        return self._photo(number, pixels.shrink_for(gsd_mm / 1000 / pixel_m))

    def _decode(self, number: int, shrink: int) -> np.ndarray:
        pose, path = self.flight.photos[number], self.paths[number]
        with pixels.naming(path):
            rgb = pixels.decode(path, shrink)
        if rgb.shape[1::-1] != tuple(-(-side // shrink) for side in pose.camera.lens.size):
            raise AgricountError(f"{path} has been resized since the survey. Use the original.")
        return self._exposures.corrected(number, rgb) if self._exposures else rgb


def write_mosaic(
    survey: SurveyFile, output: Path, gsd_mm: float | None, photos: Path | None, workers: int | None
) -> Canvas:
    """Writes the whole survey as a Cloud Optimized GeoTIFF, and returns where it lies."""
    painter, canvas = Painter(survey, photos), _canvas(survey, gsd_mm)
    tiles = _tiles(canvas, survey.coverage)
    transform = rasterio.Affine(canvas.pixel_m, 0, canvas.west, 0, -canvas.pixel_m, canvas.north)
    dates = survey.info.dates
    tags = {"TIFFTAG_DATETIME": f"{dates[0]:%Y:%m:%d} 00:00:00"} if dates else {}
    with start_workers(workers) as pool:
        painter.even_out(pool)
        pictures = pool.run(partial(painter.paint, tile) for tile in tiles.values())
        painted = zip(tiles, progress(pictures, "Painting", len(tiles)), strict=True)
        write_cog(output, canvas.size, survey.crs, transform, tags, painted, pool.count)
    return canvas


def _canvas(survey: SurveyFile, gsd_mm: float | None) -> Canvas:
    """By default, twice the photos' millimetres per pixel, unless that would be huge."""
    frame_m2 = survey.coverage.envelope.area
    usual_mm = max(
        2 * survey.photos["gsd_mm"].median(), np.sqrt(frame_m2 / DEFAULT_GIGAPIXELS / 1e3)
    )
    canvas = Canvas.over(survey.coverage.bounds, (gsd_mm or float(f"{usual_mm:.2g}")) / 1000)
    if canvas.size[0] * canvas.size[1] > MAX_GIGAPIXELS * 1e9:
        least_mm = np.sqrt(frame_m2 / MAX_GIGAPIXELS / 1e3)
        raise AgricountError(
            f"That is over {MAX_GIGAPIXELS} gigapixels. Give a --gsd-mm above {least_mm:.2g}."
        )
    return canvas


def _tiles(canvas: Canvas, coverage: shapely.Geometry) -> dict[Window, Canvas]:
    """The parts of the canvas that hold any ground seen."""
    (width, height), pixel_m = canvas.size, canvas.pixel_m
    shapely.prepare(coverage)
    tiles = {}
    for y, x in itertools.product(range(0, height, TILE_PX), range(0, width, TILE_PX)):
        size = min(TILE_PX, width - x), min(TILE_PX, height - y)
        tile = Canvas(canvas.west + x * pixel_m, canvas.north - y * pixel_m, pixel_m, size)
        if coverage.intersects(shapely.box(*tile.bounds)):
            tiles[Window(x, y, *size)] = tile
    return tiles
