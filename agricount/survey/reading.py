"""Reads a survey's GeoPackage as it is now, edits included. It never writes to it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from agricount.crops import Crop
from agricount.detection.model_file import ModelCard
from agricount.fields.blocks import WHOLE_SURVEY, Blocks, as_text
from agricount.geometry.shots import Pose
from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

FORMAT_VERSION = 1
BATCH_ROWS = 250_000
JSON_FIELDS = "crop_profile", "model_card", "classes", "settings"


class SurveyInfo(Checked):
    """The one row of the `survey` table."""

    format_version: int = FORMAT_VERSION
    version: str
    crop_profile: Crop
    model: str
    model_sha256: str
    model_card: ModelCard | None
    classes: tuple[str, ...]
    settings: dict[str, Any]
    input: str
    inputs_hash: str
    capture_dates: str  # ISO dates, with commas between; empty if the input has none
    scale_sigma: float  # of lengths on the map, as a share
    residual_px: float  # the median miss of a tie point
    unverified_share: float  # of the count: from overlapping photos that could not be matched

    @property
    def dates(self) -> list[date]:
        return [date.fromisoformat(day) for day in self.capture_dates.split(",") if day]

    @property
    def date_text(self) -> str:
        return " to ".join(dict.fromkeys(map(str, self.dates[:1] + self.dates[-1:]))) or "unknown"

    def to_row(self) -> pd.DataFrame:
        values = self.model_dump(mode="json")
        values |= {field: json.dumps(values[field], ensure_ascii=False) for field in JSON_FIELDS}
        return pd.DataFrame([values])


@dataclass(frozen=True)
class SurveyFile:
    path: Path
    info: SurveyInfo

    @classmethod
    def open(cls, path: Path) -> "SurveyFile":
        if not path.is_file():
            raise AgricountError(f"{path} does not exist. Make it with `agricount detect`.")
        try:
            row = pyogrio.read_dataframe(path, layer="survey").to_dict("records")[0]
            if row["format_version"] > FORMAT_VERSION:
                raise AgricountError(f"{path} is from a newer agricount. Upgrade to read it.")
            row |= {field: json.loads(row[field]) for field in JSON_FIELDS}
        except (DataSourceError, DataLayerError, LookupError, ValueError, TypeError) as error:
            raise AgricountError(
                f"{path} is damaged, or was not made by `agricount detect`."
            ) from error
        return cls(path, SurveyInfo.parse({k: row.get(k) for k in SurveyInfo.model_fields}, path))

    def layer(self, name: str, **options: Any) -> gpd.GeoDataFrame:
        try:
            return pyogrio.read_dataframe(self.path, layer=name, **options)
        except DataLayerError as error:
            raise AgricountError(
                f"{self.path}: its `{name}` layer cannot be read: {error}"
            ) from error

    def has_layer(self, name: str) -> bool:
        return name in pyogrio.list_layers(self.path)[:, 0]

    @cached_property
    def _coverage_layer(self) -> gpd.GeoDataFrame:
        return self.layer("coverage")

    @property
    def crs(self) -> pyproj.CRS:
        return self._coverage_layer.crs

    @cached_property
    def coverage(self) -> shapely.Geometry:
        return self._coverage_layer.make_valid().union_all()

    @cached_property
    def photos(self) -> gpd.GeoDataFrame:
        return self.layer("photos")

    def poses(self) -> dict[str, Pose]:
        used = self.photos.dropna(subset="pose")
        return dict(zip(used["photo"], map(Pose.from_json, used["pose"]), strict=True))

    def blocks(self, path: Path | None = None, name_field: str | None = None) -> Blocks:
        """From `path`, or else those that the survey holds."""
        blocks = Blocks.read(path or self.path, self.crs, name_field, self.coverage)
        unedited = np.isclose(blocks.frame.area.sum(), self.coverage.area)
        if path is None and blocks.names == [WHOLE_SURVEY] and unedited:
            return replace(blocks, drawn=False)
        blocks.require_some_within(self.coverage, path or self.path)
        return blocks

    def points(
        self, layer: str, columns: Sequence[str]
    ) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        """Batches of (n, 2) positions and their fields. Rows without a position are left out."""
        if not self.has_layer(layer):
            raise AgricountError(f"{self.path} has lost its `{layer}` layer.")
        options = {"columns": columns, "batch_size": BATCH_ROWS, "use_pyarrow": True}
        with pyogrio.open_arrow(self.path, layer=layer, **options) as (meta, batches):
            if self.crs != pyproj.CRS(meta["crs"]):
                raise AgricountError(
                    f"{self.path}: `{layer}` is no longer in the CRS of `coverage`."
                )
            for batch in batches:
                wkb = batch[meta["geometry_name"]].to_numpy(zero_copy_only=False)
                xy = shapely.bounds(shapely.from_wkb(wkb))[:, :2]
                placed = np.isfinite(xy[:, 0])
                yield xy[placed], batch.select(list(columns)).to_pandas()[placed]

    def labelled_points(
        self, layer: str, classes: Sequence[str]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of positions, and their indices into `classes`."""
        known = {name.casefold(): n for n, name in enumerate(classes)}
        exact = {name: n for n, name in enumerate(classes)}
        for xy, fields in self.points(layer, ["class"]):
            codes, found = pd.factorize(fields["class"], use_na_sentinel=False)
            names = [as_text(name) or (classes[0] if len(classes) == 1 else "") for name in found]
            if unknown := [name for name in names if name.casefold() not in known]:
                raise AgricountError(
                    f"{self.path}: `{layer}` has a point of class {unknown[0]!r}. Give it one of: "
                    f"{', '.join(classes)}."
                )
            yield xy, np.array([exact.get(n, known[n.casefold()]) for n in names], int)[codes]
