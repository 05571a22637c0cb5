"""`yield --plots`, and the walk from the cards through the sheet to the report."""

import base64
import re
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pandas as pd
import piexif
import pytest
import shapely

import agricount
from agricount.runtime.errors import AgricountError
from agricount.survey.geopackage import write_layer
from agricount.survey.reading import SurveyFile
from agricount.yields.plot_file import stored_plots
from pipelines.simulated_fields import grow, whole
from tests.yields.surveys import ORIGIN, MadeUp, holds


def plots_of(field):
    return gpd.read_file(field.beside(".plots.gpkg"), layer="plots")


def test_three_weeks_of_a_ripening_field(tmp_path):
    """Green fruit is harder to see, and what is ripe is harvested after each flight."""
    field, rng = MadeUp.grown(tmp_path, seed=1), np.random.default_rng(1)
    ripens = rng.random(len(field.names))
    shows, standing = field.flown.field.shows, np.ones(len(ripens), bool)
    for day, ripe_share in (4, 0.1), (11, 0.4), (18, 0.8):
        is_ripe = ripens < ripe_share
        plants = field.flown.field
        seen = shows & (is_ripe | (rng.random(len(shows)) < 0.6))
        now = type(plants)(**vars(plants) | {"xy": plants.xy[standing], "shows": seen[standing]})
        names = np.where(is_ripe, "ripe", "unripe")[standing]
        week = field.but(flown=whole(now), names=names, date=f"2026-07-{day:02d}").write()
        if (sheet := week.beside(".plots.csv")).exists():
            with pytest.raises(AgricountError, match="another flight"):
                week.estimate(samples=sheet)
            sheet.rename(tmp_path / "last week.csv")
        week.estimate(plots=15)
        if day > 4:
            with pytest.raises(AgricountError, match="another flight"):
                week.estimate(samples=tmp_path / "last week.csv")
        total = week.estimate(samples=week.pick()).total
        assert total.basis == "calibrated" and total.yield_high_t < 1.35 * total.yield_t
        assert holds(total, week.true_t()) and holds(total, week.true_t("ripe"), "ready")
        standing &= ~is_ripe


def test_plots_are_lengths_of_row_in_every_block(tmp_path):
    blocks = {"Long": (0, 0, 15, 19), "Short": (0, 19, 15, 24)}
    field = MadeUp.grown(tmp_path).write(blocks)
    field.estimate(plots=10)
    plots, sheet = plots_of(field), pd.read_csv(field.beside(".plots.csv"))
    assert plots.block.value_counts().to_dict() == {"Long": 8, "Short": 2}
    assert plots.area.to_numpy() == pytest.approx(1.5 * 3, rel=0.1)
    assert plots.union_all().area == pytest.approx(plots.area.sum(), rel=0.01)
    east, north = (shapely.get_coordinates(plots.centroid) - ORIGIN).T
    assert east == pytest.approx(3 * plots.row.astype(int) - 1.5, abs=0.15)
    south_m, north_m = np.array([blocks[name][1::2] for name in plots.block]).T
    from_end = np.where(plots.end == "south", north - south_m, north_m - north)
    assert from_end == pytest.approx((plots.from_m + plots.to_m) / 2, abs=0.2)
    assert all(rows.astype(int).is_monotonic_increasing for _, rows in plots.groupby("block").row)
    assert list(sheet)[-3:] == ["ripe_kg", "ripe_counted", "unripe_counted"]
    for ending, name in (".plots.kml", "Name"), (".plots.gpx", "name"):
        pins = gpd.read_file(field.beside(ending), layer=0)
        assert pins[name].tolist() == sheet["plot"].tolist()
        assert pins.geometry.x.tolist() == pytest.approx(sheet.lon.tolist(), abs=1e-6)


def test_a_thin_crop_has_plots_with_nothing_detected(tmp_path):
    plants = grow(np.random.default_rng(0), rows=6, length_m=40, per_m2=3, shown_share=0.08)
    field = MadeUp.grown(tmp_path, whole(plants), ripe_share=0).write()
    field.estimate(plots=60)
    found = gpd.read_file(field.path, layer="detections").union_all()
    assert (~plots_of(field).intersects(found)).sum() > 10
    total = field.estimate(samples=field.pick(), fruit_mass=2.4).total
    assert holds(total, field.true_t())


def test_pineapples_and_buds_are_counted_on_the_plant(tmp_path):
    plants = grow(np.random.default_rng(0), rows=6, length_m=30, per_m2=4, shown_share=0.8)
    field = MadeUp.grown(tmp_path, whole(plants))
    field = field.but(crop="pineapple", names=np.where(field.names == "ripe", "bud", "pineapple"))
    assert np.isnan(field.write().estimate(plots=10).total.bud_t)
    sheet = field.pick()
    assert list(pd.read_csv(sheet))[-3:] == ["date", "pineapple_counted", "bud_counted"]
    total = field.estimate(samples=sheet, fruit_mass=1600).total
    assert holds(total, (field.names == "bud").sum() * 1.6e-3, "bud")


def test_more_plots_leave_the_report_and_the_first_sheet_good(picked):
    before = {end: picked.beside(end).read_bytes() for end in (".html", ".yield.csv")}
    with pytest.raises(AgricountError, match="may hold weights"):
        picked.estimate(plots=5)
    first, earlier = (
        picked.beside(".plots.csv").rename(picked.beside(".first.csv")),
        plots_of(picked),
    )
    result = picked.estimate(plots=5, pick_rate=50)
    assert result.total.basis == "calibrated" and "left as it was" in str(result)
    assert before == {end: picked.beside(end).read_bytes() for end in before}
    later = plots_of(picked)
    assert later["plot"][0].endswith("13")
    assert later.union_all().intersection(earlier.union_all()).area < 0.5
    assert picked.estimate(samples=first).total.yield_t == pytest.approx(result.total.yield_t)


def test_cards_in_spanish_with_geotagged_pictures(surveyed, page):
    agricount.estimate_yield(surveyed.output, plots=2, language="es", farm="<i>La Loma")
    cards, sheet = (
        surveyed.folder / "out.plots.html",
        pd.read_csv(surveyed.folder / "out.plots.csv"),
    )
    page.goto(cards.as_uri())
    assert page.inner_text("h1") == "Parcelas de muestreo · <i>La Loma"
    assert "hilera" in page.inner_text(".plot") and page.locator(".plot image").count() == 4
    jpeg = base64.b64decode(re.search('jpeg;base64,([^"]+)', cards.read_text("utf-8"))[1])
    parts = piexif.load(jpeg)["GPS"][piexif.GPSIFD.GPSLatitude]
    latitude = sum(top / bottom / 60**n for n, (top, bottom) in enumerate(parts))
    assert latitude == pytest.approx(sheet.lat[0], abs=1e-7)


def test_plots_move_with_a_flight_that_is_placed_again(surveyed):
    surveyed.photos.rename(surveyed.folder / "elsewhere")  # cards can do without pictures
    agricount.estimate_yield(surveyed.output, plots=3)
    before, photos = stored_plots(SurveyFile.open(surveyed.output)), surveyed.layer("photos")
    write_layer(surveyed.output, "photos", photos.set_geometry(photos.translate(2, -1)))
    after = stored_plots(SurveyFile.open(surveyed.output))
    assert after.bounds.to_numpy() - before.bounds.to_numpy() == pytest.approx(
        np.tile([2, -1], (3, 2))
    )
    with closing(sqlite3.connect(surveyed.output)) as database, database:
        database.execute("UPDATE survey SET capture_dates = '2026-07-11'")
    assert stored_plots(SurveyFile.open(surveyed.output)).empty
