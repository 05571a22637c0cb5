"""A lens from a photo's tags. Sizes come from the pixels, since resized photos keep stale tags."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from agricount.flight.xmp import Xmp
from agricount.geometry.camera import Lens
from agricount.runtime.errors import UnusablePhotoError

# Cameras whose modes are crops of one sensor, which the 35 mm tag ignores: focal length, modes.
SENSORS = {"FC6310": (3666.67, ((5472, 3648), (5472, 3078), (4864, 3648)))}
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
PLAUSIBLE_FOCAL = 0.3, 8.0  # as a share of the frame's longer side
CROPPED = "cropped, so its optical centre is lost; use the original"


def exif_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) and abs(number) < 1e9 else None


def read_lens(size: tuple[int, int], exif: Mapping[int, Any], xmp: Xmp) -> Lens:
    design_focal, modes = SENSORS.get(str(exif.get(Base.Model))[:6], (None, ()))
    design_focal = xmp.number("dji:CalibratedFocalLength") or design_focal
    centre = [xmp.number(f"dji:CalibratedOpticalCenter{axis}") or 0 for axis in "XY"]
    frames = [(2 * centre[0], 2 * centre[1])] if min(centre) > 0 else modes
    original = next((frame for frame in frames if _same_shape(frame, size)), None)
    if frames and not original:
        raise UnusablePhotoError(CROPPED)

    tagged = [
        exif_number(exif.get(tag)) or 0 for tag in (Base.ExifImageWidth, Base.ExifImageHeight)
    ]
    original_px = max(
        original or (tagged if min(tagged) > 0 and _same_shape(tagged, size) else size)
    )
    resized = max(size) / original_px
    if xmp.number("dji:DewarpFlag") != 1 and (
        lens := _dewarp(xmp.string("dji:DewarpData"), size, resized)
    ):
        return lens
    if original and design_focal and _plausible(design_focal / original_px):
        focal_share, sigma = design_focal / original_px, 0.01
    else:
        focal_share, sigma = _focal_share(exif, original_px, max(size) / min(size))
    focal_px = focal_share * max(size)
    return Lens(size, (focal_px, focal_px), (size[0] / 2, size[1] / 2), sigma)


def _same_shape(first: Any, second: Any) -> bool:
    return math.isclose(max(first) / min(first), max(second) / min(second), rel_tol=0.01)


def _plausible(focal_share: float) -> bool:
    return PLAUSIBLE_FOCAL[0] < focal_share < PLAUSIBLE_FOCAL[1]


@lru_cache(16)
def _dewarp(text: str, size: tuple[int, int], resized: float) -> Lens | None:
    """DJI's `date;fx,fy,cx,cy,k1,k2,p1,p2,k3`, with the centre as an offset."""
    values = [exif_number(part) or 0.0 for part in text.partition(";")[2].split(",")]
    if len(values) != 9 or not all(_plausible(f * resized / max(size)) for f in values[:2]):
        return None
    fx, fy, cx, cy = (value * resized for value in values[:4])
    lens = Lens(size, (fx, fy), (size[0] / 2 + cx, size[1] / 2 + cy), 0.003, tuple(values[4:]))
    corners = np.array([[0, 0], size])
    if abs(lens.pixels(lens.flat(corners)) - corners).max() > 0.02 * max(size):
        raise UnusablePhotoError("its DewarpData describes no possible lens")
    return lens


def _focal_share(exif: Mapping[int, Any], original_px: float, aspect: float) -> tuple[float, float]:
    """The focal length over the longer side, and its relative error."""
    # The 35 mm tag goes by the whole sensor's diagonal, and 16:9 is a crop of 3:2 or 4:3.
    film_mm = 43.27 * aspect / math.hypot(aspect, 1) if aspect < 1.6 else 35.3
    by_film = (exif_number(exif.get(Base.FocalLengthIn35mmFilm)) or 0) / film_mm
    unit_mm = MM_PER_UNIT.get(int(exif_number(exif.get(Base.FocalPlaneResolutionUnit)) or 2), 25.4)
    px_per_mm = (exif_number(exif.get(Base.FocalPlaneXResolution)) or 0) / unit_mm
    by_sensor = (exif_number(exif.get(Base.FocalLength)) or 0) * px_per_mm / original_px
    if _plausible(by_sensor) and (not by_film or math.isclose(by_sensor, by_film, rel_tol=0.1)):
        return by_sensor, 0.02
    return (by_film, 0.03) if _plausible(by_film) else (0.75, 0.3)
