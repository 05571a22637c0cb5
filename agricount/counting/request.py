"""What one run of `detect` is asked to do, in pieces that each have one job."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyproj
import shapely

from agricount import __version__
from agricount.crops import Crop
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import Model
from agricount.fields.blocks import Blocks
from agricount.flight import odm
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.geometry.boxes import Boxes
from agricount.geometry.shots import Canopy
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint, read_text
from agricount.runtime.store import Store
from agricount.runtime.workers import Workers
from agricount.survey.reading import SurveyFile
from agricount.survey.writing import Surveyed

MAX_HEIGHT_M = 10_000


@dataclass(frozen=True)
class Found:
    """Boxes in the pixels of a photo as stored, and its picture if that had to be decoded."""

    boxes: Boxes
    rgb: np.ndarray | None = None
    shrink: int = 1  # of `rgb`


Finder = Callable[[PosedPhoto, np.ndarray], Found]  # it need look only in the (n, 4) windows


class BoxSource(Protocol):
    """Where boxes come from: our own detector, or the files of another."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def model(self) -> Model | None: ...

    @property
    def confidence(self) -> float | None: ...

    @property
    def key(self) -> str:
        """Changes when the boxes in the same photos would."""

    def warm_up(self, workers: Workers) -> None:
        """Starts any slow preparation, which then runs beside the registration."""

    def lacking(self, photos: Sequence[Photo], skips: Skips) -> dict[str, str]:
        """The reason, by name, for each photo that it has no answer for."""

    def finder(self, photo: Photo, workers: Workers) -> Finder:
        """What a worker calls to get the photo's boxes. It is asked after `lacking`."""

    def raster_detector(self, workers: Workers) -> DetectorSpec:
        """The detector to run on an orthomosaic. Raises AgricountError if there is none."""


@dataclass(frozen=True)
class Placing:
    """All that the poses depend on, besides the photos."""

    canopy: Canopy
    height_m: float | None = None
    geo: Path | None = None
    gcps: Path | None = None

    def __post_init__(self) -> None:
        if (
            self.height_m is not None
            and not self.canopy.fruit_height_m < self.height_m < MAX_HEIGHT_M
        ):
            raise AgricountError("--height is in metres above the ground, and must clear the crop.")

    @classmethod
    def of(cls, survey: SurveyFile) -> "Placing":
        """As it was for a finished survey. Format 1 names its side files without their folder."""
        info, paths = survey.info, {}
        for option in "geo", "gcps":
            if name := info.settings.get(option):
                paths[option] = Path(info.input, info.settings.get(f"{option}_path") or name)
                if not paths[option].is_file():
                    raise AgricountError(
                        f"{survey.path} was made with --{option} {name}, which is not at "
                        f"{paths[option]}. Run `agricount detect` with it."
                    )
        return cls(Canopy.of(info.crop_profile), info.settings.get("height_m"), **paths)

    @property
    def key(self) -> str:
        texts = [path and read_text(path, odm.MAX_FILE_MB) for path in (self.geo, self.gcps)]
        return fingerprint(self.canopy, self.height_m and float(self.height_m), texts)


class Imagery(Protocol):
    """What is to be counted: a flight's photos, or an orthomosaic."""

    @property
    def path(self) -> Path: ...

    @property
    def placing(self) -> Placing: ...

    @property
    def pixels_hash(self) -> str:
        """Of the bytes of its files."""

    @property
    def key(self) -> str:
        """Changes when the same boxes would give other detections."""

    def survey(self, request: "Request", draft: Path, store: Store) -> Surveyed:
        """Writes the detections, photos, coverage and pictures into a new GeoPackage."""


@dataclass(frozen=True)
class BlocksFile:
    """The user's blocks, which can be read once the site's CRS is known."""

    path: Path | None
    name_field: str | None = None

    def read(self, crs: pyproj.CRS, flown: shapely.Geometry) -> Blocks | None:
        blocks = self.read_early(crs, flown)
        return blocks and blocks.without_overlaps(self.path, flown)

    def read_early(self, crs: pyproj.CRS, near: shapely.Geometry) -> Blocks | None:
        """The blocks as drawn, while the flown ground is known only to be somewhere `near`."""
        if self.path is None:
            return None
        blocks = Blocks.overlapping(self.path, crs, self.name_field)
        blocks.require_some_within(near, self.path)
        return blocks

    def or_whole(
        self, blocks: Blocks | None, coverage: shapely.Geometry, crs: pyproj.CRS
    ) -> Blocks:
        """The blocks that were read, checked against the ground seen; or one for all of it."""
        if blocks is None:
            return Blocks.whole(coverage, crs)
        blocks.require_some_within(coverage, self.path)
        return blocks


@dataclass(frozen=True)
class Request:
    """The detections depend on `imagery` and `source` alone. The rest may change with no count."""

    imagery: Imagery
    source: BoxSource
    crop: Crop
    blocks: BlocksFile
    strict: bool = False

    @property
    def key(self) -> str:
        return fingerprint(__version__, self.imagery.key, self.source.key)

    @property
    def settings(self) -> dict[str, Any]:
        """The options, as the `survey` table records them."""
        placing, model = self.imagery.placing, self.source.model
        files = {"blocks": self.blocks.path, "geo": placing.geo, "gcps": placing.gcps}
        settings: dict[str, Any] = {option: path and path.name for option, path in files.items()}
        for option, path in (files | {"model": model.path if model else None}).items():
            settings[f"{option}_path"] = path and storable_path(path)
        return settings | {"confidence": self.source.confidence, "height_m": placing.height_m}

    def enforce_strict(self, problems: Mapping[str, str]) -> None:
        """`problems` has a reason for each photo that was skipped or could not be matched."""
        if self.strict and problems:
            name, reason = next(iter(problems.items()))
            others = f" {len(problems) - 1} more photos have problems." if len(problems) > 1 else ""
            raise AgricountError(f"{name}: {reason}.{others} Mend or remove it, or drop --strict.")


def storable_path(path: Path) -> str:
    """An absolute path as valid Unicode, which a file's name need not be."""
    return str(path.absolute()).encode(errors="replace").decode()
