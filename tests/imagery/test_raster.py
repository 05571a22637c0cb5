import numpy as np
import pytest
import rasterio
from rasterio.enums import ColorInterp

from agricount.geometry.orthophoto import Canvas
from agricount.imagery.raster import Raster
from agricount.runtime.errors import AgricountError

SIDE = 128
RGB = np.random.default_rng(0).integers(1, 256, (3, SIDE, SIDE), np.uint8)
WEST = np.broadcast_to(np.arange(SIDE) < SIDE // 2, (1, SIDE, SIDE))
NIR = RGB[:1, ::-1]


def raster(tmp_path, bands, marks=None, names=None, **options):
    bands = np.vstack(bands)
    place = rasterio.Affine(0.001, 0, 500_000, 0, -0.001, 5_800_000)
    shape = SIDE, SIDE, len(bands)
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", *shape, 32633, place, bands.dtype, **options
    ) as out:
        if marks:
            out.colorinterp = [ColorInterp[mark] for mark in marks.split()]
        if names:
            out.descriptions = names
        out.write(bands)
    return Raster.open(tmp_path / "a.tif")


def read(opened):
    return opened.read((0, 0, SIDE, SIDE), (SIDE, SIDE))


def filled(values, fill):
    return np.where(WEST, values, fill).astype(values.dtype)


RGBA, RGBNA = "red green blue alpha", "red green blue undefined alpha"
BYTES, WORDS, FLOATS = WEST * np.uint8(255), RGB * np.uint16(16), RGB / np.float32(255)
HALF_MASKED = {
    "RGB, NIR and alpha": ([RGB, NIR, BYTES], {"marks": RGBNA}),
    "alpha before NIR": ([RGB, BYTES, NIR], {"marks": "red green blue alpha undefined"}),
    "alpha beside nodata": ([RGB, BYTES], {"marks": RGBA, "nodata": 0}),
    "float RGBA": ([filled(FLOATS, FLOATS * 9e3), WEST.astype("f4")], {"marks": RGBA}),
    "bright fill": ([filled(WORDS, WORDS * 15), WORDS[:1], BYTES.astype("u2")], {"marks": RGBNA}),
    "alpha by name": ([WORDS, BYTES.astype("u2")], {"names": ["R", "G", "B", "Alpha"]}),
    "unmarked alpha": ([WORDS, BYTES.astype("u2")], {}),
    "unmarked white fill": ([filled(WORDS, 65535)], {}),
    "unmarked NaN": ([filled(FLOATS, np.nan)], {}),
    "unmarked lowest float": ([filled(FLOATS, -3.4e38)], {}),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("form", HALF_MASKED)
def test_masked_ground_is_not_seen_and_does_not_set_the_brightness(tmp_path, form):
    bands, options = HALF_MASKED[form]
    opened = raster(tmp_path, bands, **options)
    rgb, mask = read(opened)
    assert mask[:, :8].all() and not mask[:, 8:].any()
    assert abs(rgb.astype(int) - np.moveaxis(RGB, 0, 2))[:, :60].max() <= 1


@pytest.mark.parametrize("form", ["RGB, NIR and alpha", "float RGBA", "alpha beside nodata"])
def test_masked_ground_is_not_painted(tmp_path, form):
    bands, options = HALF_MASKED[form]
    canvas = Canvas(500_000, 5_800_000, 0.001, (SIDE, SIDE))
    alpha = raster(tmp_path, bands, **options).paint(canvas)[..., 3]
    assert alpha[:, :60].all() and not alpha[:, 68:].any()


@pytest.mark.parametrize(
    "options", [{"names": ["Red", "Green", "Blue", "NIR"]}, {"marks": "red green blue undefined"}]
)
def test_near_infrared_is_no_mask(tmp_path, options):
    assert read(raster(tmp_path, [RGB, NIR * WEST], **options))[1].all()


@pytest.mark.parametrize(
    ("names", "bands"),
    [
        ("Blue-475,Green-560,Red-668", (3, 2, 1)),
        ("Blue,Green,Red edge,Red,NIR", (4, 2, 1)),
        ("B,G,R", (3, 2, 1)),
        ("band_1_blue,band_2_green,band_3_red,band_4_nir", (3, 2, 1)),
        ("475 nm,560 nm,668 nm,717 nm,842 nm", (3, 2, 1)),
        ("Blue-444,Blue-475,Green-531,Green-560,Red-650,Red-668,Red edge-705", (6, 4, 2)),
        ("b1,b2,b3", (1, 2, 3)),
        ("ortho_450_1,ortho_450_2,ortho_450_3", (1, 2, 3)),
    ],
)
def test_bands_are_found_by_name(tmp_path, names, bands):
    names = names.split(",")
    assert raster(tmp_path, [NIR] * len(names), names=names).bands == bands


@pytest.mark.parametrize(
    "names", ["Green,Red,RedEdge,NIR", "NIR,Red,Green", "Red,Green,Near infrared"]
)
def test_a_raster_with_no_blue_is_refused(tmp_path, names):
    with pytest.raises(
        AgricountError, match=f"marked blue: its bands are {names.replace(',', ', ')}"
    ):
        raster(tmp_path, [NIR] * len(names.split(",")), names=names.split(","))
