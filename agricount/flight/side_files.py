"""Attaches the lines of a geo file or a control point file to the photos that they name."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pyproj

from agricount.fields import site
from agricount.flight import odm
from agricount.flight.photo import Photo, Skips
from agricount.flight.photo_names import match_names
from agricount.flight.tags import GIMBAL_SIGMA, LOOKING_DOWN, Tags, attitude_from
from agricount.geometry.shots import ControlPoint
from agricount.runtime.errors import AgricountError

log = logging.getLogger(__name__)

LEAST_SIGMA_M = 0.01
FARTHEST_CONTROL_M = 1000


def with_fixes(photos: Sequence[Photo], skips: Skips, geo: Path) -> list[Photo]:
    """The photos, with the positions and angles of a geo file in place of their own."""
    fixes, name_of = odm.read_geo(geo), dict[int, str]()
    for name, number in _usable(fixes, photos, skips, geo).items():
        if fixes[earlier := name_of.setdefault(number, name)] != fixes[name]:
            raise AgricountError(
                f"{geo}: both {earlier} and {name} could be {photos[number].name}, and they have "
                "different positions. Keep the photos in the folders that the file names."
            )
    if unlisted := [photo.name for n, photo in enumerate(photos) if n not in name_of]:
        log.warning("%s has no line for %s, so the tags are used there.", geo, _some(unlisted))
    return [
        replace(photo, tags=_fixed(photo.tags, fixes[name_of[n]])) if n in name_of else photo
        for n, photo in enumerate(photos)
    ]


def control_points(
    path: Path, photos: Sequence[Photo], skips: Skips, crs: pyproj.CRS
) -> list[ControlPoint]:
    """The points of a control point file that the usable photos show."""
    sightings, points = odm.read_gcps(path), dict[tuple[float, float], ControlPoint]()
    numbers = _usable({sighting.photo for sighting in sightings}, photos, skips, path)
    to_map = site.transformer(site.WGS84, crs)
    for sighting in sightings:
        if (number := numbers.get(sighting.photo)) is not None:
            _check(sighting, photos[number].tags, path)
            xy = to_map.transform(*sighting.lonlat)
            point = points.setdefault(xy, ControlPoint(sighting.name, xy, {}))
            point.pixels[number] = sighting.pixel
    return list(points.values())


def _usable(
    names: Collection[str], photos: Sequence[Photo], skips: Skips, source: Path
) -> dict[str, int]:
    """The usable photo that each name means. Names of photos that the flight lacks are reported."""
    numbers = match_names(names, photos, skips, source)
    if unknown := sorted(set(names) - numbers.keys()):
        log.warning("%s names %s, which the flight does not hold.", source, _some(unknown))
    return {name: number for name, number in numbers.items() if number is not None}


def _some(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def _fixed(tags: Tags, fix: odm.GeoFix) -> Tags:
    sigma_m = max(fix.sigma_m or tags.sigma_m, LEAST_SIGMA_M)
    tags = replace(tags, lonlat=fix.lonlat, altitude_m=fix.altitude_m, sigma_m=sigma_m)
    if not fix.angles:
        return tags
    attitude = attitude_from(*fix.angles, LOOKING_DOWN)
    return replace(tags, attitude=attitude, tilt_sigma=2 * GIMBAL_SIGMA)  # their source is unknown


def _check(sighting: odm.ControlSighting, tags: Tags, path: Path) -> None:
    (x, y), (width, height) = sighting.pixel, tags.lens.size
    if not (0 <= x <= width and 0 <= y <= height):
        raise AgricountError(f"{path}: pixel {sighting.pixel} is outside {sighting.photo}.")
    if site.EARTH.inv(*sighting.lonlat, *tags.lonlat or ())[2] > FARTHEST_CONTROL_M:
        raise AgricountError(
            f"{path}: {sighting.name} is over {FARTHEST_CONTROL_M:,} m from {sighting.photo}. "
            "Check the CRS."
        )
