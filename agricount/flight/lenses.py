"""A lens from a photo's tags. Sizes come from the pixels, since resized photos keep stale tags."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from PIL.ExifTags import Base

from agricount.flight.xmp import Xmp
from agricount.geometry.camera import Lens
from agricount.runtime.errors import UnusablePhotoError

Size = tuple[int, int]
Exif = Mapping[int, Any]

# Cameras whose modes are crops of one sensor, which the 35 mm tag ignores: focal length, modes.
SENSORS = {"FC6310": (3666.67, ((5472, 3648), (5472, 3078), (4864, 3648)))}
MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}  # by FocalPlaneResolutionUnit
FILM_DIAGONAL_MM = 43.27
WIDESCREEN_ASPECT, WIDESCREEN_FILM_MM = 1.6, 35.3  # 16:9 is a crop of a 3:2 or 4:3 sensor
CROP_FACTORS = 1.9, 8.0  # of the sensors that zoom digitally, from Four Thirds to 1/3 inch
WIDE_ANGLE_MM = 20, 30  # the 35 mm equivalents of drones' main cameras
MAX_ZOOM = 200

# A focal share is the focal length over the frame's longer side.
PLAUSIBLE_FOCAL_SHARE, USUAL_FOCAL_SHARE = (0.3, 20.0), 0.75
# The relative error of a focal length, by its source.
CALIBRATED_SIGMA, DESIGN_SIGMA, SENSOR_SIGMA, FILM_SIGMA, GUESS_SIGMA = 0.003, 0.01, 0.02, 0.03, 0.3
LEAST_TRUSTED_SHARE = 0.6  # of the way to a corner: a distortion that folds sooner is no lens's
CROPPED = "cropped, so its optical centre is lost; use the original"


def exif_number(value: Any) -> float | None:
    """An EXIF value as a number, or None for text, 0/0 and the like."""
    try:
        number = float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) and abs(number) < 1e9 else None


def read_lens(size: Size, exif: Exif, xmp: Xmp) -> Lens:
    """The lens of a frame of `size` pixels, from the best of its tags."""
    design_focal_px, modes = SENSORS.get(str(exif.get(Base.Model))[:6], (None, ()))
    design_focal_px = xmp.number("dji:CalibratedFocalLength") or design_focal_px
    native = _native_frame(size, xmp, modes)
    original_px = max(native or _tagged_frame(size, exif))
    # A digital zoom keeps the middle of the sensor, while calibrations describe all of it.
    zoom = _digital_zoom(exif)
    magnified = zoom * max(size) / original_px

    if lens := _dji_calibration(size, xmp, magnified) or _skydio_calibration(size, xmp, zoom):
        return lens
    if native and design_focal_px and _plausible(design_focal_px / original_px):
        focal_share, sigma = zoom * design_focal_px / original_px, DESIGN_SIGMA
    else:
        focal_share, sigma = _exif_focal_share(exif, original_px, max(size) / min(size), zoom)
    focal_px = focal_share * max(size)
    return Lens(size, (focal_px, focal_px), (size[0] / 2, size[1] / 2), sigma)


def _native_frame(size: Size, xmp: Xmp, modes: Sequence[Size]) -> Sequence[float] | None:
    """The size at which the camera took the photo, where its model or its XMP tells."""
    centre = [xmp.number(f"dji:CalibratedOpticalCenter{axis}") or 0 for axis in "XY"]
    frames = [(2 * centre[0], 2 * centre[1])] if min(centre) > 0 else modes
    native = next((frame for frame in frames if _same_shape(frame, size)), None)
    if frames and not native:
        raise UnusablePhotoError(CROPPED)
    return native


def _tagged_frame(size: Size, exif: Exif) -> Sequence[float]:
    """The size that EXIF states, which a resized photo keeps from its original."""
    stated = [
        exif_number(exif.get(tag)) or 0 for tag in (Base.ExifImageWidth, Base.ExifImageHeight)
    ]
    return stated if min(stated) > 0 and _same_shape(stated, size) else size


def _digital_zoom(exif: Exif) -> float:
    """The zoom's factor. Cameras write 0, or 0/0, for none."""
    zoom = exif_number(exif.get(Base.DigitalZoomRatio)) or 1
    return zoom if 1 < zoom <= MAX_ZOOM else 1


def _same_shape(first: Sequence[float], second: Sequence[float]) -> bool:
    return math.isclose(max(first) / min(first), max(second) / min(second), rel_tol=0.01)


def _plausible(focal_share: float) -> bool:
    return PLAUSIBLE_FOCAL_SHARE[0] < focal_share < PLAUSIBLE_FOCAL_SHARE[1]


