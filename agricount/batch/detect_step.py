"""Runs `detect` on a flight, unless nothing that a person chose has changed."""

from pathlib import Path

from agricount.batch.inbox import InboxFlight
from agricount.batch.markers import Marker, marker_path
from agricount.batch.settings import BatchSettings
from agricount.counting.detect import detect
from agricount.crops import SHIPPED, load_crop, shipped_crops
from agricount.runtime.files import file_hash, file_stamp, fingerprint
from agricount.survey.reading import SurveyFile

STEP = "detect"
SIDE_FILES = {"geo": "geo.txt", "gcps": "gcp_list.txt"}


def update_survey(plan: BatchSettings, flight: InboxFlight) -> bool:
    """Whether the flight had to be counted."""
    farm, folder = flight.farm, flight.path
    sides = {key: folder / name for key, name in SIDE_FILES.items() if (folder / name).is_file()}
    files, chosen = [*flight.files(), *sides.values()], _chosen_files(flight)
    key = fingerprint(
        [(path.relative_to(folder), file_stamp(path)) for path in files],
        [file_hash(path) for path in chosen],
        [farm.crop and Path(farm.crop).name, farm.height, farm.confidence],
    )
    recorded = Marker.read(flight.survey, STEP).inputs if flight.survey.exists() else None
    if recorded == key:
        return False
    is_counted = False
    if recorded or not _predates_markers(flight, [*files, *chosen]):
        is_counted = not detect(
            folder,
            farm.crop,
            flight.survey,
            model=farm.model,
            blocks=farm.blocks,
            block_field=farm.block_field,
            height=farm.height,
            geo=sides.get("geo"),
            gcps=sides.get("gcps"),
            confidence=farm.confidence,
            device=plan.device,
            workers=plan.workers,
            scheduler=plan.scheduler,
        ).up_to_date
    Marker(inputs=key).write(flight.survey, STEP)
    return is_counted


def _chosen_files(flight: InboxFlight) -> list[Path]:
    """The farm's own profile and weights. An upgrade of the defaults does not redo a season."""
    farm = flight.farm
    weights = load_crop(farm.crop, farm.model)[1]
    files = [Path(farm.crop)] if farm.crop and farm.crop.lower() not in shipped_crops() else []
    if weights and (farm.model or weights.parent != SHIPPED):
        files.append(weights)
    return files


def _predates_markers(flight: InboxFlight, inputs: list[Path]) -> bool:
    """Whether release 0.1.0 counted the flight as it is now. Its keys cannot be made again."""
    marker, farm = marker_path(flight.survey, STEP), flight.farm
    if not (marker.exists() and flight.survey.exists()):
        return False
    survey = SurveyFile.open(flight.survey)
    info = survey.info
    return (
        info.format_version == 1
        and len(survey.photos) == len(flight.files())
        and all(path.stat().st_mtime <= marker.stat().st_mtime for path in inputs)
        and info.crop_profile.name == load_crop(farm.crop, farm.model)[0].name
        and (not farm.model or Path(farm.model).stem == Path(info.model).stem)
        and info.settings.get("height_m") == farm.height
        and farm.confidence in (None, info.settings.get("confidence"))
    )
