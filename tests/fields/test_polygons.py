"""Every shape in a file is counted once, or named as left out."""

import json
import zipfile

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import shapely

from agricount.fields.blocks import Blocks
from agricount.fields.polygons import points_inside
from agricount.runtime.errors import AgricountError

CRS = pyproj.CRS.from_epsg(32632)
TO_LONLAT = pyproj.Transformer.from_crs(CRS, 4326, always_xy=True).transform
OVERLAY = (
    "<GroundOverlay><name>map</name><Icon><href>map.png</href></Icon><LatLonBox><north>47</north>"
    "<south>46</south><east>10</east><west>8</west></LatLonBox></GroundOverlay>"
)
PIN = "<Point><coordinates>9,46</coordinates></Point>"


def square(west, side=10, inset=0):
    x, y = 500_000 + west + inset, 5_100_000 + inset
    return shapely.box(x, y, x + side, y + side)


def lonlats(shape):
    return [TO_LONLAT(*corner) for corner in shapely.get_coordinates(shape)]


def coordinates(corners):
    return f"<coordinates>{' '.join(f'{x},{y},0' for x, y in corners)}</coordinates>"


def ring(shape):
    return f"<LinearRing>{coordinates(lonlats(shape))}</LinearRing>"


def path(corners):
    return f"<LineString>{coordinates(corners)}</LineString>"


def outline(*shapes):
    return f"<outerBoundaryIs>{''.join(map(ring, shapes))}</outerBoundaryIs>"


def polygon(shape, more=""):
    return f"<Polygon>{outline(shape)}{more}</Polygon>"


def kml(tmp_path, more="", **shapes):
    shapes = {"A": polygon(square(0))} | shapes
    places = (f"<Placemark><name>{name}</name>{s}</Placemark>" for name, s in shapes.items())
    (tmp_path / "a.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2" xsi:schemaLocation="undeclared">'
        f"<Document>{more}{''.join(places)}</Document></kml>"
    )
    return tmp_path / "a.kml"


def areas(file, **options):
    blocks = Blocks.read(file, CRS, **options)
    return dict(zip(blocks.names, shapely.area(blocks.polygons).round(), strict=True))


B, C = square(20), square(40)
HOLES = f"<innerBoundaryIs>{ring(square(20, 2, 1))}{ring(square(20, 2, 5))}</innerBoundaryIs>"
DRAWINGS = {
    "a closed path": (path(lonlats(B)), 100),
    "a path closed by hand": (path([*lonlats(B)[:4], lonlats(square(20, 10.02))[0]]), 100),
    "a path in two parts": (path(lonlats(B)[:3]) + path(lonlats(B)[2:]), 100),
    "a path within a path": (path(lonlats(B)) + path(lonlats(square(20, 2, 1))), 96),
    "a bare ring": (ring(B), 100),
    "two outlines": (polygon(B, outline(C)), 200),
    "two rings in one outline": (f"<Polygon>{outline(B, C)}</Polygon>", 200),
    "two holes in one boundary": (polygon(B, HOLES), 92),
    "two polygons": (polygon(B) + polygon(C), 200),
    "a polygon and its label": (polygon(B) + PIN, 100),
    "a collection": (f"<MultiGeometry>{PIN}{polygon(B)}{ring(B)}</MultiGeometry>", 100),
}


@pytest.mark.parametrize("drawing", DRAWINGS)
def test_ways_to_draw_a_block_in_kml(tmp_path, caplog, drawing):
    shape, area_m2 = DRAWINGS[drawing]
    assert areas(kml(tmp_path, OVERLAY, B=shape)) == {"A": 100, "B": area_m2}
    assert not caplog.text


def test_what_encloses_no_ground_is_named(tmp_path, caplog):
    link = "<NetworkLink><Link><href>more.kml</href></Link></NetworkLink>"
    shapes = {"gate": PIN, "road": path(lonlats(B)[:4]), "fence": ring(square(-5, 90)), "lost": ""}
    assert areas(kml(tmp_path, link, **shapes)) == {"A": 100}
    assert "gate, road, fence, lost" in caplog.text and "more.kml" in caplog.text


def geojson(tmp_path, second):
    first = {"type": "Feature", "properties": {"name": "A"}, "geometry": geometry(square(0))}
    collection = {"type": "FeatureCollection", "features": [first, second]}
    (tmp_path / "a.geojson").write_text(json.dumps(collection))
    return tmp_path / "a.geojson"


def geometry(shape):
    return {"type": "Polygon", "coordinates": [lonlats(shape)]}


