"""An orthomosaic of any size, read a window at a time."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from agricount.fields import site
from agricount.geometry.boxes import Window as Extent
from agricount.geometry.orthophoto import Canvas
from agricount.runtime.errors import AgricountError

MAX_GIGAPIXELS = 2000
TRUE_SCALE_TOLERANCE = 0.002
CACHE_MB = 128
MASK_STEP = 8  # pixels to a cell of the mask
BLANK_CELLS = 7  # pure black or white, this many cells across, is a border with no nodata tag

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@contextlib.contextmanager
def open_raster(path: Path) -> Iterator[DatasetReader]:
    settings = {"GDAL_CACHEMAX": CACHE_MB << 20, "GDAL_ERROR_ON_LIBJPEG_WARNING": True}
    try:
        with rasterio.Env(**settings), rasterio.open(path) as dataset:
            yield dataset
    except RasterioError as error:
        raise AgricountError(
            f"{path} cannot be read as a raster: {error.__cause__ or error}"
        ) from error


@dataclass(frozen=True)
class Raster:
    """`crs` is the survey's: the raster's own where that is in true metres, else its UTM zone."""

    path: Path
    size: tuple[int, int]
    transform: rasterio.Affine
    source_crs: pyproj.CRS
    crs: pyproj.CRS
    gsd_mm: tuple[float, float]  # along a row and down a column
    bands: tuple[int, ...]
    white: float  # the value that becomes 255
    striped: bool
    taken: date | None
    files: tuple[Path, ...]

    @classmethod
    def open(cls, path: Path) -> "Raster":
        with open_raster(path) as dataset:
            source_crs = dataset.crs and pyproj.CRS(dataset.crs).to_2d()
            if not source_crs or source_crs.geodetic_crs is None or dataset.transform.is_identity:
                raise AgricountError(
                    f"{path} is not georeferenced. Export it with a CRS, or give a folder "
                    "of photos."
                )
            if dataset.width * dataset.height > MAX_GIGAPIXELS * 1e9:
                raise AgricountError(
                    f"{path} is larger than the limit of {MAX_GIGAPIXELS:,} gigapixels."
                )
            bands, (crs, gsd_mm) = _colour_bands(dataset), _ground_scale(dataset, source_crs)
            return cls(
                path.absolute(),
                (dataset.width, dataset.height),
                dataset.transform,
                source_crs,
                crs,
                gsd_mm,
                bands,
                _white(dataset, bands),
                dataset.block_shapes[0][1] == dataset.width,
                _taken(dataset),
                tuple(
                    Path(name)
                    for name in dataset.files
                    if Path(name).is_file() and not name.endswith(".aux.xml")
                ),
            )

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        x, y = self.transform @ tuple(pixels.T)
        return np.column_stack(
            site.transformer(self.source_crs, self.crs).transform(x.tolist(), y.tolist())
        )

    def read(self, extent: Extent, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray] | None:
        """uint8 RGB at `size`, and a coarse mask of the ground that it shows. None if none."""
        x0, y0, x1, y1 = extent
        window = Window(x0, y0, x1 - x0, y1 - y0)
        cells = tuple(-(-side // MASK_STEP) for side in size[::-1])
        with open_raster(self.path) as dataset:
            masks = dataset.read_masks(self.bands, window=window, out_shape=(3, *cells))
            if not masks.any():
                return None
            # Enlarging is left to OpenCV, which is quicker at it.
            shape = 3, min(size[1], y1 - y0), min(size[0], x1 - x0)
            values = dataset.read(
                self.bands, window=window, out_shape=shape, resampling=Resampling.cubic
            )
        rgb = cv2.resize(self._as_rgb(values), size, interpolation=cv2.INTER_CUBIC)
        coarse = cv2.resize(rgb, cells[::-1], interpolation=cv2.INTER_NEAREST)
        blank = ((coarse.max(axis=2) == 0) | (coarse.min(axis=2) == 255)).astype(np.uint8)
        blank = cv2.morphologyEx(blank, cv2.MORPH_OPEN, np.ones((BLANK_CELLS,) * 2, np.uint8))
        # A deep shadow can equal the nodata value for a pixel or two.
        shown = cv2.morphologyEx(masks.max(axis=0), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
        mask = (shown > 0) & (blank == 0)
        return (rgb, mask) if mask.any() else None

    def paint(self, canvas: Canvas) -> np.ndarray:
        """RGBA, north up in the survey's CRS."""
        transform = rasterio.Affine(
            canvas.pixel_m, 0, canvas.west, 0, -canvas.pixel_m, canvas.north
        )
        frame = {
            "crs": self.crs,
            "transform": transform,
            "width": canvas.size[0],
            "height": canvas.size[1],
        }
        with open_raster(self.path) as dataset, WarpedVRT(dataset, **frame) as warped:
            rgb = self._as_rgb(warped.read(self.bands))
        return np.dstack([rgb, rgb.max(axis=2)])

    def _as_rgb(self, values: np.ndarray) -> np.ndarray:
        if values.dtype != np.uint8:
            values = (
                np.nan_to_num(values * np.float32(255 / self.white) + 0.5)
                .clip(0, 255)
                .astype(np.uint8)
            )
        return cv2.merge(list(values))


