"""Reads a survey's GeoPackage as it is now, edits included. It never writes to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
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

from agricount.fields.blocks import WHOLE_SURVEY, Blocks, as_text
from agricount.geometry.shots import Pose
from agricount.runtime.errors import AgricountError
from agricount.survey.geopackage import BATCH_ROWS
from agricount.survey.schema import SurveyInfo
from agricount.survey.stored_pose import pose_from_json

UNKNOWN_CLASS = -1
IDS_NAMED = 5
Bounds = tuple[float, float, float, float]


@dataclass(frozen=True)
class ClassedPoints:
    """(n, 2) positions, each point's index into the classes or UNKNOWN_CLASS, and its fields.

    The fields are indexed by the points' ids, which QGIS shows as `fid`.
    """

    xy: np.ndarray
    labels: np.ndarray
    fields: pd.DataFrame

    @classmethod
    def join(cls, parts: Iterable["ClassedPoints"], columns: Sequence[str]) -> "ClassedPoints":
        listed = list(parts)
        if not listed:
            return cls(np.empty((0, 2)), np.empty(0, int), pd.DataFrame(columns=list(columns)))
        return cls(
            np.vstack([part.xy for part in listed]),
            np.concatenate([part.labels for part in listed]),
            pd.concat([part.fields for part in listed]),
        )

    @property
    def unclassed_ids(self) -> list[int]:
        return self.fields.index[self.labels == UNKNOWN_CLASS].tolist()


def ask_for_classes(path: Path, layer: str, ids: Sequence[int], classes: Sequence[str]) -> str:
    """The sentences that send a person to the points which have no known class."""
    named = ", ".join(map(str, ids[:IDS_NAMED]))
    if len(ids) > IDS_NAMED:
        named += f" and {len(ids) - IDS_NAMED:,} more"
    points = (
        f"the point with fid {named} has" if len(ids) == 1 else f"the points with fid {named} have"
    )
    return f"{path}: in `{layer}`, {points} no known class. Give one of: {', '.join(classes)}."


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
            return cls(path, SurveyInfo.from_row(row, path))
        except (DataSourceError, DataLayerError, LookupError, ValueError, TypeError) as error:
            raise AgricountError(
                f"{path} is damaged, or was not made by `agricount detect`."
            ) from error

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
        try:
            return dict(zip(used["photo"], map(pose_from_json, used["pose"]), strict=True))
        except ValueError as error:
            raise AgricountError(f"{self.path}: a `pose` in `photos` is damaged.") from error

    def blocks(self, path: Path | None = None, name_field: str | None = None) -> Blocks:
        """From `path`, or else those that the survey holds."""
        blocks = Blocks.read(path or self.path, self.crs, name_field, self.coverage)
        unedited = np.isclose(blocks.frame.area.sum(), self.coverage.area)
        if path is None and blocks.names == [WHOLE_SURVEY] and unedited:
            return replace(blocks, drawn=False)
        blocks.require_some_within(self.coverage, path or self.path)
        return blocks

    def points(
        self, layer: str, columns: Sequence[str], bbox: Bounds | None = None
    ) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        """Batches of (n, 2) positions and their fields, which are indexed by the points' ids.

        Rows without a position are left out.
        """
        if not self.has_layer(layer):
            raise AgricountError(f"{self.path} has lost its `{layer}` layer.")
        options = {"batch_size": BATCH_ROWS, "use_pyarrow": True, "return_fids": True}
        opened = pyogrio.open_arrow(self.path, layer=layer, columns=columns, bbox=bbox, **options)
        with opened as (meta, batches):
            if self.crs != pyproj.CRS(meta["crs"]):
                raise AgricountError(
                    f"{self.path}: `{layer}` is no longer in the CRS of `coverage`."
                )
            if lost := [name for name in columns if name not in meta["fields"]]:
                raise AgricountError(f"{self.path}: `{layer}` has lost its field `{lost[0]}`.")
            for batch in batches:
                wkb = batch[meta["geometry_name"]].to_numpy(zero_copy_only=False)
                xy = shapely.bounds(shapely.from_wkb(wkb))[:, :2]
                fields = batch.select([meta["fid_column"], *columns]).to_pandas()
                placed = np.isfinite(xy[:, 0])
                yield xy[placed], fields.set_index(meta["fid_column"])[placed]

    def classed_points(
        self,
        layer: str,
        classes: Sequence[str],
        columns: Sequence[str] = (),
        bbox: Bounds | None = None,
    ) -> Iterator[ClassedPoints]:
        """Batches of points. A class may be typed in any letter case, or left out if it is the only
        one."""
        numbers = {name.casefold(): n for n, name in enumerate(classes)}
        numbers |= {name: n for n, name in enumerate(classes)}
        if len(classes) == 1:
            numbers[""] = 0
        for xy, fields in self.points(layer, ["class", *columns], bbox):
            codes, typed = pd.factorize(fields["class"], use_na_sentinel=False)
            labels = [
                numbers.get(name, numbers.get(name.casefold(), UNKNOWN_CLASS))
                for name in map(as_text, typed)
            ]
            yield ClassedPoints(xy, np.array(labels, int)[codes], fields)

    def labelled_points(
        self, layer: str, classes: Sequence[str]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of positions, and their indices into `classes`. Every point must have one."""
        for points in self.classed_points(layer, classes):
            if ids := points.unclassed_ids:
                raise AgricountError(ask_for_classes(self.path, layer, ids, classes))
            yield points.xy, points.labels
