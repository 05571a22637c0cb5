"""The farm that is planned: its blocks on a map in metres, the take-off point and the ground."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from agricount.fields import site
from agricount.fields.blocks import Blocks
from agricount.planning.ground import GroundHeights, Level
from agricount.runtime.errors import AgricountError

WORLD_IN_METRES = pyproj.CRS.from_epsg(6933)  # of equal area, for blocks whose zone is not known
MAX_BLOCKS = 1000
FARTHEST_M = 10_000  # no battery reaches farther and comes back
OUTLINE_STEP_M = 2.0


@dataclass(frozen=True)
class Start:
    """The take-off point on the plan's map, and the ground as it lies from there."""

    xy: np.ndarray
    ground: GroundHeights
    elevation_m: float = 0.0


def read_blocks(path: Path, name_field: str | None) -> gpd.GeoDataFrame:
    """Each block's `name` and polygon, in the farm's UTM zone."""
    frame = Blocks.read(path, WORLD_IN_METRES, name_field).frame[["name", "geometry"]]
    if len(frame) > MAX_BLOCKS:
        raise AgricountError(
            f"{path} has {len(frame):,} blocks, and the limit for one plan is {MAX_BLOCKS:,}."
        )
    lon, lat = shapely.get_coordinates(frame.geometry.to_crs(site.WGS84).array).T
    centre = site.central_point(lon, lat)
    if (farthest_m := _distances_m(centre, lon, lat).max()) > FARTHEST_M:
        raise AgricountError(
            f"{path} has blocks that reach {farthest_m / 1000:,.0f} km apart, too far for one "
            "take-off point. Plan each farm by itself."
        )
    frame = frame.to_crs(site.utm_crs(*centre))
    polygons = shapely.make_valid(frame.geometry.array, method="structure", keep_collapsed=False)
    return frame.set_geometry(polygons, crs=frame.crs)


def map_heading(blocks: gpd.GeoDataFrame, true_heading_deg: float) -> float:
    """A line's heading from true north, as it is from the north of the blocks' map."""
    lon, lat = _middle_lonlat(blocks)
    true_north = site.to_map(blocks.crs, np.array([lon]), np.array([lat]))[1][0]
    return float((true_heading_deg - np.degrees(true_north)) % 180)


def choose_start(
    blocks: gpd.GeoDataFrame,
    take_off: tuple[float, float] | None,
    terrain: Path | None,
    photo_height_m: float,
    low_leg_m: float,
) -> Start:
    """Takes off from the longitude and latitude given, or else from the farm's outline.

    On level ground that is the point nearest the farm's middle. On terrain it is the lowest, so
    that a pilot who starts from another point of the outline flies too high, and not too low.
    """
    whole = blocks.union_all()
    if take_off:
        choices = _take_off_on_map(blocks, take_off)
    else:
        outlines = shapely.get_exterior_ring(shapely.get_parts(whole))
        choices = shapely.get_coordinates(shapely.segmentize(outlines, OUTLINE_STEP_M))
    if terrain is None:
        offsets = choices - shapely.get_coordinates(whole.centroid)
        return Start(choices[np.hypot(*offsets.T).argmin()], Level())

    from agricount.planning.terrain import Elevations, Terrain

    flown_over = shapely.multipoints([*shapely.get_coordinates(whole), choices[0]]).convex_hull
    elevations = Elevations.read(terrain, flown_over, blocks.crs, photo_height_m)
    xy = elevations.lowest_point(choices)
    ground = Terrain(elevations, xy, low_leg_m)
    return Start(xy, ground, ground.take_off_m)


def _take_off_on_map(blocks: gpd.GeoDataFrame, take_off: tuple[float, float]) -> np.ndarray:
    """The point as (1, 2), if it is near the blocks."""
    lon, lat = np.array(take_off)[:, None]
    middle = _middle_lonlat(blocks)
    if not _distances_m(middle, lon, lat)[0] <= FARTHEST_M:  # it is NaN for no place on Earth
        raise AgricountError(
            f"--take-off is over {FARTHEST_M / 1000:g} km from the blocks, which are near "
            f"{middle[0]:.5f} {middle[1]:.5f}. Give the longitude first, and then the latitude."
        )
    return site.to_map(blocks.crs, lon, lat)[0]


def _middle_lonlat(blocks: gpd.GeoDataFrame) -> tuple[float, float]:
    middle = blocks.total_bounds.reshape(2, 2).mean(axis=0)
    return site.transformer(blocks.crs, site.WGS84).transform(*middle)


def _distances_m(origin: tuple[float, float], lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    ends = np.broadcast_arrays(*origin, lon, lat)
    return np.array(site.EARTH.inv(*(values.tolist() for values in ends))[2])