def _colour_bands(dataset: DatasetReader) -> tuple[int, ...]:
    meanings, colours = dataset.colorinterp, (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
    names = [(name or "").lower() for name in dataset.descriptions]
    if all(colour.name in names for colour in colours):
        return tuple(names.index(colour.name) + 1 for colour in colours)
    if all(colour in meanings for colour in colours):
        return tuple(meanings.index(colour) + 1 for colour in colours)
    if dataset.count in (3, 4):
        return 1, 2, 3
    raise AgricountError(
        f"{dataset.name} has {dataset.count} bands, and none marked red, green and blue."
    )


def _ground_scale(
    dataset: DatasetReader, crs: pyproj.CRS
) -> tuple[pyproj.CRS, tuple[float, float]]:
    x, y = dataset.width / 2, dataset.height / 2
    places = np.array([dataset.transform @ at for at in ((x, y), (x + 1000, y), (x, y + 1000))])
    lon, lat = site.transformer(crs, site.WGS84).transform(*places.T)
    if not ((abs(lon) <= 180).all() and (abs(lat) <= 84).all()):
        raise AgricountError(f"{dataset.name} has coordinates that do not fit its CRS.")
    metres = site.EARTH.inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
    on_map = np.hypot(*(places[1:] - places[0]).T)
    true_scale = crs.is_projected and np.allclose(on_map, metres, rtol=TRUE_SCALE_TOLERANCE)
    return crs if true_scale else site.utm_crs(lon[0], lat[0]), (float(metres[0]), float(metres[1]))


def _white(dataset: DatasetReader, bands: tuple[int, ...]) -> float:
    """One scale for the whole raster, from patches spread over it."""
    if dataset.dtypes[0] == "uint8":
        return 255
    samples = [np.empty(0)]
    for patches in 8, 64:  # look closer if the first patches all miss the ground
        for y in np.linspace(0, max(dataset.height - 64, 0), patches, dtype=int):
            for x in np.linspace(0, max(dataset.width - 64, 0), patches, dtype=int):
                values = dataset.read(bands, window=Window(x, y, 64, 64), masked=True).compressed()
                if len(values) and values.min() < values.max():
                    samples.append(values[np.isfinite(values)])
        if len(samples) > 4:
            break
    if len(samples) == 1:
        raise AgricountError(f"{dataset.name} shows no ground.")
    bright = max(float(np.percentile(np.concatenate(samples), 99.9)), 1e-9)
    full = 2.0 ** np.ceil(np.log2(bright))  # the range of a sensor with that many bits
    return float(full - (full > 2) if bright > 0.75 * full else bright / 0.92)


def _taken(dataset: DatasetReader) -> date | None:
    with contextlib.suppress(ValueError):
        year, month, day = map(
            int, re.findall(r"\d+", dataset.tags().get("TIFFTAG_DATETIME", ""))[:3]
        )
        return date(year, month, day)
    return None
