"""One pass over the inbox."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path

from agricount.batch.settings import BatchSettings, Farm
from agricount.counting.detect import detect
from agricount.crops import load_crop
from agricount.fields.polygons import polygon_file_hashes
from agricount.flight.intake import PHOTO_SUFFIXES, is_orthomosaic
from agricount.reports.season import write_season
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, file_stamp, find_files, fingerprint
from agricount.runtime.outputs import exclusive, whole_file
from agricount.yields.estimate import ENDINGS, estimate_yield

log = logging.getLogger(__name__)

PARTIAL_SUFFIXES = {".part", ".partial", ".crdownload", ".filepart", ".tmp"}
SAMPLE_SUFFIXES = {
    ".csv",
    ".tsv",
    ".txt",
    ".geojson",
    ".json",
    ".gpkg",
    ".kml",
    ".kmz",
    ".shp",
    ".zip",
}
SIDE_FILES = {"geo": "geo.txt", "gcps": "gcp_list.txt"}


@dataclass
class Outcome:
    done: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def run_batch(plan: BatchSettings) -> Outcome:
    """A flight that fails is reported, and the rest still run."""
    outcome = Outcome()
    with exclusive(plan.results / "batch"):
        for entry in _visible(plan.inbox):
            if entry.is_dir() and entry.name not in plan.farms:
                log.error("%s is not one of the farms: %s.", entry, ", ".join(plan.farms))
                outcome.failed.append(entry.name)
        for name, farm in plan.farms.items():
            finished = len(outcome.done)
            for flight in _visible(plan.inbox / name):
                if flight.is_dir() or is_orthomosaic(flight):
                    _attempt(plan, farm, flight, outcome)
            results = plan.results / name
            if len(outcome.done) > finished or not (results / "season.html").exists():
                write_season(results)
    return outcome


def _visible(folder: Path) -> list[Path]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if not entry.name.startswith((".", "@", "$", "lost+found"))]


def _attempt(plan: BatchSettings, farm: Farm, flight: Path, outcome: Outcome) -> None:
    label = flight.relative_to(plan.inbox).as_posix()
    try:
        files = (
            find_files(flight, PHOTO_SUFFIXES | PARTIAL_SUFFIXES) if flight.is_dir() else [flight]
        )
        if _still_arriving(
            [flight, *files, *{path.parent for path in files} - {flight.parent}],
            plan.settle_minutes,
        ):
            outcome.waiting.append(label)
        elif _bring_up_to_date(plan, farm, flight, files, plan.results / label / "out.gpkg"):
            outcome.done.append(label)
    except Exception as error:  # whatever one flight does, the others must get their turn
        log.error(
            "%s: %s", label, error if isinstance(error, AgricountError | OSError) else repr(error)
        )
        outcome.failed.append(label)


def _still_arriving(paths: list[Path], settle_minutes: float) -> bool:
    """Copying often keeps a photo's modification time, so its change time counts too."""
    now = time.time()
    stamps = [stamp for s in map(Path.stat, paths) for stamp in (s.st_mtime, s.st_ctime)]
    latest = max(
        (stamp for stamp in stamps if stamp <= now + 300), default=0
    )  # cameras' clocks err
    partial = any(path.suffix.lower() in PARTIAL_SUFFIXES for path in paths)
    return now - latest < (24 * 60 if partial else settle_minutes) * 60


def _bring_up_to_date(
    plan: BatchSettings, farm: Farm, flight: Path, files: list[Path], output: Path
) -> bool:
    """Whether anything had to be done. New blocks or samples redo the yield alone, which leaves
    edited detections in place."""
    profile, weights = load_crop(farm.crop, farm.model)
    sides = {key: flight / name for key, name in SIDE_FILES.items() if (flight / name).is_file()}
    stamps = [(path.relative_to(flight), file_stamp(path)) for path in (*files, *sides.values())]
    # An upgrade alone is no reason to redo a season.
    detect_key = fingerprint(
        stamps, profile, farm.model and weights and file_hash(weights), farm.height, farm.confidence
    )
    detected = not _is_done(output, "detect", detect_key, [".gpkg"])
    if detected:
        detect(
            flight,
            farm.crop,
            output,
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
        )
        _mark_done(output, "detect", detect_key)

    samples = _samples_for(farm, flight)
    calibration = None if samples else farm.calibration
    inputs = [polygon_file_hashes(path) for path in (farm.blocks, samples, calibration) if path]
    edits = [
        file_stamp(path)
        for path in (output, Path(f"{output}-wal"))
        if path.exists() and path.stat().st_size
    ]
    yield_key = fingerprint(farm, inputs, edits)
    if _is_done(output, "yield", yield_key, list(ENDINGS)):
        return detected
    estimate_yield(
        output,
        blocks=farm.blocks,
        block_field=farm.block_field,
        samples=samples,
        calibration=calibration,
        cell=farm.cell,
        fruit_mass=farm.fruit_mass,
        visible_share=None if samples or calibration else farm.visible_share,
        units=farm.units,
    )
    _mark_done(output, "yield", yield_key)
    return True


def _samples_for(farm: Farm, flight: Path) -> Path | None:
    if farm.samples is None:
        return None
    if not farm.samples.is_dir():
        raise AgricountError(
            f"samples must be a folder, with a file named after each flight: {farm.samples}"
        )
    name = (flight.name if flight.is_dir() else flight.stem).casefold()
    found = [
        path for path in find_files(farm.samples, SAMPLE_SUFFIXES) if path.stem.casefold() == name
    ]
    if len(found) > 1:
        raise AgricountError(f"Both {found[0]} and {found[1]} are its samples. Keep one.")
    return found[0] if found else None


def _is_done(output: Path, step: str, key: str, endings: list[str]) -> bool:
    marker = output.with_name(f".{step}.done")
    present = all(path.exists() for path in (marker, *map(output.with_suffix, endings)))
    return present and marker.read_text() == key


def _mark_done(output: Path, step: str, key: str) -> None:
    with whole_file(output.with_name(f".{step}.done")) as scratch:
        scratch.write_text(key)
