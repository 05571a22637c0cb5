import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import agricount
from agricount.runtime.errors import AgricountError
from agricount.yields.calibration import Ratio
from pipelines.simulate_ratios import coverage
from tests.flights import SHARED

PAIRS = [(100, 0.52), (240, 1.1), (310, 1.7), (80, 0.35), (150, 0.83), (120, 0.5)]


def write_samples(survey, header="detected,kg,class", line="{},{},ripe", pairs=PAIRS):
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


def test_weighed_samples_calibrate_and_carry(surveyed, run):
    samples = write_samples(surveyed)
    found = json.loads(
        run("yield", "--density", surveyed.output, "--samples", samples, "--json").stdout
    )["total"]
    assert found["basis"] == "calibrated"
    assert found["yield_t"] == pytest.approx(found["count"] * 5 / 1000 / 1000)
    assert 0.8 * found["ripe_t"] < found["ripe_low_t"] < found["ripe_t"] < found["ripe_high_t"]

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
        samples=write_samples(surveyed, "detected,kg,variety,class", "{},{},{},ripe", pairs),
    ).table
    assert (table.yield_t / table["count"]).tolist()[:2] == pytest.approx([5e-6, 1e-5], rel=1e-4)


def test_picker_days(picked):
    total = picked.estimate(samples=picked.beside(".plots.csv"), pick_rate=4).total
    assert total.ready_t == total.ripe_t
    assert total[["picker_days", "picker_days_high"]].tolist() == pytest.approx(
        [250 * total.ripe_t, 250 * total.ripe_high_t]
    )


@pytest.mark.parametrize("failure", ["no room for the plots", "an output is open"])
def test_a_failed_yield_replaces_nothing(picked, monkeypatch, failure):
    def contents():
        return {path.name: path.read_bytes() for path in picked.path.parent.iterdir()}

    def replace(draft, output, real=Path.replace):
        if output.name == "out.plots.kml":
            raise PermissionError
        return real(draft, output)

    fewer = picked.path.with_name("fewer.csv")
    pd.read_csv(picked.beside(".plots.csv"))[:8].to_csv(fewer)
    picked.beside(".plots.csv").unlink()
    before = contents()
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(AgricountError, match=r"room for only|cannot be replaced"):
        picked.estimate(samples=fewer, plots=200 if "room" in failure else 2)
    assert contents() == before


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
    assert coverage(pairs, [12], fields=150)[0] == pytest.approx([0.95] * 5, abs=0.045)


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
def test_the_ratio_of_real_samples():
    table = pd.read_csv(SHARED / "picked_vs_detected.csv")
    ratio = Ratio.fit(table.detected.to_numpy(), table.picked.to_numpy(), "fruit", ("ripe",))
    assert (ratio.ratio, ratio.standard_error) == pytest.approx((5.076, 0.302), abs=5e-4)