UNMARKED = {"properties": {"name": "B"}, "geometry": geometry(B)}


@pytest.mark.parametrize(
    "feature",
    [
        UNMARKED,
        UNMARKED | {"type": "feature"},
        geometry(B),
        {"type": "FeatureCollection", "features": [UNMARKED]},
        UNMARKED | {"geometry": {"type": "LineString", "coordinates": lonlats(B)}},
        UNMARKED | {"geometry": {"type": "Polygon", "coordinates": [lonlats(B)[:4]]}},
    ],
)
def test_geojson_features_that_gdal_skips(tmp_path, feature):
    assert list(areas(geojson(tmp_path, feature)).values()) == [100, 100]


def test_a_broken_shape_is_refused_by_name(tmp_path):
    broken = UNMARKED | {"geometry": {"type": "Polygon", "coordinates": lonlats(B)}}
    with pytest.raises(AgricountError, match=r'feature 2, \{"name": "B"\}, has a broken shape'):
        areas(geojson(tmp_path, broken))


def zipped(archive_path, folder):
    with zipfile.ZipFile(archive_path, "w") as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, file.relative_to(folder))
    return archive_path


@pytest.mark.parametrize(
    ("files", "columns", "names"),
    [
        (["a.shp", "b.shp"], {"Name": ["West", "East"]}, ["West", "East"]),
        (["West.shp", "East.shp"], {"id": [1, 1]}, ["East", "West"]),
        (["1/field.shp", "2/field.shp"], {}, ["1/field", "2/field"]),
        (["a.gpkg", "b.geojson"], {"name": ["West", None]}, ["West", "b"]),
    ],
)
def test_an_archive_with_a_file_for_each_field(tmp_path, files, columns, names):
    fields = gpd.GeoDataFrame(columns, geometry=[B, C], crs=CRS)
    for row, (name, crs) in enumerate(zip(files, [3857, 4326], strict=True)):
        (tmp_path / "farm" / name).parent.mkdir(parents=True, exist_ok=True)
        fields.loc[[row]].to_crs(crs).to_file(tmp_path / "farm" / name)
    assert areas(zipped(tmp_path / "a.zip", tmp_path / "farm")) == dict.fromkeys(names, 100)


def test_a_zip_of_zips(tmp_path):
    (tmp_path / "zips").mkdir()
    for name, shape in {"B": B, "C": C}.items():
        (tmp_path / name).mkdir()
        gpd.GeoDataFrame(geometry=[shape], crs=CRS).to_file(tmp_path / name / f"{name}.shp")
        zipped(tmp_path / "zips" / f"{name}.zip", tmp_path / name)
    assert areas(zipped(tmp_path / "a.zip", tmp_path / "zips")) == {"B": 100, "C": 100}


def test_layers_of_one_file_are_joined_only_if_each_is_one_field(tmp_path):
    for name, shape in {"B": B, "C": C}.items():
        gpd.GeoDataFrame(geometry=[shape], crs=CRS).to_file(tmp_path / "a.gpkg", layer=name)
    assert areas(tmp_path / "a.gpkg") == {"B": 100, "C": 100}
    gpd.GeoDataFrame(geometry=[B, C], crs=CRS).to_file(tmp_path / "a.gpkg", layer="soils")
    with pytest.raises(AgricountError, match="several polygon layers"):
        areas(tmp_path / "a.gpkg")


def test_overlap_is_refused_only_between_blocks_that_were_flown(tmp_path, caplog):
    file = kml(tmp_path, B=polygon(B), C=polygon(square(26)), twin=polygon(B))
    assert areas(file, flown=square(0)) == {"A": 100, "B": 100, "C": 60}
    assert "B and C overlap by 40.0 m2" in caplog.text and "B and twin" in caplog.text
    assert areas(file, flown=square(33, 1)) == {"A": 100, "B": 60, "C": 100}
    for flown in None, square(27, 1):
        with pytest.raises(AgricountError, match="would belong to both"):
            areas(file, flown=flown)


def test_points_in_overlapping_and_holed_polygons():
    polygons = np.array([B - square(20, 2, 1), C, square(25)])
    xy = np.add([[22, 2], [26, 5], [21, 8], [99, 0]], [500_000, 5_100_000])
    assert [(n, rows.tolist()) for n, rows in points_inside(polygons, xy)] == [
        (0, [1, 2]),
        (2, [1]),
    ]
    assert not list(points_inside(polygons, np.empty((0, 2))))
