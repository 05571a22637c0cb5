"""OpenDroneMap's geo.txt and gcp_list.txt."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyproj

from agricount.fields.site import WGS84, transformer
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text

MAX_FILE_MB = 32


@dataclass(frozen=True)
class GeoFix:
    """`angles` are yaw, pitch and roll in degrees, with pitch 0 straight down."""

    lonlat: tuple[float, float]
    altitude_m: float | None
    angles: tuple[float, float, float] | None
    sigma_m: float | None


@dataclass(frozen=True)
class MarkSighting:
    name: str
    lonlat: tuple[float, float]
    photo: str
    pixel: tuple[float, float]


def read_geo(path: Path) -> dict[str, GeoFix]:
    """Lines of `image x y [z] [yaw pitch roll] [horizontal vertical accuracy]`."""
    fixes: dict[str, GeoFix] = {}
    for place, to_lonlat, (name, *fields) in _lines(path):
        values = [_number(field, place) for field in fields[:8]]
        x, y, z, yaw, pitch, roll, sigma_m = [*values, *[math.nan] * 7][:7]
        # The format lets 0, 0, 0 stand for unknown angles.
        angles = (
            (yaw, pitch, roll)
            if math.isfinite(yaw + pitch + roll) and (yaw or pitch or roll)
            else None
        )
        fix = GeoFix(
            _lonlat(to_lonlat, x, y, place),
            z if abs(z) < 1e5 else None,
            angles,
            sigma_m if 0 < sigma_m < 1e3 else None,
        )
        if fixes.setdefault(name, fix) != fix:
            raise AgricountError(f"{place}: {name} already has another position.")
    return fixes


def read_gcps(path: Path) -> list[MarkSighting]:
    """Lines of `x y z pixel_x pixel_y image [name]`."""
    sightings = []
    for place, to_lonlat, fields in _lines(path):
        if len(fields) < 6:
            raise AgricountError(f"{place}: expected `x y z pixel_x pixel_y image [name]`.")
        x, y, _, u, v = (_number(field, place) for field in fields[:5])
        name = fields[6] if len(fields) > 6 else f"{fields[0]} {fields[1]}"
        sightings.append(MarkSighting(name, _lonlat(to_lonlat, x, y, place), fields[5], (u, v)))
    return sightings


def _lines(path: Path) -> Iterator[tuple[str, pyproj.Transformer, list[str]]]:
    numbered = enumerate(map(str.strip, read_text(path, MAX_FILE_MB).splitlines()), 1)
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    if len(lines) < 2:
        raise AgricountError(f"{path} needs a line with its CRS, and then a line for each point.")
    header = lines[0][1]
    try:
        if utm := re.fullmatch(r"(?i)WGS\s?84\s+UTM\s+(\d\d?)\s?([NS])", header):
            header = f"EPSG:{(32600 if utm[2] in 'Nn' else 32700) + int(utm[1])}"
        to_lonlat = transformer(pyproj.CRS.from_user_input(header), WGS84)
    except pyproj.exceptions.ProjError as error:
        raise AgricountError(
            f"{path}: the first line must be a CRS, such as EPSG:4326 or WGS84 UTM 16N."
        ) from error
    for number, line in lines[1:]:
        yield f"{path}, line {number}", to_lonlat, line.split()


def _number(field: str, place: str) -> float:
    try:
        return float(field)
    except ValueError:
        raise AgricountError(f"{place}: {field[:40]!r} is not a number.") from None


def _lonlat(to_lonlat: pyproj.Transformer, x: float, y: float, place: str) -> tuple[float, float]:
    lon, lat = to_lonlat.transform(x, y)
    if not (abs(lon) <= 180 and abs(lat) <= 84):
        raise AgricountError(
            f"{place}: x {x}, y {y} is no place in this CRS. Longitude comes first."
        )
    return lon, lat
