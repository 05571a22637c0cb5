"""Puts each photo's camera on the site's map, where its tags say that it was."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pyproj

from agricount.fields import site
from agricount.flight.photo import Photo, lonlats
from agricount.flight.tags import LOOKING_DOWN, Tags, attitude_from
from agricount.geometry.camera import Camera, turn
from agricount.geometry.shots import BAROMETER_SIGMA_M, SURVEY_GRADE_M, Shot

TAKEOFF_SIGMA_M, STATED_HEIGHT_SIGMA_M = 0.5, 0.1
GPS_ALTITUDE_SIGMA_M, NO_ALTITUDE_SIGMA_M = 4.0, 10.0
BATTERY_CHANGE = timedelta(minutes=3)
NEW_TAKE_OFF_M = 1.5  # a step in the take-off point's altitude, beyond the tags' own noise


def site_crs(photos: Sequence[Photo]) -> pyproj.CRS:
    """The UTM zone of the flight."""
    return site.utm_crs(*site.central_point(*lonlats(photos)))


def shots_of(photos: Sequence[Photo], crs: pyproj.CRS, height_m: float | None) -> list[Shot]:
    """A shot for each photo. `height_m` is the user's word on the height above the ground."""
    tags = [photo.tags for photo in photos]
    xy, true_north = site.to_map(crs, *lonlats(photos))
    barometer, altitude = np.array([(t.above_takeoff_m, t.altitude_m) for t in tags], float).T
    sorties = _sorties(tags, take_off_m=altitude - barometer)
    # Altitudes give differences only. They are tied to the take-off level, or else to the ground.
    altitude -= _median(altitude - barometer, _median(altitude, 0) - (height_m or 0))
    typical_z = _median(barometer, height_m or 0)
    shots = []
    for n, tag in enumerate(tags):
        z, sigma_z_m = _best_z(tag, altitude[n], typical_z)
        attitude = tag.attitude
        if attitude is None:
            attitude = attitude_from(tag.heading_deg or 0, 0, 0, LOOKING_DOWN)
        shot = Shot(
            Camera(tag.lens, np.append(xy[n], z), turn(true_north[n]) @ attitude),
            sigma_xy_m=tag.sigma_m,
            sigma_z_m=sigma_z_m,
            tilt_sigma=tag.tilt_sigma,
            has_attitude=tag.attitude is not None,
            has_heading=tag.attitude is not None or tag.heading_deg is not None,
            stated_height_m=height_m or tag.above_takeoff_m,
            height_sigma_m=STATED_HEIGHT_SIGMA_M if height_m else TAKEOFF_SIGMA_M,
            sortie=sorties[n],
        )
        shots.append(shot)
    return shots


def _best_z(tags: Tags, altitude_m: float, typical_z: float) -> tuple[float, float]:
    """The camera's z and its error: by RTK, the barometer or GPS, in that order."""
    if tags.altitude_m is not None and tags.sigma_m <= SURVEY_GRADE_M:
        return altitude_m, tags.sigma_m
    if tags.above_takeoff_m is not None:
        return tags.above_takeoff_m, BAROMETER_SIGMA_M
    if tags.altitude_m is not None:
        return altitude_m, GPS_ALTITUDE_SIGMA_M
    return typical_z, NO_ALTITUDE_SIGMA_M


def _sorties(tags: Sequence[Tags], take_off_m: np.ndarray) -> list[int]:
    """A number for each photo, which rises wherever the drone may have landed and taken off."""
    paused = [
        bool(first.taken and second.taken and second.taken - first.taken > BATTERY_CHANGE)
        for first, second in pairwise(tags)
    ]
    moved = abs(np.diff(take_off_m)) > NEW_TAKE_OFF_M
    return [0, *np.cumsum(np.logical_or(paused, moved)).tolist()]


def _median(values: np.ndarray, default: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else default
