"""The blocks of a farm."""

import logging
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from agricount.fields.polygons import points_inside, read_polygons
from agricount.runtime.errors import AgricountError

log = logging.getLogger(__name__)

WHOLE_SURVEY, TOTAL = "survey", "total"
MAX_OVERLAP = 0.02  # of the smaller block: less is taken for a slip in drawing
NUMBERS = "fruit_mass_g", "plants_per_ha"
SHAPEFILE_NAME_LENGTH = 10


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
    def read(cls, path: Path, crs: pyproj.CRS, name_field: str | None = None) -> "Blocks":
        frame = read_polygons(path, crs, "blocks")
        field = (name_field or "name").lower()
        fields = [str(column) for column in frame.columns if column != "geometry"]
        if field not in fields and (name_field or (fields and len(frame) > 1)):
            raise AgricountError(
                f"{path} has no field `{field}`. Give --block-field one of: {', '.join(fields)}."
            )
        names = [as_text(value) for value in frame.get(field, [None] * len(frame))]
        frame["name"] = [name or f"block {number}" for number, name in enumerate(names, 1)]
        if TOTAL in frame["name"].str.lower().tolist():
            raise AgricountError(
                f"{path}: `{TOTAL}` names the sum of all blocks. Rename that block."
            )
        return cls(_without_overlaps(_one_row_a_name(_with_details(frame, path), path), path), True)

    @property
    def names(self) -> list[str]:
        return self.frame["name"].tolist()

    @property
    def polygons(self) -> np.ndarray:
        return self.frame.geometry.to_numpy()

    def locate(self, xy: np.ndarray) -> np.ndarray:
        """The block of each (n, 2) point, or -1."""
        if not self.drawn:
            return np.zeros(len(xy), int)
        found = np.full(len(xy), -1)
        for number, rows in points_inside(self.polygons, xy):
            found[rows] = number
        return found

    def require_some_within(self, ground: shapely.Geometry, source: Path | None) -> None:
        if not shapely.intersects(self.polygons, ground).any():
            km = shapely.distance(self.polygons, ground.envelope).min() / 1000
            raise AgricountError(
                f"No block in {source} touches the flight; the nearest is {km:,.2f} km away. Check "
                "that it is this farm's file, its CRS, and that longitude comes first."
            )


def as_text(value: object) -> str:
    """A GIS may store the name 7 as 7.0."""
    if value is None or pd.isna(value):
        return ""
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )


def _with_details(frame: gpd.GeoDataFrame, source: object) -> gpd.GeoDataFrame:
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
    for name, parts in frame[frame["name"].duplicated(keep=False)].groupby("name"):
        if (parts[["variety", *NUMBERS]].nunique(dropna=False) > 1).any():
            raise AgricountError(f"{path}: blocks with different details share the name {name}.")
        log.warning(
            "%s: %d polygons share the name %s, and count as one block.", path, len(parts), name
        )
    return frame.dissolve("name", sort=False, as_index=False)


def _without_overlaps(frame: gpd.GeoDataFrame, path: Path) -> gpd.GeoDataFrame:
    polygons, names = frame.geometry.to_numpy().copy(), frame["name"].tolist()
    for later, earlier in shapely.STRtree(polygons.copy()).query(polygons, "intersects").T:
        if later > earlier and (shared := polygons[later].intersection(polygons[earlier]).area):
            if shared > MAX_OVERLAP * min(polygons[later].area, polygons[earlier].area):
                raise AgricountError(
                    f"{path}: blocks {names[earlier]} and {names[later]} overlap by "
                    f"{shared:,.1f} m2, "
                    "so fruit there would belong to both. Redraw one of them."
                )
            polygons[later] = polygons[later].difference(polygons[earlier])
    return frame.set_geometry(gpd.GeoSeries(polygons, frame.index, frame.crs))
