"""The settings of one `detect`, and what its two kinds of input both produce."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from agricount import __version__
from agricount.counting.given_boxes import GivenBoxes
from agricount.crops import Crop
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import ModelCard
from agricount.fields.blocks import Blocks
from agricount.flight import odm
from agricount.flight.intake import find_photos, photo_name
from agricount.geometry.orthophoto import Canvas
from agricount.geometry.shots import Canopy
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, file_stamp, fingerprint, read_text
from agricount.survey.reading import SurveyInfo
from agricount.survey.writing import SurveyWriter

OVERVIEW_PX = 1400
RASTER_SUFFIXES = {".tif", ".tiff", ".vrt"}


@dataclass(frozen=True)
class Job:
    input: Path
    files: Sequence[Path]
    crop: Crop
    source: DetectorSpec | GivenBoxes
    blocks: Path | None
    block_field: str | None
    height_m: float | None
    geo: Path | None
    gcps: Path | None
    strict: bool

    def __post_init__(self) -> None:
        if self.height_m is not None and not self.crop.fruit_height_m < self.height_m < 1e4:
            raise AgricountError("--height is in metres above the ground, and must clear the crop.")
        for path in self.blocks, self.geo, self.gcps:
            if path and not path.exists():
                raise AgricountError(f"{path} does not exist.")

    @property
    def card(self) -> ModelCard | None:
        return self.source.model.card if isinstance(self.source, DetectorSpec) else None

    @property
    def classes(self) -> tuple[str, ...]:
        source = self.source
        return source.classes if isinstance(source, GivenBoxes) else source.model.card.classes

    @cached_property
    def geometry_key(self) -> str:
        """With the photos' own keys, this settles every pose."""
        side_files = [path and read_text(path, odm.MAX_FILE_MB) for path in (self.geo, self.gcps)]
        return fingerprint(__version__, Canopy.of(self.crop), self.height_m, side_files)

    @cached_property
    def count_key(self) -> str:
        source = self.source
        if isinstance(source, GivenBoxes):
            files = [(photo_name(path, source.folder), file_stamp(path)) for path in source.files]
            return fingerprint(self.geometry_key, files, source.confidence)
        return fingerprint(self.geometry_key, source.model.sha256, source.confidence, source.device)

    @cached_property
    def inputs_hash(self) -> str:
        folder = self.input if self.input.is_dir() else None
        files = [(photo_name(path, folder or path), file_stamp(path)) for path in self.files]
        blocks = self.blocks and polygon_file_hashes(self.blocks)
        return fingerprint(self.count_key, files, self.crop.model_dump(), blocks, self.block_field)

    def read_blocks(self, crs: pyproj.CRS, near: shapely.Geometry) -> Blocks | None:
        if self.blocks is None:
            return None
        blocks = Blocks.read(self.blocks, crs, self.block_field, near)
        blocks.require_some_within(near, self.blocks)
        return blocks

    def finish(
        self,
        writer: SurveyWriter,
        photos: gpd.GeoDataFrame,
        coverage: shapely.Geometry,
        overview: tuple[Canvas, np.ndarray],
        dates: set[date],
        **quality: Any,
    ) -> None:
        if writer.blocks:
            writer.blocks.require_some_within(coverage, self.blocks)
        model = self.source.model if isinstance(self.source, DetectorSpec) else None
        named = {"blocks": self.blocks, "geo": self.geo, "gcps": self.gcps}
        info = SurveyInfo(
            version=__version__,
            crop_profile=self.crop,
            model=model.path.stem if model else "boxes from another detector",
            model_sha256=model.sha256 if model else "",
            model_card=self.card,
            classes=self.classes,
            settings={name: path and path.name for name, path in named.items()}
            | {
                "confidence": self.source.confidence or (model and model.card.confidence),
                "height_m": self.height_m,
            },
            input=str(self.input.absolute()).encode(errors="replace").decode(),
            inputs_hash=self.inputs_hash,
            capture_dates=",".join(map(str, sorted(dates))),
            **quality,
        )
        writer.finish(photos, coverage, overview, info)


def is_orthomosaic(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in RASTER_SUFFIXES


def input_files(path: Path) -> list[Path]:
    if not is_orthomosaic(path):
        return find_photos(path)
    from agricount.imagery.raster import Raster  # a flight of photos never needs rasterio

    return list(Raster.open(path).files)


def overview_canvas(coverage: shapely.Geometry) -> Canvas:
    west, south, east, north = coverage.bounds
    return Canvas.over(coverage.bounds, max(east - west, north - south) / OVERVIEW_PX)


def polygon_file_hashes(path: Path) -> list[str]:
    """A Shapefile keeps its names and its CRS in files beside it."""
    endings = (".dbf", ".prj", ".DBF", ".PRJ") if path.suffix.lower() == ".shp" else ()
    return [file_hash(part) for part in (path, *map(path.with_suffix, endings)) if part.is_file()]
