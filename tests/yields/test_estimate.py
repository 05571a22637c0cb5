import json
import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

import agricount
from agricount.runtime.errors import AgricountError
from agricount.yields.calibration import Ratio
from agricount.yields.spread import spreads_across
from pipelines.simulate_intervals import coverage
from tests.flights import SHARED

PAIRS = [(100, 0.52), (240, 1.1), (310, 1.7), (80, 0.35), (150, 0.83), (120, 0.5)]


def write_samples(survey, header="detected,kg", line="{},{}", pairs=PAIRS):
    path = survey.folder / "samples.csv"
    path.write_text("\n".join([header, *(line.format(*pair) for pair in pairs)]) + "\n")
    return path


def estimate(survey, **options):
    return agricount.estimate_yield(survey.output, **options)


def test_an_assumed_yield_is_never_called_95_percent(surveyed, run):
    before, count = surveyed.output.read_bytes(), len(surveyed.layer("detections"))
    shutil.rmtree(surveyed.photos)
    text = run("yield", "--density", surveyed.output).stdout
    table, page = (
        pd.read_csv(surveyed.folder / "out.yield.csv"),
        (surveyed.folder / "out.html").read_text(),
    )
    total = table.iloc[-1]
    assert (total.block, total.basis, total.date) == ("total", "assumed", "2026-07-04")
    assert total.yield_t == pytest.approx(count * 1.9e-6 / 0.21) == total.ripe_t + total.unripe_t
    assert (
        total.yield_low_t
        <= count * 1.3001e-6 / 0.46
        < count * 2.999e-6 / 0.08
        <= total.yield_high_t
    )
    for shown in text, page:
        assert "95%" not in shown and "photographed area only" in shown and "1.9 g" in shown
    assert text.index("per m²") < text.index("kg")
    assert page.count("data:image/jpeg") == 7 and "://" not in page
    assert surveyed.output.read_bytes() == before


def test_maps_add_up_to_the_table(surveyed):
    total = estimate(surveyed, cell=0.5).total
    grid = gpd.read_file(surveyed.folder / "out.yield.gpkg", layer="grid")
    assert grid.seen_m2.sum() == pytest.approx(total.area_ha * 1e4)
    assert grid["count"].sum() == pytest.approx(total["count"], rel=0.005)
    densest = grid.loc[grid.per_m2.idxmax()]
    with rasterio.open(surveyed.folder / "out.yield.tif") as raster:
        values = next(raster.sample(densest.geometry.centroid.coords))
    assert values == pytest.approx([densest.per_m2, densest.t_per_ha])


def test_edits_count(surveyed):
    with closing(sqlite3.connect(surveyed.output)) as database, database:
        database.execute("DELETE FROM detections WHERE fid > 100")
    assert estimate(surveyed).total["count"] == 100


def test_a_sliver_and_an_unseen_block_get_no_tonnage(surveyed):
    blocks = surveyed.blocks(
        **{"=1+1": (-2, 0, 4, 3), "<b>sliver": (4.5, 0, 40, 30), "unseen": (-40, 0, -20, 9)}
    )
    result = estimate(surveyed, blocks=blocks)
    whole, sliver, unseen, total = (row for _, row in result.table.iterrows())
    assert sliver.per_m2 > 0 and np.isnan(sliver.yield_t) and pd.isna(unseen["count"])
    assert total.yield_t == whole.yield_t and "Leaves out <b>sliver, unseen" in total.note
    assert "\n'=1+1," in (surveyed.folder / "out.yield.csv").read_text()
    assert "<b>sliver" not in (surveyed.folder / "out.html").read_text()


def stations(width, height, count):
    corners = np.random.default_rng(0).uniform(0, (width - 6, height - 3.5), (count, 2))
    return shapely.union_all(shapely.box(*corners.T, *(corners + np.array([6, 3.5])).T))


@pytest.mark.parametrize(
    ("seen", "spread"),
    [
        (shapely.box(0, 0, 180, 100), True),
        (stations(200, 100, 25), True),
        (shapely.union_all([shapely.box(0, y, 200, y + 6) for y in range(8, 100, 20)]), True),
        (shapely.box(0, 0, 67, 100), False),
        (shapely.box(0, 0, 200, 60), False),
        (stations(67, 100, 12), False),
        (shapely.box(90, 45, 96, 49), False),
    ],
)
def test_which_coverage_speaks_for_a_block(seen, spread):
    assert spreads_across(shapely.box(0, 0, 200, 100), seen, photo_m2=21) is spread


def test_weighed_samples_calibrate_and_carry(surveyed, run):
    samples = write_samples(surveyed)
    found = json.loads(
        run("yield", "--density", surveyed.output, "--samples", samples, "--json").stdout
    )["total"]
    assert found["basis"] == "calibrated"
    assert found["yield_t"] == pytest.approx(found["count"] * 5 / 1000 / 1000)
    assert 0.8 * found["yield_t"] < found["yield_low_t"] < found["yield_t"] < found["yield_high_t"]

    saved = surveyed.folder / "out.calibration.toml"
    carried = estimate(surveyed, calibration=saved).total
    assert (carried.basis, carried.yield_t) == ("carried", pytest.approx(found["yield_t"]))
    assert carried.yield_high_t > found["yield_high_t"]
    saved.write_text(saved.read_text().replace('model_sha256 = ""', 'model_sha256 = "other"'))
    with pytest.raises(AgricountError, match="another model"):
        estimate(surveyed, calibration=saved)


