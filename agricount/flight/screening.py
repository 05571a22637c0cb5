"""Rules out photos, or a whole flight, by where the camera was."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from agricount.detection.model_file import ModelCard
from agricount.flight.intake import Intake, Photo
from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Pose
from agricount.runtime.errors import AgricountError

COARSEST = 1.6  # times the model's mm per pixel
LOWEST = 0.4  # of the flight's usual distance to the fruit
LEAST_DISTANCE_M = 0.5
NEW_VISIT = timedelta(hours=10)  # a night; the camera's clock may be in any time zone
MAX_REVISITED_SHARE = 0.2


def screen(intake: Intake, placed: list[Pose], card: ModelCard | None) -> list[Pose]:
    """The poses of the photos that are left. Without a model, any height will do."""
    _refuse_revisits(intake.folder, intake.photos, placed)
    matched = [pose for pose in placed if pose.matched] or placed
    usual_m = float(np.median([pose.distance_m for pose in matched]))
    least_m = max(LOWEST * usual_m, LEAST_DISTANCE_M)
    reasons = [
        "taken too near the ground, as at take-off or landing"
        if pose.distance_m < least_m
        else _too_high(pose, card)
        for pose in placed
    ]
    return [pose for pose, kept in zip(placed, intake.skip(reasons), strict=True) if kept]


def too_coarse(gsd_mm: float, card: ModelCard | None) -> bool:
    return bool(card and card.gsd_mm and gsd_mm > COARSEST * card.gsd_mm)


def _too_high(pose: Pose, card: ModelCard | None) -> str | None:
    gsd_mm = pose.camera.gsd_m(pose.relief.fruit_z) * 1000
    if not (card and card.gsd_mm and too_coarse(gsd_mm, card)):
        return None
    fruit_height_m = pose.relief.fruit_z - pose.relief.ground_z
    best_m = fruit_height_m + pose.distance_m * card.gsd_mm / gsd_mm
    return (
        f"taken too high to show the fruit ({gsd_mm:.1f} mm per pixel, where the model needs "
        f"{COARSEST * card.gsd_mm:.1f} or finer); fly {math.ceil(best_m * 2) / 2:g} m "
        "above the ground"
    )


def _refuse_revisits(folder: Path, photos: Sequence[Photo], placed: Sequence[Pose]) -> None:
    times: list[datetime] = [photo.tags.taken for photo in photos if photo.tags.taken]
    visits = np.cumsum([0, *(b - a > NEW_VISIT for a, b in pairwise(times))])
    if not visits[-1]:
        return
    dated = placed[: len(times)]  # undated photos are sorted last
    footprints = np.array([pose.camera.footprint(pose.relief.fruit_z) for pose in dated])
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
