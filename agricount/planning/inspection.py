"""`inspect`: whether a flight is usable, judged from its tags alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyproj
import shapely

from agricount.crops import Crop
from agricount.detection.model_file import ModelCard
from agricount.fields.blocks import Blocks
from agricount.flight.intake import find_photos, is_orthomosaic, take_in
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.flight.screening import screen
from agricount.flight.tagged_shots import shots_of, site_crs
from agricount.geometry.shots import Canopy, Pose, Relief, Shot
from agricount.planning.plan_file import StoredPlan
from agricount.planning.remaining import Visits, missing_stations, plan_remaining
from agricount.runtime.errors import AgricountError
from agricount.yields.spread import spreads_across

LOW_OVERLAP = 0.3


@dataclass
class Inspection:
    """`problems` make the input unusable, and `advice` does not.

    `no_tonnage` names blocks, `missing_stations` has the numbers of those that each block lacks,
    and `remaining` lists the missions that were written for them. Each is None if not checked.
    """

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
    no_tonnage: list[str] | None = None
    missing_stations: dict[str, list[int]] | None = None
    remaining: list[Path] | None = None


@dataclass(frozen=True)
class Aim:
    """What the flight was meant to cover: a file of blocks, a plan's folder, both or neither."""

    blocks: Path | None = None
    block_field: str | None = None
    plan: Path | None = None


def inspect(
    input: Path,
    crop: Crop,
    card: ModelCard | None,
    height_m: float | None = None,
    geo: Path | None = None,
    aim: Aim | None = None,
) -> Inspection:
    """Judges photos or an orthomosaic. With a plan, it also writes missions for what is left."""
    found, aim = Inspection(), aim or Aim()
    try:
        if not is_orthomosaic(input):
            _inspect_flight(found, input, crop, card, height_m, geo, aim)
        elif aim.blocks or aim.plan:
            raise AgricountError("--blocks and --plan are for a folder of photos.")
        else:
            _inspect_raster(found, input, card)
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
    aim: Aim,
) -> None:
    plan = StoredPlan.read(aim.plan) if aim.plan else None
    skips = Skips(folder)
    photos = take_in(find_photos(folder), skips, geo)
    found.skipped, found.photos = skips.reasons, len(photos)
    found.dates = sorted({str(p.tags.taken.date()) for p in photos if p.tags.taken})
    crs = plan.blocks.crs if plan else site_crs(photos)
    shots = shots_of(photos, crs, height_m)
    if plan:
        shots = _over_planned_ground(plan, photos, shots, height_m, folder)
    found.rtk = all(shot.survey_grade for shot in shots)
    if not found.rtk:
        found.advice.append(
            "Without RTK or --gcps, the whole map may be shifted by a metre or more."
        )
    heights = [shot.height_m for shot in shots if shot.height_m]
    if len(heights) < len(shots) / 2:
        message = "The tags give no height above the ground: fly with overlap, or give --height."
        (found.advice if len(shots) > 2 and not aim.blocks else found.problems).append(message)
        return
    found.height_m = float(np.median(heights))
    posed = [p.with_pose(_by_tags(shot, crop)) for p, shot in zip(photos, shots, strict=True)]
    found.gsd_mm = float(np.median([photo.pose.gsd_mm for photo in posed]))
    posed = screen(posed, skips, card)
    footprints = np.array([photo.pose.footprint for photo in posed])
    seen = shapely.union_all(footprints)
    found.photos, found.area_m2 = len(posed), seen.area
    shared = shapely.area(shapely.intersection(footprints[1:], footprints[:-1])) / shapely.area(
        footprints[1:]
    )
    found.overlap = float(np.median(shared)) if len(shared) else 0.0
    if found.overlap < LOW_OVERLAP and not height_m:
        found.advice.append(
            "With so little overlap, density rests on the height: measure it, and give --height."
        )
    photo_m2 = float(np.median(shapely.area(footprints)))
    if blocks := _blocks_of(aim, plan, crs, seen):
        found.no_tonnage = [
            name for name, block in blocks.items() if not spreads_across(block, seen, photo_m2)
        ]
    if plan:
        _check_plan(found, plan, posed)


def _over_planned_ground(
    plan: StoredPlan,
    photos: Sequence[Photo],
    shots: Sequence[Shot],
    height_m: float | None,
    folder: Path,
) -> list[Shot]:
    """The shots with their heights above the ground, where tags give them above the take-off."""
    xy = np.array([shot.camera.position[:2] for shot in shots])
    visits = Visits.of(plan, np.nan_to_num(xy, posinf=0, neginf=0))  # inf is far off the map
    if (visits.station < 0).all():
        raise AgricountError(f"No photo in {folder} is at a station of the plan in {plan.folder}.")
    above_take_off_m = np.array([photo.tags.above_takeoff_m for photo in photos], float)
    heights = np.nan_to_num(above_take_off_m - visits.ground_m, nan=plan.setup.shooting.height_m)
    pairs = zip(shots, heights.tolist(), strict=True)
    return [replace(shot, stated_height_m=height_m or own_m) for shot, own_m in pairs]


def _blocks_of(
    aim: Aim, plan: StoredPlan | None, crs: pyproj.CRS, seen: shapely.Geometry
) -> dict[str, shapely.Geometry]:
    """The polygons of the blocks that were given, or else of the plan's, by name."""
    if aim.blocks:
        blocks = Blocks.read(aim.blocks, crs, aim.block_field, seen)
        blocks.require_some_within(seen, aim.blocks)
        return dict(zip(blocks.names, blocks.polygons, strict=True))
    return dict(zip(plan.blocks["name"], plan.blocks.geometry, strict=True)) if plan else {}


def _check_plan(found: Inspection, plan: StoredPlan, photos: Sequence[PosedPhoto]) -> None:
    missing = missing_stations(plan, np.array([p.pose.camera.position[:2] for p in photos]))
    found.missing_stations = {}
    for station in sorted(missing, key=lambda station: (station.block, station.number)):
        found.missing_stations.setdefault(station.block, []).append(station.number)
    found.remaining = plan_remaining(plan, missing)


def _by_tags(shot: Shot, crop: Crop) -> Pose:
    ground_z = shot.camera.position[2] - (shot.height_m or 0)
    return Pose(shot.camera, Relief.assumed(ground_z, Canopy.of(crop)), scale_sigma=0)
