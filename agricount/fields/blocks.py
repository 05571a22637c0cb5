"""The blocks of a farm."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.fields.polygons import SLIVER, PolygonIndex, read_polygons
from agricount.runtime.errors import AgricountError

log = logging.getLogger(__name__)

WHOLE_SURVEY, TOTAL = "survey", "total"
NUMBERS = "fruit_mass_g", "plants_per_ha"
SHAPEFILE_NAME_LENGTH = 10  # a Shapefile cuts the names of its fields to this


@dataclass(frozen=True)
class Blocks:
    """`frame` has name, variety, fruit_mass_g, plants_per_ha and polygons that do not overlap.

    Where the user drew none, one block takes every detection.
    """

    frame: gpd.GeoDataFrame
    drawn: bool

    @classmethod
    def whole(cls, coverage: shapely.Geometry, crs: pyproj.CRS) -> "Blocks":
        frame = gpd.GeoDataFrame({"name": [WHOLE_SURVEY]}, geometry=[coverage], crs=crs)
        return cls(_with_details(frame, WHOLE_SURVEY), drawn=False)

    @classmethod
    def read(
        cls,
        path: Path,
        crs: pyproj.CRS,
        name_field: str | None = None,
        flown: shapely.Geometry | None = None,
    ) -> "Blocks":
        """The blocks in a file. Given the `flown` ground, those away from it may overlap."""
        return cls.overlapping(path, crs, name_field).without_overlaps(path, flown)

    @classmethod
    def overlapping(cls, path: Path, crs: pyproj.CRS, name_field: str | None = None) -> "Blocks":
        """The first half of `read`, for when the flown ground is not yet known."""
        frame = read_polygons(path, crs, "blocks")
        frame["name"] = _names(frame, name_field, path)
        return cls(_one_row_a_name(_with_details(frame, path), path), drawn=True)

    def without_overlaps(self, path: Path | None, flown: shapely.Geometry | None) -> "Blocks":
        return Blocks(_without_overlaps(self.frame, path, flown), self.drawn)

    @property
    def names(self) -> list[str]:
        return self.frame["name"].tolist()

    @property
    def polygons(self) -> np.ndarray:
        return self.frame.geometry.to_numpy()

    @cached_property
    def _index(self) -> PolygonIndex:
        return PolygonIndex(self.polygons)

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """The block of each (n, 2) point, or -1."""
        if not self.drawn:
            return np.zeros(len(xy), int)
        found = np.full(len(xy), -1)
        rows, numbers = self._index.pairs(xy)
        np.maximum.at(found, rows, numbers)  # a point on a shared edge goes to the later block
        return found

    def names_at(self, xy: np.ndarray) -> np.ndarray:
        """The name of the block of each (n, 2) point, or None."""
        return np.array([*self.names, None], object)[self.locate(xy)]

    def require_some_within(self, ground: shapely.Geometry, source: Path | None) -> None:
        if not shapely.intersects(self.polygons, ground).any():
            km = shapely.distance(self.polygons, ground.envelope).min() / 1000
            raise AgricountError(
                f"No block in {source} touches the flight; the nearest is {km:,.2f} km away. Check "
                "that it is this farm's file, its CRS, and that longitude comes first."
            )


def as_text(value: object) -> str:
    """A cell as the user typed it: a GIS may store the name 7 as 7.0."""
    if value is None or pd.isna(value):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _names(frame: gpd.GeoDataFrame, name_field: str | None, path: Path) -> list[str]:
    """Each polygon's name, or `block 3` for the third if it has none."""
    field = (name_field or "name").lower()
    fields = [str(column) for column in frame.columns if column != "geometry"]
    if field not in fields and (name_field or (fields and len(frame) > 1)):
        raise AgricountError(
            f"{path} has no field `{field}`. Give --block-field one of: {', '.join(fields)}."
        )
    names = [as_text(value) for value in frame.get(field, [None] * len(frame))]
    if TOTAL in map(str.lower, names):
        raise AgricountError(f"{path}: `{TOTAL}` names the sum of all blocks. Rename that block.")
    return [name or f"block {number}" for number, name in enumerate(names, 1)]


def _with_details(frame: gpd.GeoDataFrame, source: object) -> gpd.GeoDataFrame:
    """The name, shape, variety and NUMBERS of each block, and no other column."""
    blank = [None] * len(frame)
    details = {"variety": [as_text(value) for value in frame.get("variety", blank)]}
    for field in NUMBERS:
        given = frame.get(field, frame.get(field[:SHAPEFILE_NAME_LENGTH], blank))
        texts = pd.Series([as_text(value) for value in given], frame.index)
        details[field] = numbers = pd.to_numeric(texts, errors="coerce").astype(float)
        if (wrong := (texts != "") & ~numbers.between(0, 1e7, inclusive="neither")).any():
            name, text = frame["name"][wrong].iloc[0], texts[wrong].iloc[0]
            raise AgricountError(
                f"{source}: block {name} has {field} {text!r}, not a number above 0."
            )
    return frame[["name", "geometry"]].assign(**details)


def _one_row_a_name(frame: gpd.GeoDataFrame, path: Path) -> gpd.GeoDataFrame:
    """Joins the polygons that share a name."""
    for name, parts in frame[frame["name"].duplicated(keep=False)].groupby("name"):
        if (parts[["variety", *NUMBERS]].nunique(dropna=False) > 1).any():
            raise AgricountError(f"{path}: blocks with different details share the name {name}.")
        log.warning(
            "%s: %d polygons share the name %s, and count as one block.", path, len(parts), name
        )
    return frame.dissolve("name", sort=False, as_index=False)


def _without_overlaps(
    frame: gpd.GeoDataFrame, path: Path | None, flown: shapely.Geometry | None
) -> gpd.GeoDataFrame:
    """Gives shared ground to one block: to the one that was flown, or else to the first.

    An overlap that is more than a sliver is refused wherever it could change a result.
    """
    drawn, names = frame.geometry.to_numpy(), frame["name"].tolist()
    is_flown = np.ones(len(drawn), bool) if flown is None else shapely.intersects(flown, drawn)
    trimmed = drawn.copy()
    for first, second in shapely.STRtree(drawn).query(drawn, "intersects").T:
        if first >= second or not (shared_m2 := drawn[first].intersection(drawn[second]).area):
            continue
        if shared_m2 > SLIVER * min(drawn[first].area, drawn[second].area):
            fault = (
                f"{path}: blocks {names[first]} and {names[second]} overlap by {shared_m2:,.1f} m2"
            )
            if is_flown[first] and is_flown[second]:
                raise AgricountError(
                    f"{fault}, so fruit there would belong to both. Redraw one of them."
                )
            log.warning("%s. That ground was not flown, and is counted once.", fault)
        keeps, loses = (second, first) if is_flown[second] > is_flown[first] else (first, second)
        trimmed[loses] = trimmed[loses].difference(trimmed[keeps])
    frame = frame.set_geometry(gpd.GeoSeries(trimmed, frame.index, frame.crs))
    return frame[~frame.is_empty].reset_index(drop=True)
