import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.vrt import WarpedVRT

from agricount import AgricountError
from tests.planning.farms import TWO_BLOCKS, hillside, local, lonlat, write_terrain
from tests.planning.safety import assert_safe


def photo_heights(plan):
    return plan.waypoints.query("photo")["height_m"].to_numpy()


def test_a_coarse_raster_is_refused_at_5_m_and_taken_with_a_tele_lens(plan, tmp_path):
    terrain = write_terrain(tmp_path / "dem.tif", cell_m=10)
    with pytest.raises(AgricountError, match=r"dem.tif has cells of 10 m, too coarse .* 5 m"):
        plan(terrain=terrain)
    assert not (tmp_path / "missions").exists()
    assert plan(terrain=terrain, drone="mavic-3e-tele", stations=4).setup.shooting.height_m > 19


@pytest.mark.parametrize(("filler", "nodata"), [(-9999, -9999), (-9999, None), (0, None)])
def test_a_gap_is_refused_even_if_the_raster_does_not_declare_it(plan, tmp_path, filler, nodata):
    def holed(east, north):
        return np.where(np.hypot(east - 40, north + 10) < 4, filler, hillside(east, north))

    with pytest.raises(AgricountError, match=r"has no height at 11\.29"):
        plan(terrain=write_terrain(tmp_path / "dem.tif", holed, nodata=nodata))


def test_a_raster_that_misses_a_block_or_the_take_off_point_is_refused(plan, tmp_path):
    with pytest.raises(AgricountError, match="has no height"):
        plan(terrain=write_terrain(tmp_path / "half.tif", bounds=(-60, -60, 240, 140)))
    with pytest.raises(AgricountError, match="has no height"):
        plan(terrain=write_terrain(tmp_path / "dem.tif"), take_off=lonlat(300, 0))


def test_feet_give_the_same_heights_as_metres(plan, tmp_path):
    metres = plan(terrain=write_terrain(tmp_path / "m.tif"), stations=4)
    in_feet = write_terrain(tmp_path / "ft.tif", lambda *xy: hillside(*xy) / 0.3048, unit="ft")
    feet = plan(terrain=in_feet, stations=4)
    assert photo_heights(feet) == pytest.approx(photo_heights(metres), abs=0.02)


def test_a_raster_in_degrees_and_whole_decimetres_is_followed(plan, tmp_path):
    source = write_terrain(tmp_path / "dm.tif", lambda *xy: 10 * hillside(*xy))
    with rasterio.open(source) as dm, WarpedVRT(dm, crs=4326, dtype="int16", nodata=-1) as warped:
        rasterio.shutil.copy(warped, tmp_path / "dem.tif", "GTiff")
    with rasterio.open(tmp_path / "dem.tif", "r+") as dem:
        dem.scales = [0.1]
    made = plan(terrain=tmp_path / "dem.tif", take_off=lonlat(170, -40))
    assert_safe(made, TWO_BLOCKS, hillside)
    usual = plan(terrain=write_terrain(tmp_path / "m.tif"), take_off=lonlat(170, -40))
    assert np.median(photo_heights(made)) == pytest.approx(np.median(photo_heights(usual)), abs=0.3)


def test_a_pole_in_a_fine_surface_model_is_not_averaged_away(plan, tmp_path):
    flat = plan(stations=1)
    x, y = local(*flat.waypoints.query("photo")[["lon", "lat"]].to_numpy()[:1].T)[0]
    surface = write_terrain(
        tmp_path / "dsm.tif", lambda e, n: 100 + 8 * (np.hypot(e - x - 1, n - y) < 0.4), cell_m=0.4
    )
    assert photo_heights(plan(terrain=surface, stations=1)).max() > 8 + 3


def test_with_no_take_off_point_the_lowest_is_chosen_and_named(plan, tmp_path, caplog):
    made = plan(terrain=write_terrain(tmp_path / "dem.tif"), stations=4)
    assert local(*np.array(made.take_off)[:, None])[0, 0] < 1 and photo_heights(made).min() >= 5
    assert f"latitude {made.take_off[1]:.6f}" in caplog.text
    assert "dem.tif puts that spot at an elevation of 400 m" in caplog.text


def test_heights_in_the_wrong_unit_are_refused(plan, tmp_path):
    centimetres = write_terrain(tmp_path / "dem.tif", lambda east, north: 1000 + 8 * east)
    with pytest.raises(AgricountError, match=r"Check the units of dem.tif"):
        plan(terrain=centimetres, stations=4)
