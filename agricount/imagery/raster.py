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
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from agricount.fields import site
from agricount.geometry.boxes import Window as Extent
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.bands import ALPHA, band_meanings, colour_bands
from agricount.runtime.errors import AgricountError

MAX_GIGAPIXELS = 2000
TRUE_SCALE_TOLERANCE = 0.002
CACHE_MB = 128
MASK_STEP = 8  # pixels to a cell of the mask
BLANK_CELLS = 7  # pure black or white, this many cells across, is a border with no nodata tag
PATCH_PX = 64  # the side of the patches by which a whole raster is judged
MASK_LIKE_SHARE = 0.95  # an unmarked band that is this often 0 or its top value is an alpha band

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
warnings.filterwarnings("ignore", category=NodataShadowWarning)  # we read the alpha band too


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
    """A georeferenced colour image on disk.

    `crs` is the survey's: the raster's own where that is in true metres, else its UTM zone.
    """

    path: Path
    size: tuple[int, int]
    transform: rasterio.Affine
    source_crs: pyproj.CRS
    crs: pyproj.CRS
    gsd_mm: tuple[float, float]  # along a row and down a column
    bands: tuple[int, ...]  # red, green and blue
    alpha_band: int | None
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
            bands, alpha_band = colour_bands(dataset), _alpha_band(dataset)
            crs, gsd_mm = _ground_scale(dataset, source_crs)
            return cls(
                path.absolute(),
                (dataset.width, dataset.height),
                dataset.transform,
                source_crs,
                crs,
                gsd_mm,
                bands,
                alpha_band,
                _white(dataset, bands, alpha_band),
                dataset.block_shapes[0][1] == dataset.width,
                _taken(dataset),
                tuple(
                    Path(name)
                    for name in dataset.files
                    if Path(name).is_file() and not name.endswith(".aux.xml")
                ),
            )

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        """(n, 2) pixels as points in the survey's CRS."""
        x, y = self.transform @ tuple(pixels.T)
        return np.column_stack(
            site.transformer(self.source_crs, self.crs).transform(x.tolist(), y.tolist())
        )

    def read(self, extent: Extent, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray] | None:
        """A window as uint8 RGB of `size`, and a coarse mask of its ground. None if it has none."""
        x0, y0, x1, y1 = extent
        window = Window(x0, y0, x1 - x0, y1 - y0)
        cells = tuple(-(-side // MASK_STEP) for side in size[::-1])
        with open_raster(self.path) as dataset:
            valid = _valid(dataset, self.bands, self.alpha_band, window, cells)
            if not valid.any():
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
        shown = cv2.morphologyEx(valid.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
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
            if self.alpha_band:
                rgb[~(warped.read(self.alpha_band) > 0)] = 0
        return np.dstack([rgb, rgb.max(axis=2)])

    def _as_rgb(self, values: np.ndarray) -> np.ndarray:
        if values.dtype != np.uint8:
            in_range = np.nan_to_num(values).clip(0, np.float32(self.white))
            values = (in_range * np.float32(255 / self.white) + 0.5).astype(np.uint8)
        return cv2.merge(list(values))


def _alpha_band(dataset: DatasetReader) -> int | None:
    """The band marked as alpha, or else an unmarked last band that holds nothing but a mask."""
    meanings = band_meanings(dataset)
    if ALPHA in meanings:
        return meanings.index(ALPHA) + 1
    if dataset.count <= 3 or meanings[-1]:
        return None
    values = np.array([dataset.read(dataset.count, window=patch) for patch in _patches(dataset, 8)])
    top = values.max()
    is_mask = top > 0 and np.isin(values, [0, top]).mean() > MASK_LIKE_SHARE
    return dataset.count if is_mask else None


def _valid(
    dataset: DatasetReader,
    bands: tuple[int, ...],
    alpha_band: int | None,
    window: Window,
    shape: tuple[int, ...],
) -> np.ndarray:
    """Where a window has data, by the raster's mask or nodata value and by its alpha band.

    GDAL heeds alpha only in a plain RGBA with no nodata, and takes even a band named NIR for it.
    """
    valid = np.ones(shape, bool)
    if MaskFlags.alpha not in dataset.mask_flag_enums[bands[0] - 1]:
        valid = dataset.read_masks(bands, window=window, out_shape=(3, *shape)).any(axis=0)
    if alpha_band:
        valid &= dataset.read(alpha_band, window=window, out_shape=shape) > 0
    return valid


def _patches(dataset: DatasetReader, across: int) -> Iterator[Window]:
    """Small windows on a grid over the whole raster."""
    width, height = min(PATCH_PX, dataset.width), min(PATCH_PX, dataset.height)
    for y in np.linspace(0, dataset.height - height, across, dtype=int):
        for x in np.linspace(0, dataset.width - width, across, dtype=int):
            yield Window(x, y, width, height)


def _ground_scale(
    dataset: DatasetReader, crs: pyproj.CRS
) -> tuple[pyproj.CRS, tuple[float, float]]:
    """The survey's CRS, and the millimetres of ground in a pixel: the metres in 1,000 of them."""
    x, y = dataset.width / 2, dataset.height / 2
    places = np.array([dataset.transform @ at for at in ((x, y), (x + 1000, y), (x, y + 1000))])
    lon, lat = site.transformer(crs, site.WGS84).transform(*places.T)
    if not all(map(site.is_mappable, lon, lat)):
        raise AgricountError(f"{dataset.name} has coordinates that do not fit its CRS.")
    metres = site.EARTH.inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2]
    on_map = np.hypot(*(places[1:] - places[0]).T)
    true_scale = crs.is_projected and np.allclose(on_map, metres, rtol=TRUE_SCALE_TOLERANCE)
    return crs if true_scale else site.utm_crs(lon[0], lat[0]), (float(metres[0]), float(metres[1]))


def _white(dataset: DatasetReader, bands: tuple[int, ...], alpha_band: int | None) -> float:
    """The value to show as white: one for the whole raster, from patches of its ground."""
    if dataset.dtypes[0] == "uint8":
        return 255
    samples = []
    for across in 8, 64:  # look closer if the first patches all miss the ground
        for patch in _patches(dataset, across):
            values = dataset.read(bands, window=patch)
            ground = _valid(dataset, bands, alpha_band, patch, values.shape[1:])
            # A fill that nothing marks has the same value in every band.
            ground &= np.isfinite(values).all(axis=0) & (values != values[0]).any(axis=0)
            if ground.any():
                samples.append(values[:, ground].ravel())
        if len(samples) > 3:
            break
    if not samples:
        raise AgricountError(f"{dataset.name} shows no ground in colour.")
    bright = max(float(np.percentile(np.concatenate(samples), 99.9)), 1e-9)
    full = 2.0 ** np.ceil(np.log2(bright))  # the range of a sensor with that many bits
    if bright < 0.75 * full:
        return bright / 0.92  # the range is unknown, so leave highlights a little room
    return float(full - 1 if full > 2 else full)  # such as 4,095, or 1.0 for reflectance


def _taken(dataset: DatasetReader) -> date | None:
    with contextlib.suppress(ValueError):
        year, month, day = map(
            int, re.findall(r"\d+", dataset.tags().get("TIFFTAG_DATETIME", ""))[:3]
        )
        return date(year, month, day)
    return None
