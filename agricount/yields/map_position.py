"""How well a survey's map is placed on the earth, for surveys that do not all say."""

import numpy as np
import shapely

from agricount.survey.reading import SurveyFile

CONSUMER_GPS_SIGMA_M = 1.5  # assumed, on each axis
# The least errors that format 1 allowed a consumer drone: of each GPS fix, and of its height.
LEAST_FIX_NOISE_M, LEAST_HEIGHT_SIGMA_M = 0.12, 0.15
CLEARLY_BETTER = 0.7


def position_sigma_m(survey: SurveyFile) -> float:
    """The error of the whole map, east or north. Where nothing tells, it is a consumer GPS's."""
    info = survey.info
    if info.position_sigma_m is not None:
        return info.position_sigma_m
    if info.format_version == 1 and (info.settings.get("gcps") or _had_rtk(survey)):
        return 0
    return CONSUMER_GPS_SIGMA_M


def _had_rtk(survey: SurveyFile) -> bool:
    """Whether the map's scale is better known than so short a track of consumer fixes allows."""
    photos = survey.photos[survey.photos["status"] == "matched"].dropna(subset="pose")
    if len(photos) < 3:
        return False
    places = shapely.get_coordinates(photos.centroid)
    by_track = np.linalg.norm(places - places.mean(axis=0)) / LEAST_FIX_NOISE_M
    by_height = photos["height_m"].max() / LEAST_HEIGHT_SIGMA_M
    return bool(survey.info.scale_sigma < CLEARLY_BETTER / np.hypot(by_track, by_height))
