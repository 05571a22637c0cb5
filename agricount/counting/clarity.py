"""Refuses a flight or a raster that is too blurred or too compressed for a steady count."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from pathlib import Path

import numpy as np
from PIL.ExifTags import IFD, Base

from agricount import __version__
from agricount.detection.model_file import ModelCard
from agricount.flight.photo import PosedPhoto
from agricount.imagery import pixels, quality
from agricount.runtime.errors import AgricountError
from agricount.runtime.store import Arrays, Store

# docs/accuracy.md gives what the shipped models lose at each limit.
LEAST_DETAIL = 0.24
LEAST_QUALITY = 70
MOST_BLURRED_SHARE = 0.3  # of the photos or of the ground; some of it may simply be smooth
SAMPLED_PHOTOS = 8
SHUTTERS = 1000, 2000, 4000, 8000  # as in 1/1000 s
QUICKER = 4  # blur is refused from about 4 px, and should be 1


def require_clear_photos(
    folder: Path, photos: Sequence[PosedPhoto], card: ModelCard, store: Store
) -> None:
    """Judges a sample from all through the flight. A lone blurred photo is skipped earlier."""
    numbers = np.unique(np.linspace(0, len(photos) - 1, SAMPLED_PHOTOS).round().astype(int))
    sample = [photos[number] for number in numbers]
    scales = [round(card.scale_for(photo.pose.gsd_mm), 2) for photo in sample]
    keys = [f"{__version__} clarity {p.digest} {s}" for p, s in zip(sample, scales, strict=True)]
    results = list(store.run(keys, lambda n: partial(_measure, sample[n].path, scales[n])))
    details, qualities = (np.array([r[name] for r in results]) for name in ("detail", "quality"))

    if qualities.min() < LEAST_QUALITY:
        raise AgricountError(
            f"The photos in {folder} are too compressed to count: "
            f"{sample[qualities.argmin()].name} has JPEG quality {qualities.min()}, and below "
            f"{LEAST_QUALITY} fruit is lost. Use the camera's own files, at its finest "
            "JPEG setting."
        )
    blurred = details < LEAST_DETAIL
    if blurred.mean() > MOST_BLURRED_SHARE:
        worst = sample[np.nanargmin(details)]
        raise AgricountError(
            f"The photos in {folder} are too blurred to count: {blurred.sum()} of the "
            f"{len(sample)} checked, such as {worst.name}. Fly again with a shutter of "
            f"1/{_shutter_to_use(worst.path)} s or quicker, or stop for each photo, and focus on "
            "the plants."
        )


def require_light_compression(raster: Path) -> None:
    stated = quality.raster_quality(raster)
    if stated is not None and stated < LEAST_QUALITY:
        raise AgricountError(
            f"{raster} is too compressed to count: its quality is {stated}, and below "
            f"{LEAST_QUALITY} fruit is lost. Export it again from the photos, with DEFLATE "
            "compression or at JPEG quality 90."
        )


def require_sharp_raster(raster: Path, details: Sequence[float], areas: Sequence[float]) -> None:
    """Given the detail of each window, and the area of ground that it shows."""
    share = np.average(np.less(details, LEAST_DETAIL), weights=areas)
    if share > MOST_BLURRED_SHARE:
        raise AgricountError(
            f"{raster} is too blurred to count, over {share:.0%} of its ground. Give `detect` the "
            "photos that it was made from. If those are blurred too, fly again with a shutter of "
            f"1/{SHUTTERS[0]} s or quicker, and stop for each photo."
        )


def _measure(path: Path, scale: float) -> Arrays:
    shrink = pixels.shrink_for(scale)
    with pixels.naming(path):
        with pixels.open_image(path) as image:
            rows = image.height // 2  # from the lens's edge to its centre, at half the cost
        detail = quality.detail(pixels.decode(path, shrink, rows), scale * shrink)
        return {"detail": np.array(detail), "quality": np.array(quality.photo_quality(path) or 100)}


def _shutter_to_use(path: Path) -> int:
    """As in 1/1000 s, in the whole stops that every camera has."""
    with pixels.naming(path), pixels.open_image(path) as image:
        seconds = image.getexif().get_ifd(IFD.Exif).get(Base.ExposureTime)
        needed = QUICKER / float(seconds) if isinstance(seconds, Real) and float(seconds) > 0 else 0
    return next((shutter for shutter in SHUTTERS if shutter >= needed), SHUTTERS[-1])
