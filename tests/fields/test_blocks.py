import zipfile

import geopandas as gpd
import pytest
import shapely

import agricount
from agricount.runtime.errors import AgricountError


def estimate(survey, **options):
    return agricount.estimate_yield(survey.output, **options)


@pytest.mark.parametrize("name", ["b.geojson", "b.kml", "b.kmz", "b.gpkg", "b.shp", "b.zip"])
def test_blocks_in_every_format(surveyed, name):
    ring, path = (
        surveyed.polygon(-2, 0, 1, 3) - surveyed.polygon(-1, 1, 0, 2),
        surveyed.folder / name,
    )
    corners = shapely.get_coordinates(surveyed.polygon(2, 0, 4, 2))
    parts = shapely.force_3d(
        [ring | surveyed.polygon(-2, 4, -1, 4.5), shapely.Polygon(corners[[0, 2, 1, 3]])], 12
    )
    frame = gpd.GeoDataFrame({"Name": ["holed", "crossed"]}, geometry=parts, crs=4326)
    plain = path.with_suffix({".kmz": ".kml", ".zip": ".shp"}.get(path.suffix, path.suffix))
    frame = frame.to_crs(3857 if plain.suffix in (".shp", ".gpkg") else 4326)
    frame.to_file(plain, driver="KML" if plain.suffix == ".kml" else None)
    if plain != path:
        with zipfile.ZipFile(path, "w") as archive:
            for part in set(path.parent.glob("b.*")) - {path}:
                archive.write(part, "doc.kml" if name == "b.kmz" else f"farm/{part.name}")
    table = estimate(surveyed, blocks=path).table
    assert table.block.tolist() == ["holed", "crossed", "total"]
    assert (table.area_ha * 1e4).tolist() == pytest.approx([8.5, 2, 10.5], abs=0.03)


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_faulty_blocks_are_named(surveyed):
    gpd.read_file(surveyed.blocks(A=(0, 0, 1, 1))).set_crs(None, allow_override=True).to_file(
        surveyed.folder / "b.shp"
    )
    for blocks, cause in [
        (surveyed.folder / "b.shp", "no CRS"),
        (surveyed.blocks("1.geojson", A=(0, 0, 2, 2), B=(1, 1, 3, 3)), "A and B overlap"),
        (surveyed.blocks("2.geojson", A=(2000, 0, 2002, 2)), "1.99 km away"),
        (surveyed.blocks("3.geojson", Total=(0, 0, 1, 1)), "Rename"),
    ]:
        with pytest.raises(AgricountError, match=cause):
            estimate(surveyed, blocks=blocks)