def _dji_calibration(size: Size, xmp: Xmp, magnified: float) -> Lens | None:
    """From DewarpData, `date;fx,fy,cx,cy,k1,k2,p1,p2,k3`, whose centre is from the middle."""
    values = _numbers(xmp.string("dji:DewarpData").rpartition(";")[2])
    if len(values) != 9 or xmp.number("dji:DewarpFlag") == 1:  # 1: corrected in the camera
        return None
    fx, fy, cx, cy = (value * magnified for value in values[:4])
    return _calibrated(size, (fx, fy), (cx, cy), tuple(values[4:]))


def _skydio_calibration(size: Size, xmp: Xmp, zoom: float) -> Lens | None:
    """From structs of X and Y in pixels, and a DewarpData of `k1,k2,k3`."""
    focal, centre = (
        np.array([xmp.number(f"skydio:{name}/{axis}") or 0 for axis in "XY"])
        for name in ("CalibratedFocalLength", "CalibratedOpticalCenter")
    )
    radial = _numbers(xmp.string("skydio:DewarpData"))
    dewarped = xmp.string("skydio:PhotoDewarpResult") not in ("", "PHOTO_DEWARP_NONE")
    # A centre far from the middle belongs to another frame: a resized one, or another camera's.
    if len(radial) != 3 or dewarped or not np.allclose(2 * centre, size, rtol=0.06):
        return None
    (fx, fy), (cx, cy) = (focal * zoom).tolist(), ((centre - np.divide(size, 2)) * zoom).tolist()
    return _calibrated(size, (fx, fy), (cx, cy), (*radial[:2], 0.0, 0.0, radial[2]))


def _numbers(text: str) -> list[float]:
    return [exif_number(part) or 0.0 for part in text.split(",")]


@lru_cache(16)
def _calibrated(
    size: Size,
    focal_px: tuple[float, float],
    offset_px: tuple[float, float],
    brown: tuple[float, ...],
) -> Lens | None:
    """A factory calibration, checked. None if it is blank, as some cameras leave it."""
    if not all(_plausible(focal / max(size)) for focal in focal_px):
        return None
    centre = size[0] / 2 + offset_px[0], size[1] / 2 + offset_px[1]
    lens = Lens(size, focal_px, centre, CALIBRATED_SIGMA, brown)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size
    round_trip_px = abs(lens.pixels(lens.normalised(corners)) - corners).max()
    if round_trip_px > 0.02 * max(size) or lens.trusted_radius < LEAST_TRUSTED_SHARE * lens.reach:
        raise UnusablePhotoError("its DewarpData describes no possible lens")
    return lens


def _exif_focal_share(
    exif: Exif, original_px: float, aspect: float, zoom: float
) -> tuple[float, float]:
    """The focal share by the sensor's resolution or the 35 mm equivalent, and its error."""
    focal_mm = exif_number(exif.get(Base.FocalLength)) or 0
    unit_mm = MM_PER_UNIT.get(int(exif_number(exif.get(Base.FocalPlaneResolutionUnit)) or 2), 25.4)
    px_per_mm = (exif_number(exif.get(Base.FocalPlaneXResolution)) or 0) / unit_mm
    by_sensor = zoom * focal_mm * px_per_mm / original_px

    equivalent_mm = exif_number(exif.get(Base.FocalLengthIn35mmFilm)) or 0
    if not _includes_zoom(equivalent_mm, focal_mm, zoom):
        equivalent_mm *= zoom
    film_mm = FILM_DIAGONAL_MM * aspect / math.hypot(aspect, 1)
    by_film = equivalent_mm / (film_mm if aspect < WIDESCREEN_ASPECT else WIDESCREEN_FILM_MM)

    # Editors leave junk in the sensor's resolution, so it must agree with the 35 mm tag.
    if _plausible(by_sensor) and (not by_film or math.isclose(by_sensor, by_film, rel_tol=0.1)):
        return by_sensor, SENSOR_SIGMA
    if _plausible(by_film):
        return by_film, FILM_SIGMA
    return zoom * USUAL_FOCAL_SHARE, GUESS_SIGMA


def _includes_zoom(equivalent_mm: float, focal_mm: float, zoom: float) -> bool:
    """Whether the camera has already multiplied its 35 mm equivalent by the digital zoom.

    Some do. It shows as a sensor too small to exist, or as a wide angle times the zoom.
    """
    if not focal_mm:
        return False
    crop_factor = equivalent_mm / focal_mm
    zoomed_wide_angle = (
        WIDE_ANGLE_MM[0] <= equivalent_mm / zoom <= WIDE_ANGLE_MM[1] < equivalent_mm
        and crop_factor / zoom >= CROP_FACTORS[0]
    )
    return crop_factor > CROP_FACTORS[1] or zoomed_wide_angle
