"""The flights that lie in the inbox, and the samples that go with them."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from agricount.batch.settings import BatchSettings, Farm
from agricount.flight.intake import PHOTO_SUFFIXES, is_orthomosaic
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files
from agricount.runtime.sheets import SHEET_SUFFIXES
from agricount.survey.endings import Ending
from agricount.yields.sample_sheet import is_filled_in

PARTIAL_SUFFIXES = {".part", ".partial", ".crdownload", ".filepart", ".tmp"}
PARTIAL_WAIT_MINUTES = 24 * 60
CLOCK_SLACK_S = 300  # a time further ahead than this comes from a camera's wrong clock
SAMPLE_SUFFIXES = SHEET_SUFFIXES | {".geojson", ".json", ".gpkg", ".kml", ".kmz", ".shp", ".zip"}


@dataclass(frozen=True)
class InboxFlight:
    """A folder of photos or a GeoTIFF, and the `survey` that is made of it."""

    path: Path
    survey: Path
    farm: Farm

    @property
    def label(self) -> str:
        return f"{self.path.parent.name}/{self.path.name}"

    def files(self) -> list[Path]:
        if not self.path.is_dir():
            return [self.path]
        return find_files(self.path, PHOTO_SUFFIXES | PARTIAL_SUFFIXES)

    def is_arriving(self, settle_minutes: float) -> bool:
        """Copying often keeps a photo's modification time, so its change time counts too."""
        files, now = self.files(), time.time()
        paths = {self.path, *files, *(path.parent for path in files)} - {self.path.parent}
        stamps = [stamp for s in map(Path.stat, paths) for stamp in (s.st_mtime, s.st_ctime)]
        latest = max((stamp for stamp in stamps if stamp <= now + CLOCK_SLACK_S), default=0)
        is_partial = any(path.suffix.lower() in PARTIAL_SUFFIXES for path in paths)
        return now - latest < 60 * (PARTIAL_WAIT_MINUTES if is_partial else settle_minutes)

    def samples(self) -> Path | None:
        """The file named after the flight, or else its own sheet of plots, once it is filled in."""
        name = _flight_name(self.path.name)
        found = [path for path in sample_files(self.farm) if path.stem.casefold() == name]
        if len(found) > 1:
            raise AgricountError(f"Both {found[0]} and {found[1]} are its samples. Keep one.")
        if found:
            return found[0]
        sheet = self.survey.with_suffix(Ending.PLOT_SHEET)
        return sheet if sheet.is_file() and is_filled_in(sheet) else None


def flights_of(plan: BatchSettings, name: str) -> list[InboxFlight]:
    return [
        InboxFlight(path, plan.results / name / path.name / "out.gpkg", plan.farms[name])
        for path in visible_entries(plan.inbox / name)
        if path.is_dir() or is_orthomosaic(path)
    ]


def visible_entries(folder: Path) -> list[Path]:
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    return [entry for entry in entries if not entry.name.startswith((".", "@", "$", "lost+found"))]


def sample_files(farm: Farm) -> list[Path]:
    if farm.samples is None:
        return []
    if not farm.samples.is_dir():
        raise AgricountError(
            f"samples must be a folder, with a file named after each flight: {farm.samples}"
        )
    files = find_files(farm.samples, SAMPLE_SUFFIXES)
    return [path for path in files if not path.name.startswith("~$")]  # Excel's lock files


def unmatched_samples(farm: Farm, flights: Collection[Path]) -> list[Path]:
    """The farm's samples files that are named after none of these flights."""
    names = {_flight_name(flight.name) for flight in flights}
    return [path for path in sample_files(farm) if path.stem.casefold() not in names]


def _flight_name(entry: str) -> str:
    return entry.casefold().removesuffix(".tif").removesuffix(".tiff")
