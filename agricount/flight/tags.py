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
from scipy.spatial.transform import Rotation

from agricount.fields.site import is_mappable
from agricount.flight.lenses import exif_number, read_lens
from agricount.flight.xmp import Xmp
from agricount.geometry.camera import Lens
from agricount.imagery.pixels import open_image, orientation_of
from agricount.runtime.errors import UnusablePhotoError

RTK_FIXED, RTK_FLOAT = 50, range(32, 50)
RTK_FIXED_SIGMA_M, RTK_FLOAT_SIGMA_M, CONSUMER_SIGMA_M = 0.02, 0.5, 1.5
GIMBAL_SIGMA, AIRFRAME_SIGMA = math.radians(1.2), math.radians(8)
NED_TO_ENU = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])
# The camera's right, down and forward as columns, in the axes that the angles turn.
LOOKING_AHEAD = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])
LOOKING_DOWN = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]])
# Autel's XL715 writes in Pix4D's namespace, but its pitch of 0 looks ahead, not down. Any other
# camera that seems to look this far backwards is taken to do the same.
PIX4D_LOOKING_AHEAD_MODELS, PIX4D_LEAST_PITCH_DEG = ("XL715",), -45
HEIGHT_TAGS = (
    "dji:RelativeAltitude",
    "autel:RelativeAltitude",
    "skydio:RelativeAltitude",
    "pix4d:AboveGroundAltitude",
    "sensefly:Height",
)
POSITION_VENDORS = "dji", "autel", "sensefly", "skydio"
LONGITUDE_NAMES = "GpsLongitude", "GpsLongtitude", "Longitude"  # DJI uses all three spellings
LATITUDE_NAMES = "GpsLatitude", "Latitude"
# A thermal camera, or a list of bands that does not run from red to blue.
ONE_BAND = re.compile(
    r"InfraredCamera|(?<!/)\b\w{1,30}:BandName(?!.{0,300}Red.{0,200}Blue)", re.DOTALL
)


@dataclass(frozen=True)
class AngleTags:
    """How a vendor writes the camera's attitude. In `names`, {} stands for Yaw, Pitch or Roll."""

    names: tuple[str, ...]
    camera_axes: np.ndarray  # where a pitch of 0 looks
    tilt_sigma: float


PIX4D_ANGLES = AngleTags(("pix4d:{}",), LOOKING_DOWN, AIRFRAME_SIGMA)
ANGLE_TAGS = (
    AngleTags(("dji:Gimbal{}Degree",), LOOKING_AHEAD, GIMBAL_SIGMA),
    AngleTags(("autel:Gimbal{}Degree",), LOOKING_AHEAD, GIMBAL_SIGMA),
    AngleTags(("parrot:Camera{}Degree",), LOOKING_AHEAD, GIMBAL_SIGMA),
    AngleTags(("skydio:CameraOrientationNED/{}",), LOOKING_AHEAD, GIMBAL_SIGMA),
    PIX4D_ANGLES,
    AngleTags(("sensefly:{}", "sensefly:{}Angle"), LOOKING_DOWN, AIRFRAME_SIGMA),
)


@dataclass(frozen=True, eq=False)
class Tags:
    """What one photo says of itself. `attitude` takes camera axes to east, true north and up."""

    lens: Lens
    orientation: int
    taken: datetime | None
    lonlat: tuple[float, float] | None
    sigma_m: float  # of the position
    altitude_m: float | None  # above a level that is unknown, and never the ground
    above_takeoff_m: float | None
    attitude: np.ndarray | None
    tilt_sigma: float
    heading_deg: float | None  # of the airframe, for want of an attitude


def read_tags(path: Path) -> Tags:
    """A photo's tags, from its header alone. Raises UnusablePhotoError."""
    with open_image(path) as image:
        packet = image.info.get("xmp")
        xmp = Xmp.parse(packet if isinstance(packet, bytes) else b"")
        if image.mode not in ("RGB", "RGBA") or ONE_BAND.search(xmp.text):
            raise UnusablePhotoError("a thermal or multispectral band, not a colour photo")
        top = image.getexif()
        exif, gps = {**top, **top.get_ifd(IFD.Exif)}, top.get_ifd(IFD.GPSInfo)
        size, orientation = image.size, orientation_of(image)
    attitude, tilt_sigma = _attitude(
        xmp, model=f"{exif.get(Base.Model)} {xmp.string('tiff:Model')}"
    )
    return Tags(
        read_lens(size, exif, xmp),
        orientation,
        _taken(exif),
        _lonlat(gps, xmp),
        _sigma_m(xmp),
        _altitude_m(gps, xmp),
        xmp.number(*HEIGHT_TAGS),
        attitude,
        tilt_sigma,
        xmp.number("dji:FlightYawDegree", "autel:FlightYawDegree"),
    )


