"""How much fine detail a picture holds, and how hard its JPEG was compressed."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import scipy.fft

from agricount.imagery.pixels import open_image
from agricount.imagery.raster import open_raster

PATCH_PX, PATCHES_ACROSS = 128, 6
DIRECTIONS = 8
# Wavelengths in pixels: a fine band, and the coarse one that it is held against. The second pair
# is for blur so long that it has flattened both bands of the first.
BANDS = ((5, 7), (10, 20)), ((10, 14), (20, 43))
SHARP = 0.8  # a direction with more detail than this owes it to the scene, such as its rows
STANDARD_STEP = 57.625  # the mean of the JPEG standard's luminance table, which is quality 50


def detail(rgb: np.ndarray, scale: float = 1.0, shown: np.ndarray | None = None) -> float:
    """Fine contrast over coarse contrast at `scale`, in the direction that has least.

    Sharp foliage gives 0.4 to 1 in any light, and 4 px of motion about 0.2. `shown` is a mask of
    any resolution, outside which nothing is measured. NaN if there is too little to judge.
    """
    patches = _patches(rgb, scale, shown)
    if not len(patches):
        return np.nan
    taper = np.hanning(PATCH_PX).astype(np.float32)
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    # Summed before they are compared, so that smooth patches of soil have little say.
    power = (abs(scipy.fft.rfft2(centred * np.outer(taper, taper))) ** 2).sum(axis=0)
    down, across = np.fft.fftfreq(PATCH_PX)[:, None], np.fft.rfftfreq(PATCH_PX)
    frequency = np.hypot(down, across)
    power = power * frequency**2  # level, for a natural scene in focus
    direction = np.rint(np.arctan2(down, across) / np.pi * DIRECTIONS).astype(int) % DIRECTIONS

    def by_direction(shortest: int, longest: int) -> np.ndarray:
        band = (frequency < 1 / shortest) & (frequency > 1 / longest)
        return np.bincount(direction[band], power[band]) / np.bincount(direction[band])

    if not power.any():
        return np.nan
    fine, coarse = (np.sqrt(by_direction(*a) / by_direction(*b)) for a, b in BANDS)
    # A streak loses more fruit than an even blur does, so unevenness counts against the picture.
    evenness = min(1, fine.min() / min(fine.max(), SHARP))
    return float(min(fine.min() * evenness, coarse.min()))


def _patches(rgb: np.ndarray, scale: float, shown: np.ndarray | None) -> np.ndarray:
    """Grey squares on an even grid, each brought to `scale`."""
    side, (height, width) = round(PATCH_PX / scale), rgb.shape[:2]
    tops, lefts = (
        np.linspace(0, length - side, min(PATCHES_ACROSS, length // side)).astype(int)
        for length in (height, width)
    )
    method, patches = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC, []
    for y, x in itertools.product(tops, lefts):
        if shown is not None:
            cell_px = np.divide((height, width), shown.shape)
            (y0, x0), (y1, x1) = (np.array([[y, x], [y + side, x + side]]) / cell_px).astype(int)
            if not shown[y0 : y1 + 1, x0 : x1 + 1].all():
                continue
        grey = cv2.cvtColor(rgb[y : y + side, x : x + side], cv2.COLOR_RGB2GRAY)
        patches.append(cv2.resize(grey, (PATCH_PX, PATCH_PX), interpolation=method))
    return np.array(patches, np.float32)


def photo_quality(path: Path) -> int | None:
    """The JPEG quality, on libjpeg's scale of 1 to 100, whose steps are as coarse as the file's."""
    with open_image(path) as image:
        tables = getattr(image, "quantization", None)
    if not tables:
        return None
    percent = 100 * float(np.mean(tables[min(tables)])) / STANDARD_STEP
    return round(100 - percent / 2 if percent <= 100 else 5000 / percent)


def raster_quality(path: Path) -> int | None:
    """The quality that a raster with JPEG or WebP tiles was written at, where GDAL can tell."""
    with open_raster(path) as dataset:
        structure = dataset.tags(ns="IMAGE_STRUCTURE")
    stated = structure.get("JPEG_QUALITY") or structure.get("WEBP_LEVEL")
    return int(stated) if stated else None
