"""Writes RGBA tiles as a Cloud Optimized GeoTIFF, and checks that all of it reached the disk."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file

DRAFT = {"compress": "zstd", "zstd_level": 1, "bigtiff": "yes", "tiled": True, "sparse_ok": True}
DRAFT |= {"alpha": "yes", "photometric": "rgb"}
FINISHED = {"compress": "jpeg", "quality": 92, "bigtiff": "if_safer", "sparse_ok": True}
FINISHED |= {"overview_resampling": "average"}
JPEG_DRIFT = 3  # the most that compression may move a tile's mean, in levels


def write_cog(
    output: Path,
    size: tuple[int, int],
    crs: pyproj.CRS,
    transform: rasterio.Affine,
    tags: dict[str, str],
    tiles: Iterable[tuple[Window, np.ndarray]],
    threads: int,
) -> None:
    """A COG can only be made by copying, so the tiles go to a draft beside `output` first."""
    problem = (
        f"{output} could not be written in full, so it is left as it was. Free some room on its "
        "disk, or give a larger --gsd-mm."
    )
    with (
        whole_file(output) as finished,
        tempfile.TemporaryDirectory(prefix=".", dir=output.parent) as scratch,
        rasterio.Env(GDAL_CACHEMAX=256 << 20),
    ):
        draft, copied, means = Path(scratch, "draft.tif"), Path(scratch, "copy.tif"), {}
        try:
            with rasterio.open(
                draft, "w", "GTiff", *size, 4, crs, transform, "uint8", **DRAFT
            ) as raster:
                raster.update_tags(**tags)
                for window, rgba in tiles:
                    raster.write(np.moveaxis(rgba, 2, 0), window=window)
                    means[window] = np.array(cv2.mean(rgba))
            rasterio.shutil.copy(draft, copied, driver="COG", num_threads=threads, **FINISHED)
            is_whole = _reads_back(copied, means)
        except (RasterioError, CPLE_BaseError) as error:
            raise AgricountError(problem) from error
        if not is_whole:
            raise AgricountError(problem)
        copied.replace(finished)


def _reads_back(path: Path, means: dict[Window, np.ndarray]) -> bool:
    """Whether each tile has its mean RGBA. GDAL does not report every write that fails."""
    with rasterio.open(path) as raster:
        for window, expected in means.items():
            rgb, mask = raster.read(window=window), raster.read_masks(1, window=window)
            found = np.array([cv2.mean(band)[0] for band in (*rgb, mask)])
            if (np.abs(found - expected) > [JPEG_DRIFT] * 3 + [1e-6]).any():
                return False
    return True
