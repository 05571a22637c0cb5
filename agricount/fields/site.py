"""The map on which a survey is drawn."""

import numpy as np
import pyproj

WGS84 = pyproj.CRS.from_epsg(4326)
EARTH = pyproj.Geod(ellps="WGS84")
UTM_LATITUDE_LIMIT = 84


def is_mappable(lon: float, lat: float) -> bool:
    """Whether a position is a place on Earth that some UTM zone covers."""
    return bool(abs(lon) <= 180 and abs(lat) <= UTM_LATITUDE_LIMIT)


def utm_crs(lon: float, lat: float) -> pyproj.CRS:
    """The UTM zone of a position."""
    return pyproj.CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60)


def transformer(source: pyproj.CRS, target: pyproj.CRS) -> pyproj.Transformer:
    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def central_point(lon: np.ndarray, lat: np.ndarray) -> tuple[float, float]:
    """The middle one of the largest crowd of points, so that strays cannot move it."""
    cells = np.round(np.column_stack([lon, lat]), 1)
    _, crowd, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(crowd.ravel() == sizes.argmax())
    middle = rows[
        np.hypot(lon[rows] - np.median(lon[rows]), lat[rows] - np.median(lat[rows])).argmin()
    ]
    return float(lon[middle]), float(lat[middle])


def to_map(crs: pyproj.CRS, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 2) positions, and the angle from the map's north to true north, anticlockwise."""
    project = transformer(WGS84, crs).transform
    xy, ahead = (np.column_stack(project(lon.tolist(), (lat + d).tolist())) for d in (0, 1e-4))
    east, north = (ahead - xy).T
    return xy, np.arctan2(-east, north)
