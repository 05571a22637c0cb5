"""Attaches the lines of a geo file or a control point file to the photos that they name."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pyproj

from agricount.fields import site
from agricount.flight import odm
from agricount.flight.photo import Photo
from agricount.flight.tags import GIMBAL_SIGMA, LOOKING_DOWN, attitude_from
from agricount.geometry.shots import ControlPoint
from agricount.runtime.errors import AgricountError


def control_points(path: Path, photos: Sequence[Photo], crs: pyproj.CRS) -> list[ControlPoint]:
    sightings, marks = odm.read_gcps(path), dict[tuple[float, float], ControlPoint]()
    named = match_names({sighting.photo for sighting in sightings}, photos, path)
    for sighting in sightings:
        if (number := named.get(sighting.photo)) is None:
            continue
        tags = photos[number].tags
        if not all(
            0 <= at <= side for at, side in zip(sighting.pixel, tags.lens.size, strict=True)
        ):
            raise AgricountError(f"{path}: pixel {sighting.pixel} is outside {sighting.photo}.")
        if site.EARTH.inv(*sighting.lonlat, *tags.lonlat or ())[2] > 1000:
            raise AgricountError(
                f"{path}: {sighting.name} is over 1 km from {sighting.photo}. Check the CRS."
            )
        xy = site.transformer(site.WGS84, crs).transform(*sighting.lonlat)
        marks.setdefault(xy, ControlPoint(sighting.name, xy, {})).pixels[number] = sighting.pixel
    return list(marks.values())


def match_names(names: Iterable[str], photos: Sequence[Photo], source: Path) -> dict[str, int]:
    """The photo that each name means, whatever its letter case and however much folder it gives."""
    by_ending = defaultdict(list)
    for number, photo in enumerate(photos):
        parts = PurePosixPath(photo.name.casefold()).parts
        for start in range(len(parts)):
            by_ending[parts[start:]].append(number)
    found = {}
    for name in names:
        parts = PurePosixPath(name.replace("\\", "/").casefold()).parts
        numbers = next(filter(None, (by_ending.get(parts[n:]) for n in range(len(parts)))), [])
        if len(numbers) > 1:
            first, second = (photos[number].name for number in numbers[:2])
            raise AgricountError(f"{source}: {name} could be {first} or {second}. Give its folder.")
        if numbers:
            found[name] = numbers[0]
    if not found:
        raise AgricountError(f"{source} names none of the flight's usable photos.")
    return found


def with_fixes(photos: list[Photo], geo: Path) -> list[Photo]:
    fixes, photos = odm.read_geo(geo), list(photos)
    for name, number in match_names(fixes, photos, geo).items():
        fix, tags = fixes[name], photos[number].tags
        sigma_m = max(fix.sigma_m or tags.sigma_m, 0.01)
        tags = replace(tags, lonlat=fix.lonlat, altitude_m=fix.altitude_m, sigma_m=sigma_m)
        if fix.angles:
            attitude = attitude_from(*fix.angles, LOOKING_DOWN)
            tags = replace(tags, attitude=attitude, tilt_sigma=2 * GIMBAL_SIGMA)
        photos[number] = replace(photos[number], tags=tags)
    return photos
