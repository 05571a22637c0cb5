"""Orthomosaics in, and out."""

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio import Affine
from rasterio.vrt import WarpedVRT

import agricount
from agricount.imagery.pixels import decode
from agricount.reports.season_flights import read_flights
from agricount.survey.reading import SurveyFile
from agricount.yields.plot_file import stored_plots
from tests.flights import SAMPLES

SIDE, PIXEL_M = 1200, 0.001
NORTH_UP = Affine(PIXEL_M, 0, 500_000, 0, -PIXEL_M, 5_800_000)


@pytest.fixture(scope="module")
def bush():
    return np.moveaxis(
        decode(SAMPLES / "blueberry/DJI_0001.JPG")[100 : 100 + SIDE, 800 : 800 + SIDE], 2, 0
    ).clip(1)


def write(path, bands, transform=NORTH_UP, mask=None, **options):
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, 32633, transform, bands.dtype, **options
    ) as raster:
        raster.write(bands)
        if mask is not None:
            raster.write_mask(mask)
    return path


def detect(path):
    return agricount.detect(path, "blueberry", path.with_suffix(".gpkg"))


@pytest.fixture(scope="module")
def plain(bush, tmp_path_factory):
    path = write(tmp_path_factory.mktemp("plain") / "plain.tif", bush, tiled=True)
    result = detect(path)
    assert result.count > 200 and result.seen_m2 == pytest.approx(1.44, abs=0.01)
    return path, result


@pytest.mark.parametrize(
    "form", ["striped", "16 bit", "12 bit", "turned", "COG", "VRT", "small windows"]
)
def test_storage_does_not_change_the_count(bush, plain, tmp_path, monkeypatch, form):
    path = tmp_path / f"ortho.{'vrt' if form == 'VRT' else 'tif'}"
    if form in ("COG", "VRT"):
        rasterio.shutil.copy(plain[0], path, driver=form)
    else:
        bands = bush.astype("u2") * (257 if form == "16 bit" else 16) if "bit" in form else bush
        write(path, bands, NORTH_UP @ Affine.rotation(30 * (form == "turned")))
    if form == "small windows":
        monkeypatch.setattr("agricount.counting.orthomosaic.STRIP_PX", (448, 384))
    result = detect(path)
    assert result.count == pytest.approx(plain[1].count, rel=0.02)
    assert result.seen_m2 == plain[1].seen_m2


@pytest.mark.parametrize(
    "epsg", [4326, 3857, 2263, 2180]
)  # degrees, stretched, feet, northing first
def test_any_crs_gives_true_areas_and_places(plain, tmp_path, epsg):
    source = plain[0]
    if epsg == 2263:
        with rasterio.open(source) as raster:
            source = write(
                tmp_path / "west.tif",
                raster.read(),
                Affine.translation(85_000, -1_290_000) @ NORTH_UP,
            )
        with rasterio.open(source, "r+") as raster:
            raster.crs = 32618
    with (
        rasterio.open(source) as raster,
        WarpedVRT(raster, crs=epsg, add_alpha=True, resampling=2) as warped,
    ):
        rasterio.shutil.copy(warped, tmp_path / "ortho.tif")
        crs, (west, south, east, north) = raster.crs, raster.bounds
    result = detect(tmp_path / "ortho.tif")
    assert result.seen_m2 == pytest.approx(1.44, abs=0.03)
    assert result.count == pytest.approx(plain[1].count, rel=0.08)
    found = gpd.read_file(result.output, layer="detections")
    assert found.crs.axis_info[0].unit_name == "metre"
    assert len(found.to_crs(crs).cx[west - 0.01 : east + 0.01, south - 0.01 : north + 0.01]) == len(
        found
    )


@pytest.mark.parametrize("form", ["alpha", "nodata", "mask", "untagged"])
def test_masked_ground_gives_no_fruit_and_no_area(bush, tmp_path, form):
    shown = np.broadcast_to(np.arange(SIDE) < SIDE // 2, (SIDE, SIDE))
    bands, options = {
        "alpha": (np.vstack([bush, shown[None] * np.uint8(255)]), {"alpha": "yes"}),
        "nodata": (bush * shown, {"nodata": 0}),
        "mask": (bush, {"mask": shown}),
        "untagged": (bush * shown, {}),
    }[form]
    result = detect(write(tmp_path / "ortho.tif", bands, **options))
    found = gpd.read_file(result.output, layer="detections")
    assert result.seen_m2 == pytest.approx(0.72, abs=0.01)
    assert len(found) > 50 and (found.xmin + found.xmax).max() / 2 < SIDE // 2


def test_small_coarse_and_damaged_rasters(bush, tmp_path):
    assert detect(write(tmp_path / "small.tif", bush[:, :100, :150])).photos["matched"] == 1
    with pytest.raises(agricount.AgricountError, match="too coarse"):
        detect(write(tmp_path / "coarse.tif", bush, NORTH_UP @ Affine.scale(10)))
    path = write(tmp_path / "cut.tif", bush)
    path.write_bytes(path.read_bytes()[:2_000_000])
    with pytest.raises(agricount.AgricountError, match="cannot be read"):
        detect(path)


def test_sample_plots_can_be_drawn_on_a_raster_and_found_again(tmp_path):
    rows = np.moveaxis(decode(SAMPLES / "blueberry/DJI_0001.JPG")[:, :3584], 2, 0).clip(1)
    survey = detect(write(tmp_path / "ortho.tif", rows, tiled=True)).output
    agricount.estimate_yield(survey, plots=2)
    drawn = gpd.read_file(survey.with_suffix(".plots.gpkg"))
    assert len(drawn) == 2 and stored_plots(SurveyFile.open(survey)).geom_equals(drawn).all()


def test_the_season_lists_a_renamed_raster_once(plain, tmp_path):
    for name in "first", "renamed":
        survey = agricount.detect(plain[0], "blueberry", tmp_path / name / "out.gpkg")
        agricount.estimate_yield(survey.output)
    flights, damaged = read_flights(tmp_path, current=["renamed"])
    assert [flight.folder.name for flight in flights] == ["renamed"] and not damaged
