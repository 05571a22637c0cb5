"""Rules out photos, or a whole flight, by where the camera was."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from agricount.detection.model_file import ModelCard
from agricount.flight.photo import PosedPhoto, Skips
from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Pose
from agricount.runtime.errors import AgricountError

TOO_LOW = "taken too near the ground, as at take-off or landing"
LOWEST = 0.4  # of the flight's usual distance to the fruit
LEAST_DISTANCE_M = 0.5
NEW_VISIT = timedelta(hours=10)  # a night; the camera's clock may be in any time zone
MAX_REVISITED_SHARE = 0.2


def screen(photos: list[PosedPhoto], skips: Skips, card: ModelCard | None) -> list[PosedPhoto]:
    """The photos that were taken from a usable height. Without a model, none is too high."""
    _refuse_revisits(skips.folder, photos)
    matched = [photo for photo in photos if photo.pose.matched] or photos
    usual_m = float(np.median([photo.pose.distance_m for photo in matched]))
    least_m = max(LOWEST * usual_m, LEAST_DISTANCE_M)
    reasons = {
        photo.name: TOO_LOW if photo.pose.distance_m < least_m else _too_high(photo.pose, card)
        for photo in photos
    }
    return skips.apply(photos, reasons)


def _too_high(pose: Pose, card: ModelCard | None) -> str | None:
    if not (card and card.gsd_mm and (fault := card.too_coarse(pose.gsd_mm))):
        return None
    fruit_height_m = pose.relief.fruit_z - pose.relief.ground_z
    best_m = fruit_height_m + pose.distance_m * card.gsd_mm / pose.gsd_mm
    return f"taken too high, so it is {fault}; fly {math.ceil(best_m * 2) / 2:g} m above the ground"


def _refuse_revisits(folder: Path, photos: Sequence[PosedPhoto]) -> None:
    times: list[datetime] = [photo.tags.taken for photo in photos if photo.tags.taken]
    visits = np.cumsum([0, *(b - a > NEW_VISIT for a, b in pairwise(times))])
    if not visits[-1]:
        return
    dated = photos[: len(times)]  # undated photos are sorted last
    footprints = np.array([photo.pose.footprint for photo in dated])
    own, other = shapely.STRtree(footprints).query(shapely.centroid(footprints), "within")
    own, other = own[visits[own] != visits[other]], other[visits[own] != visits[other]]
    for rows in rows_by_label(visits[own]):
        if len(set(own[rows])) > MAX_REVISITED_SHARE * (visits == visits[own[rows[0]]]).sum():
            first, second = sorted((own[rows[0]], other[rows[0]]))
            raise AgricountError(
                f"{folder} holds two surveys of the same ground: {photos[first].name} is from "
                f"{times[first]:%Y-%m-%d} and {photos[second].name} from {times[second]:%Y-%m-%d}. "
                "Put each day's photos in a folder of its own."
            )