def attitude_from(yaw: float, pitch: float, roll: float, camera_axes: np.ndarray) -> np.ndarray:
    """The rotation from camera axes to east, north and up, for angles in degrees.

    The angles turn about down, right and forward, in that order. Looking straight down, yaw and
    roll share an axis, and drones split the heading between them as they please.
    """
    to_ned = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
    return NED_TO_ENU @ to_ned @ camera_axes


def _attitude(xmp: Xmp, model: str) -> tuple[np.ndarray | None, float]:
    """The camera's rotation, if any vendor's tags give it, and the error of its tilt."""
    for vendor in ANGLE_TAGS:
        yaw, pitch, roll = (
            xmp.number(*(name.format(angle) for name in vendor.names))
            for angle in ("Yaw", "Pitch", "Roll")
        )
        if yaw is None:
            yaw = xmp.number("sensefly:Heading")
        # Some gimbals write 0, 0, 0 wherever they look.
        if yaw is None or pitch is None or not (yaw or pitch or roll):
            continue
        if vendor is PIX4D_ANGLES and (
            pitch < PIX4D_LEAST_PITCH_DEG
            or any(name in model for name in PIX4D_LOOKING_AHEAD_MODELS)
        ):
            return attitude_from(yaw, pitch, roll or 0, LOOKING_AHEAD), GIMBAL_SIGMA
        return attitude_from(yaw, pitch, roll or 0, vendor.camera_axes), vendor.tilt_sigma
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
    """The position in EXIF, or else in XMP. A fix at 0, 0 is no fix."""
    from_exif = (
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), {"E": 1, "W": -1}),
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), {"N": 1, "S": -1}),
    )
    from_xmp = (
        xmp.number(*(f"{vendor}:{name}" for vendor in POSITION_VENDORS for name in names))
        for names in (LONGITUDE_NAMES, LATITUDE_NAMES)
    )
    for lon, lat in from_exif, from_xmp:
        if lon is not None and lat is not None and (lon or lat) and is_mappable(lon, lat):
            return lon, lat
    return None


def _degrees(parts: Any, hemisphere: Any, signs: Mapping[str, int]) -> float | None:
    """EXIF's degrees, minutes and seconds as one signed number."""
    sign = signs.get(str(hemisphere)[:1].upper())
    values = [exif_number(part) for part in parts] if isinstance(parts, tuple) else []
    if not sign or not values or None in values:  # a guessed hemisphere would mirror the map
        return None
    return sign * sum((value or 0) / 60**n for n, value in enumerate(values[:3]))


def _sigma_m(xmp: Xmp) -> float:
    """The position's error. Receivers flatter themselves, so what they claim is doubled."""
    flag = xmp.number("dji:RtkFlag", "autel:RtkFlag")
    claimed_m = max(
        xmp.number(f"dji:RtkStd{axis}", f"autel:RtkStd{axis}") or 0 for axis in ("Lon", "Lat")
    )
    if flag == RTK_FIXED:
        return max(2 * claimed_m, RTK_FIXED_SIGMA_M)
    if flag in RTK_FLOAT:
        return max(2 * claimed_m, RTK_FLOAT_SIGMA_M)
    if flag is None and (claimed_m := xmp.number("pix4d:GPSXYAccuracy") or 0) > 0:
        return float(np.clip(2 * claimed_m, RTK_FIXED_SIGMA_M, CONSUMER_SIGMA_M))
    return CONSUMER_SIGMA_M


def _altitude_m(gps: Mapping[int, Any], xmp: Xmp) -> float | None:
    altitude = exif_number(gps.get(GPS.GPSAltitude))
    if altitude and gps.get(GPS.GPSAltitudeRef) in (1, b"\x01"):  # below sea level
        altitude = -altitude
    return xmp.number("dji:AbsoluteAltitude") or altitude
