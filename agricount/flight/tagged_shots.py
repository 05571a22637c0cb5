"""Puts each photo's camera on the site's map, where its tags say that it was."""

from collections.abc import Sequence

import numpy as np
import pyproj

from agricount.fields import site
from agricount.flight.photo import Photo, lonlats
from agricount.flight.tags import LOOKING_DOWN, attitude_from
from agricount.geometry.camera import Camera, turn
from agricount.geometry.shots import SURVEY_GRADE_M, Shot

MIN_HEIGHT_M = 1.0
TAKEOFF_SIGMA_M, STATED_HEIGHT_SIGMA_M = 0.5, 0.1


def site_crs(photos: Sequence[Photo]) -> pyproj.CRS:
    return site.utm_crs(*site.central_point(*lonlats(photos)))


def shots_of(photos: Sequence[Photo], crs: pyproj.CRS, height_m: float | None) -> list[Shot]:
    """`height_m` is the user's word on the height above the ground."""
    tags = [photo.tags for photo in photos]
    xy, true_north = site.to_map(crs, *lonlats(photos))
    barometer, altitude = np.array([(t.above_takeoff_m, t.altitude_m) for t in tags], float).T
    # Altitudes give differences only. They are tied to the take-off level, or else to the ground.
    level = _median(altitude - barometer, _median(altitude, 0) - (height_m or 0))
    altitude, typical = altitude - level, _median(barometer, height_m or 0)
    shots = []
    for n, tag in enumerate(tags):
        if tag.sigma_m <= SURVEY_GRADE_M and tag.altitude_m is not None:
            z, sigma_z = altitude[n], tag.sigma_m
        elif tag.above_takeoff_m is not None:
            z, sigma_z = barometer[n], 0.4
        else:
            z, sigma_z = (typical, 10.0) if tag.altitude_m is None else (altitude[n], 4.0)
        has_attitude = tag.attitude is not None
        level_view = attitude_from(tag.heading_deg or 0, 0, 0, LOOKING_DOWN)
        attitude = turn(true_north[n]) @ (level_view if tag.attitude is None else tag.attitude)
        shot = Shot(
            Camera(tag.lens, np.append(xy[n], z), attitude),
            tag.sigma_m,
            sigma_z,
            tag.tilt_sigma,
            has_attitude,
            has_attitude or tag.heading_deg is not None,
            height_m or (tag.above_takeoff_m if barometer[n] > MIN_HEIGHT_M else None),
            STATED_HEIGHT_SIGMA_M if height_m else TAKEOFF_SIGMA_M,
        )
        shots.append(shot)
    return shots


def _median(values: np.ndarray, default: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else default
