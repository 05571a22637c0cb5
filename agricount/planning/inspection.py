"""`inspect`: whether a flight is usable, judged from its tags alone."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from agricount.crops import Crop
from agricount.detection.model_file import ModelCard
from agricount.flight.intake import find_photos, is_orthomosaic, take_in
from agricount.flight.photo import Skips
from agricount.flight.screening import screen
from agricount.flight.tagged_shots import shots_of, site_crs
from agricount.geometry.shots import Canopy, Pose, Relief, Shot
from agricount.runtime.errors import AgricountError

LOW_OVERLAP = 0.3


@dataclass
class Inspection:
    """`problems` make the input unusable, and `advice` does not."""

    photos: int = 0
    dates: list[str] = field(default_factory=list)
    height_m: float | None = None
    gsd_mm: float | None = None
    overlap: float | None = None
    area_m2: float | None = None
    rtk: bool = False
    skipped: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def inspect(
    input: Path,
    crop: Crop,
    card: ModelCard | None,
    height_m: float | None = None,
    geo: Path | None = None,
) -> Inspection:
    found = Inspection()
    try:
        if is_orthomosaic(input):
            _inspect_raster(found, input, card)
        else:
            _inspect_flight(found, input, crop, card, height_m, geo)
    except AgricountError as error:
        found.problems.append(str(error))
    return found


def _inspect_raster(found: Inspection, path: Path, card: ModelCard | None) -> None:
    from agricount.counting.orthomosaic import require_fine_enough
    from agricount.imagery.raster import Raster

    raster = Raster.open(path)
    found.photos, found.gsd_mm = 1, max(raster.gsd_mm)
    found.dates = [str(raster.taken)] if raster.taken else []
    found.area_m2 = float(np.prod(np.multiply(raster.size, raster.gsd_mm)) / 1e6)
    if card:
        require_fine_enough(raster, card)


def _inspect_flight(
    found: Inspection,
    folder: Path,
    crop: Crop,
    card: ModelCard | None,
    height_m: float | None,
    geo: Path | None,
) -> None:
    skips = Skips(folder)
    photos = take_in(find_photos(folder), skips, geo)
    found.skipped, found.photos = skips.reasons, len(photos)
    found.dates = sorted({str(p.tags.taken.date()) for p in photos if p.tags.taken})
    shots = shots_of(photos, site_crs(photos), height_m)
    found.rtk = all(shot.survey_grade for shot in shots)
    if not found.rtk:
        found.advice.append(
            "Without RTK or --gcps, the whole map may be shifted by a metre or more."
        )
    heights = [shot.height_m for shot in shots if shot.height_m]
    if len(heights) < len(shots) / 2:
        message = "The tags give no height above the ground: fly with overlap, or give --height."
        (found.advice if len(shots) > 2 else found.problems).append(message)
        return
    found.height_m = float(np.median(heights))
    posed = [p.with_pose(_by_tags(shot, crop)) for p, shot in zip(photos, shots, strict=True)]
    found.gsd_mm = float(np.median([photo.pose.gsd_mm for photo in posed]))
    posed = screen(posed, skips, card)
    footprints = np.array([photo.pose.footprint for photo in posed])
    found.photos, found.area_m2 = len(posed), shapely.union_all(footprints).area
    shared = shapely.area(shapely.intersection(footprints[1:], footprints[:-1])) / shapely.area(
        footprints[1:]
    )
    found.overlap = float(np.median(shared)) if len(shared) else 0.0
    if found.overlap < LOW_OVERLAP and not height_m:
        found.advice.append(
            "With so little overlap, density rests on the height: measure it, and give --height."
        )


def _by_tags(shot: Shot, crop: Crop) -> Pose:
    ground_z = shot.camera.position[2] - (shot.height_m or 0)
    return Pose(shot.camera, Relief.assumed(ground_z, Canopy.of(crop)), scale_sigma=0)
