"""The ground under a plan, as an elevation raster has it."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.features import geometry_mask
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from scipy import ndimage

from agricount.fields import site
from agricount.imagery.raster import open_raster
from agricount.planning.shooting import DRIFT_M
from agricount.runtime.errors import AgricountError

CELL_M = 1.0
MAX_CELLS = 25_000_000
CORRIDOR_M = 10.0  # to each side of a leg between stations
GENTLE_SLOPE = 0.2  # beside steeper ground, the drone keeps its height from the top of the bank
LOWEST_LAND_M, HIGHEST_LAND_M = -450, 9000
FILLER_GAP_M = 50  # zeros this far from every other height stand for missing data
FOOT_M = 0.3048


@dataclass(frozen=True)
class Elevations:
    """A raster's heights in metres, on a grid of the plan's map. Unknown cells are NaN."""

    heights: np.ndarray
    transform: Affine
    area: shapely.Polygon  # all that the drone may fly over

    @classmethod
    def read(
        cls, path: Path, area: shapely.Polygon, crs: pyproj.CRS, photo_height_m: float
    ) -> "Elevations":
        """Refuses a raster that is too coarse for the height, or that has a gap in `area`."""
        if not path.is_file():
            raise AgricountError(f"{path} does not exist.")
        west, south, east, north = area.buffer(2 * CORRIDOR_M).bounds
        rows, columns = math.ceil((north - south) / CELL_M), math.ceil((east - west) / CELL_M)
        if rows * columns > MAX_CELLS:
            raise AgricountError(
                f"The blocks and the take-off point span more than the limit of "
                f"{MAX_CELLS * CELL_M**2 / 1e6:g} km2 for --terrain. Plan each farm by itself."
            )
        transform = Affine(CELL_M, 0, west, 0, -CELL_M, north)
        with open_raster(path) as raster:
            _require_heights(raster, path)
            cell_m = _cell_size_m(raster, area.centroid, crs)
            if round(cell_m, 1) > photo_height_m:
                raise AgricountError(
                    f"{path} has cells of {cell_m:.3g} m, too coarse for a flight "
                    f"{photo_height_m:g} m above the ground: a bank could hide in one. Give a "
                    f"raster with cells of {photo_height_m:g} m or finer, from lidar or a mapping "
                    "flight, or fly higher with a tele lens."
                )
            with WarpedVRT(
                raster,
                crs=crs.to_wkt(),
                transform=transform,
                width=columns,
                height=rows,
                resampling=Resampling.max if cell_m < CELL_M else Resampling.nearest,
                dtype="float32",
                nodata=np.nan,
            ) as warped:
                stored = warped.read(1)
            heights = (stored * raster.scales[0] + raster.offsets[0]) * _unit_m(raster, path)
            heights[_is_filler(heights, raster.nodata is not None)] = np.nan
        elevations = cls(heights, transform, area)
        elevations._require_whole(path, crs, cell_m)
        return elevations

    def cells(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each of (n, 2) points."""
        columns, rows = ~self.transform @ tuple(xy.T)
        return rows.astype(int), columns.astype(int)

    def inside(self, area: shapely.Geometry) -> np.ndarray:
        """Which cells lie in `area`."""
        if area.is_empty:
            return np.zeros(self.heights.shape, bool)
        return geometry_mask([area], self.heights.shape, self.transform, invert=True)

    def lowest_point(self, points: np.ndarray) -> np.ndarray:
        """Which of (n, 2) points lies lowest."""
        return points[np.nan_to_num(self.heights[self.cells(points)], nan=np.inf).argmin()]

    def _require_whole(self, path: Path, crs: pyproj.CRS, cell_m: float) -> None:
        # A raster that was cut to the farm's outline lacks up to a cell along it.
        needed = self.inside(self.area.buffer(-min(cell_m + CELL_M, DRIFT_M)))
        gaps = np.argwhere(needed & np.isnan(self.heights))
        if len(gaps) or np.isnan(self.heights).all():
            row, column = gaps[len(gaps) // 2] if len(gaps) else np.divide(needed.shape, 2)
            lon, lat = site.transformer(crs, site.WGS84).transform(*self.transform @ (column, row))
            raise AgricountError(
                f"{path} has no height at {lon:.5f}, {lat:.5f} (longitude, latitude), where the "
                "drone may fly. It must cover the blocks, the take-off point and all between "
                "them, with its gaps filled."
            )


class Terrain:
    """Ground that follows a raster. Where the raster is unsure, it errs towards flying higher."""

    def __init__(self, elevations: Elevations, take_off: np.ndarray, low_leg_m: float) -> None:
        """`low_leg_m` is the longest leg that is flown at the photos' height."""
        self._cells = elevations.cells
        heights = elevations.heights
        known = np.nan_to_num(heights, nan=-np.inf)
        reach_m = max(DRIFT_M, low_leg_m / 2)
        beside_bank = _highest_within(known, reach_m) - GENTLE_SLOPE * math.sqrt(2) * reach_m
        self._level = np.maximum(known, beside_bank)
        self._corridor = _highest_within(known, CORRIDOR_M + reach_m)
        self.take_off_m = _take_off_level(heights, elevations.cells(take_off[None]))
        flown_over = elevations.inside(elevations.area.buffer(CELL_M))
        self.highest_m = float(self._corridor[flown_over].max()) - self.take_off_m

    def under(self, photos: np.ndarray) -> np.ndarray:
        level = self._level[self._cells(photos)].astype(float)
        if not np.isfinite([*level, self.take_off_m]).all():
            raise AgricountError(
                "The --terrain raster ends short of a block's corner or the take-off point. Give "
                "one that reaches a few metres past both."
            )
        return level - self.take_off_m

    def highest_along(self, start: np.ndarray, end: np.ndarray) -> float:
        points = np.linspace(start, end, math.ceil(math.dist(start, end) / DRIFT_M) + 2)
        return float(self._corridor[self._cells(points)].max()) - self.take_off_m


def _highest_within(heights: np.ndarray, reach_m: float) -> np.ndarray:
    return ndimage.maximum_filter(heights, 2 * math.ceil(reach_m / CELL_M) + 1)


def _take_off_level(heights: np.ndarray, cell: tuple[np.ndarray, np.ndarray]) -> float:
    """Beside a bank or a bush, its foot: a take-off taken for too high makes every height low."""
    (row,), (column,), reach = *cell, math.ceil(DRIFT_M / CELL_M)
    around = heights[row - reach : row + reach + 1, column - reach : column + reach + 1]
    foot = np.fmin.reduce(around, axis=None) + GENTLE_SLOPE * math.sqrt(2) * DRIFT_M
    return float(np.fmin(heights[row, column], foot))


def _require_heights(raster: DatasetReader, path: Path) -> None:
    if raster.count > 2 or raster.dtypes[0] == "uint8":  # a second band may be a mask
        raise AgricountError(f"{path} is a picture, not heights. Give the DEM, DTM or DSM.")
    if raster.crs is None or not (raster.crs.is_geographic or raster.crs.is_projected):
        raise AgricountError(f"{path} has no CRS. Save it again with one.")


def _cell_size_m(raster: DatasetReader, near: shapely.Point, crs: pyproj.CRS) -> float:
    """The longer side of the raster's cells on the ground."""
    to_raster = site.transformer(crs, pyproj.CRS(raster.crs))
    column, row = ~raster.transform @ to_raster.transform(near.x, near.y)
    corners = raster.transform @ (column + np.array([0, 1, 0]), row + np.array([0, 0, 1]))
    xy = np.column_stack(to_raster.transform(corners[0], corners[1], direction="INVERSE"))
    return float(np.linalg.norm(xy[1:] - xy[0], axis=1).max())


def _unit_m(raster: DatasetReader, path: Path) -> float:
    """The metres in one unit of height."""
    crs, unit = pyproj.CRS(raster.crs), (raster.units[0] or "").lower()
    if unit in ("m", "metre", "meter", "metres", "meters"):
        return 1.0
    if any(word in unit for word in ("ft", "foot", "feet")):
        return FOOT_M
    if not unit and len(crs.axis_info) == 3:
        return crs.axis_info[2].unit_conversion_factor
    if not unit and (crs.is_geographic or crs.axis_info[0].unit_conversion_factor == 1):
        return 1.0
    raise AgricountError(
        f"{path} does not say whether its heights are metres or feet. State it with "
        "`gdal_edit -units m` or `gdal_edit -units ft`."
    )


def _is_filler(heights: np.ndarray, declares_no_data: bool) -> np.ndarray:
    """Cells that stand for missing data though the raster does not say so, such as -9999."""
    filler = ~((heights > LOWEST_LAND_M) & (heights < HIGHEST_LAND_M))
    others = abs(heights[~filler & (heights != 0)])
    if not declares_no_data and len(others) and others.min() > FILLER_GAP_M:
        filler |= heights == 0
    return filler
