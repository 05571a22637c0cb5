"""Small farms to plan. Positions are metres east and north of ORIGIN, in one UTM zone."""

import geopandas as gpd
import numpy as np
import pyproj
import rasterio
import shapely

CRS = pyproj.CRS.from_epsg(32632)
ORIGIN = np.array([676_000.0, 5_152_000.0])  # far from the zone's middle, so true north is turned
SHED = shapely.box(60, 30, 85, 50)
TWO_BLOCKS = {
    "North": shapely.box(0, 0, 160, 80).difference(SHED),
    "Río": shapely.Polygon([(0, -20), (150, -20), (150, -70), (60, -70), (60, -130), (0, -130)]),
}


def on_map(shape):
    return shapely.transform(shape, lambda xy: xy + ORIGIN)


def lonlat(east, north):
    to_lonlat = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True)
    return to_lonlat.transform(*(ORIGIN + np.array([east, north])))


def local(lon, lat):
    """(n, 2) metres from ORIGIN."""
    to_map = pyproj.Transformer.from_crs(4326, CRS, always_xy=True)
    return np.column_stack(to_map.transform(list(lon), list(lat))) - ORIGIN


def write_blocks(path, blocks=TWO_BLOCKS):
    polygons = [on_map(block) for block in blocks.values()]
    frame = gpd.GeoDataFrame({"name": list(blocks)}, geometry=polygons, crs=CRS).to_crs(4326)
    frame.to_file(path, driver="KML" if path.suffix == ".kml" else None)
    return path


def hillside(east, north):
    """An 8% slope, with a ridge 12 m high between the two blocks and a bank 3 m high in one."""
    return 400 + 0.08 * east + 12 * (abs(north + 10) < 5) + 3 * ((east > 110) & (north > 0))


def write_terrain(path, heights=hillside, cell_m=1.0, bounds=(-60, -190, 240, 140), **options):
    west, south, east, north = bounds
    x, y = np.meshgrid(np.arange(west, east, cell_m), np.arange(north, south, -cell_m))
    values = heights(x + cell_m / 2, y - cell_m / 2).astype("f4")
    corner = ORIGIN + np.array([west, north])
    transform = rasterio.Affine(cell_m, 0, corner[0], 0, -cell_m, corner[1])
    size, unit = values.shape[::-1], options.pop("unit", None)
    with rasterio.open(path, "w", "GTiff", *size, 1, CRS, transform, "float32", **options) as out:
        out.write(values, 1)
        out.units = [unit]
    return path