@pytest.mark.parametrize("form", ["polygon", "block"])
def test_samples_by_place_and_class(surveyed, form):
    plots = {f"P{n}": (-1, 0.8 * n - 1, 3.5, 0.8 * n - 0.3) for n in range(6)}
    blocks, found = surveyed.blocks(**plots), surveyed.layer("detections").to_crs(4326)
    frame = gpd.read_file(blocks).rename(columns={"name": "block"})
    frame["picked"] = [
        3 * found[found["class"] == "ripe"].within(plot).sum() for plot in frame.geometry
    ]
    frame = frame.assign(**{"class": "Ripe", "date": "2026-07-05"})
    samples = surveyed.folder / ("samples.gpkg" if form == "polygon" else "samples.csv")
    frame.to_file(samples) if form == "polygon" else frame.drop(columns="geometry").to_csv(samples)
    result = estimate(surveyed, blocks=blocks, samples=samples, fruit_mass=2)
    assert [(ratio.classes, ratio.ratio) for ratio in result.ratios] == [
        (("ripe",), pytest.approx(3))
    ]
    assert result.total.ripe_t == pytest.approx(frame.picked.sum() * 2e-6, rel=1e-4)
    assert "No sample covers unripe" in result.total.assumptions


def test_each_variety_has_its_own_ratio(surveyed):
    blocks = surveyed.blocks(A=(-2, 0, 1, 3), B=(1, 0, 4, 3))
    gpd.read_file(blocks).assign(variety=["Duke", "Legacy"]).to_file(blocks)
    pairs = [
        (x, kg * factor, name) for x, kg in PAIRS for name, factor in (("duke", 1), ("Legacy", 2))
    ]
    table = estimate(
        surveyed,
        blocks=blocks,
        samples=write_samples(surveyed, "detected,kg,variety", "{},{},{}", pairs),
    ).table
    assert (table.yield_t / table["count"]).tolist()[:2] == pytest.approx([5e-6, 1e-5], rel=1e-4)


def test_samples_as_a_spreadsheet_saves_them(surveyed):
    pairs = [(x, str(kg).replace(".", ",")) for x, kg in PAIRS]
    samples = write_samples(
        surveyed, "\ufeffPicking, July\n;;\n Detected ;KG;Date", "{};{};5 July 2026\n;;", pairs
    )
    assert estimate(surveyed, samples=samples).ratios[0].ratio == pytest.approx(0.005)


@pytest.mark.parametrize(
    ("header", "line", "pairs", "cause"),
    [
        ("detected,kg", "{},{}", PAIRS[:4], "needs 5"),
        ("detected,kg,date", "{},{},2026-07-12", PAIRS, "within 3 days"),
        ("detected,kg,date", "{},{},2026-07-03", PAIRS, "within 3 days"),
        ("detected,kg,date", "{},{},05/07/2026", PAIRS, "day or month first"),
        ("detected,kg", "{},-{}", PAIRS, "line 2"),
        ("detected;kg", "{};1,234", PAIRS, "decimals or thousands"),
        ("detected;kg", "{};1.234", PAIRS, "decimals or thousands"),
        ("block,kg", "Z{},{}", PAIRS, "no block"),
        ("plot,kg", "{},{}", PAIRS, "needs a column"),
    ],
)
def test_doubtful_samples_are_refused(surveyed, header, line, pairs, cause):
    with pytest.raises(AgricountError, match=cause):
        estimate(surveyed, samples=write_samples(surveyed, header, line, pairs))
    assert not (surveyed.folder / "out.yield.csv").exists()


def test_buds_give_no_tonnes_until_sampled(surveyed):
    (surveyed.folder / "boxes/classes.txt").write_text("pineapple\nbud\n")
    agricount.detect(surveyed.photos, "pineapple", surveyed.output, boxes=surveyed.folder / "boxes")
    total = estimate(surveyed, samples=write_samples(surveyed)).total
    assert np.isnan(total.bud_t) and total.yield_t == total.pineapple_t
    samples = write_samples(surveyed, "detected,counted,class", "{0},{0},bud")
    buds = (surveyed.layer("detections")["class"] == "bud").sum()
    assert estimate(surveyed, samples=samples).total.bud_t == pytest.approx(buds * 1.75e-3)


def test_proposed_plots_come_back_as_samples(surveyed):
    estimate(surveyed, plots=5)
    sheet = pd.read_csv(surveyed.folder / "out.plots.csv")
    found = surveyed.layer("detections")
    centre = gpd.GeoSeries.from_xy(sheet.lon, sheet.lat, crs=4326).to_crs(found.crs)[0]
    assert found.within(centre.buffer(0.75, cap_style="square")).sum() == pytest.approx(
        sheet.detected[0], abs=3
    )
    assert (surveyed.folder / "out.plots.html").read_text().count("<image") == 10
    sheet.assign(kg=sheet.detected / 100).to_csv(surveyed.folder / "out.plots.csv", index=False)
    assert estimate(surveyed, samples=surveyed.folder / "out.plots.csv").ratios[
        0
    ].ratio == pytest.approx(0.01)


def test_imperial_units(surveyed):
    result = estimate(surveyed, units="imperial")
    assert result.total.short_tons_per_acre == pytest.approx(
        result.total.t_per_ha * 0.44609, rel=1e-4
    )
    assert " lb" in str(result)


def test_the_interval_holds_about_95_percent_of_the_time():
    rng = np.random.default_rng(0)
    detected = rng.lognormal(6, 0.6, 60)
    pairs = np.column_stack([detected, detected * rng.lognormal(1.6, 0.4, 60)])
    assert coverage(pairs, samples=12, fields=150) == pytest.approx([0.95] * 5, abs=0.045)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_the_ratio_of_real_samples():
    table = pd.read_csv(SHARED / "picked_vs_detected.csv")
    ratio = Ratio.fit(table.detected.to_numpy(), table.picked.to_numpy(), "fruit", ("ripe",))
    assert (ratio.ratio, ratio.standard_error) == pytest.approx((5.076, 0.302), abs=5e-4)
