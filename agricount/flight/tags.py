"""Reads what a photo's EXIF and XMP say of where and how it was taken."""

import contextlib
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL.ExifTags import GPS, IFD, Base

from agricount.flight.lenses import exif_number, read_lens
from agricount.flight.xmp import Xmp
from agricount.geometry.camera import Lens
from agricount.imagery.pixels import open_image, orientation_of
from agricount.runtime.errors import UnusablePhotoError

RTK_FIXED, RTK_FLOAT = 50, range(32, 50)
CONSUMER_SIGMA_M = 1.5
GIMBAL_SIGMA, AIRFRAME_SIGMA = math.radians(1.2), math.radians(8)
NED_TO_ENU = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
# The camera's right, down and forward as columns, in the axes that the angles turn.
LOOKING_AHEAD = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
LOOKING_DOWN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
ANGLE_TAGS = (  # a pattern for Yaw, Pitch and Roll; where zero pitch looks; the tilt's error
    ("dji:Gimbal{}Degree", LOOKING_AHEAD, GIMBAL_SIGMA),
    ("autel:Gimbal{}Degree", LOOKING_AHEAD, GIMBAL_SIGMA),
    ("parrot:Camera{}Degree", LOOKING_AHEAD, GIMBAL_SIGMA),
    ("skydio:{}", LOOKING_AHEAD, GIMBAL_SIGMA),
    ("pix4d:{}", LOOKING_DOWN, AIRFRAME_SIGMA),
    ("sensefly:{0} sensefly:{0}Angle", LOOKING_DOWN, AIRFRAME_SIGMA),
)
HEIGHT_TAGS = (
    "dji:RelativeAltitude autel:RelativeAltitude pix4d:AboveGroundAltitude sensefly:Height"
)
ONE_BAND = re.compile(
    r"InfraredCamera|(?<!/)\b\w{1,30}:BandName(?!.{0,300}Red.{0,200}Blue)", re.DOTALL
)


@dataclass(frozen=True, eq=False)
class Tags:
    """`attitude` takes the camera's axes to east, true north and up."""

    lens: Lens
    orientation: int
    taken: datetime | None
    lonlat: tuple[float, float] | None
    sigma_m: float
    altitude_m: float | None  # above a level that is unknown, and never the ground
    above_takeoff_m: float | None
    attitude: np.ndarray | None
    tilt_sigma: float
    heading_deg: float | None  # of the airframe, for want of an attitude


def read_tags(path: Path) -> Tags:
    with open_image(path) as image:
        packet = image.info.get("xmp")
        xmp = Xmp.parse(packet if isinstance(packet, bytes) else b"")
        if image.mode not in ("RGB", "RGBA") or ONE_BAND.search(xmp.text):
            raise UnusablePhotoError("a thermal or multispectral band, not a colour photo")
        top = image.getexif()
        exif, gps = {**top, **top.get_ifd(IFD.Exif)}, top.get_ifd(IFD.GPSInfo)
        size, orientation = image.size, orientation_of(image)
    attitude, tilt_sigma = _attitude(xmp)
    return Tags(
        read_lens(size, exif, xmp),
        orientation,
        _taken(exif),
        _lonlat(gps, xmp),
        _sigma_m(xmp),
        _altitude_m(gps, xmp),
        xmp.number(*HEIGHT_TAGS.split()),
        attitude,
        tilt_sigma,
        xmp.number("dji:FlightYawDegree", "autel:FlightYawDegree"),
    )


def attitude_from(yaw: float, pitch: float, roll: float, camera_axes: np.ndarray) -> np.ndarray:
    """Degrees, turned in that order about down, right and forward. Looking straight down, yaw and
    roll share an axis, and drones split the heading between them as they please."""
    (cy, cp, cr), (sy, sp, sr) = (f(np.radians([yaw, pitch, roll])) for f in (np.cos, np.sin))
    about_down = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    about_right = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    about_forward = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    return NED_TO_ENU @ about_down @ about_right @ about_forward @ camera_axes


def _attitude(xmp: Xmp) -> tuple[np.ndarray | None, float]:
    for pattern, camera_axes, sigma in ANGLE_TAGS:
        yaw, pitch, roll = (
            xmp.number(*pattern.format(a).split()) for a in ("Yaw", "Pitch", "Roll")
        )
        yaw = xmp.number("sensefly:Heading") if yaw is None else yaw
        # Some gimbals write 0, 0, 0 wherever they look.
        if yaw is not None and pitch is not None and (yaw or pitch or roll):
            return attitude_from(yaw, pitch, roll or 0, camera_axes), sigma
    return None, AIRFRAME_SIGMA / 2


def _taken(exif: Mapping[int, Any]) -> datetime | None:
    for tag in Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime:
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            year, month, day, hour, minute, second = map(
                int, re.findall(r"\d+", exif.get(tag, ""))[:6]
            )
            return datetime(year, month, day, hour, minute, second)
    return None


def _lonlat(gps: Mapping[int, Any], xmp: Xmp) -> tuple[float, float] | None:
    def degrees(tag: int, signs: dict[str, int]) -> float | None:
        parts, sign = gps.get(tag), signs.get(str(gps.get(tag - 1))[:1].upper())
        values = [exif_number(part) for part in parts] if isinstance(parts, tuple) else []
        if not sign or not values or None in values:  # a guessed hemisphere would mirror the map
            return None
        return sign * sum((value or 0) / 60**n for n, value in enumerate(values[:3]))

    vendors = "dji", "autel", "sensefly", "skydio"
    spellings = ("GpsLongitude", "GpsLongtitude", "Longitude"), ("GpsLatitude", "Latitude")
    for lon, lat in (
        (degrees(GPS.GPSLongitude, {"E": 1, "W": -1}), degrees(GPS.GPSLatitude, {"N": 1, "S": -1})),
        [xmp.number(*(f"{v}:{name}" for v in vendors for name in names)) for names in spellings],
    ):
        if (
            lon is not None
            and lat is not None
            and (lon or lat)
            and abs(lon) <= 180
            and abs(lat) <= 84
        ):
            return lon, lat
    return None


def _sigma_m(xmp: Xmp) -> float:
    flag = xmp.number("dji:RtkFlag")
    claimed = max(xmp.number("dji:RtkStdLon") or 0, xmp.number("dji:RtkStdLat") or 0)
    if flag == RTK_FIXED:
        return max(2 * claimed, 0.02)
    return max(2 * claimed, 0.5) if flag in RTK_FLOAT else CONSUMER_SIGMA_M


def _altitude_m(gps: Mapping[int, Any], xmp: Xmp) -> float | None:
    altitude = exif_number(gps.get(GPS.GPSAltitude))
    if altitude and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):
        altitude = -altitude
    return xmp.number("dji:AbsoluteAltitude") or altitude
