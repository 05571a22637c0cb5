from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import agricount
from pipelines.benchmark_report import BLOCK, sampled_farm, write_farm
from pipelines.simulate_rows import grow, rowless
from tests.review.reviewer import review_truthfully

SMALL = replace(BLOCK, size_m=(30, 15))


def opened(page, survey, width=360):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(survey.with_suffix(".html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == width
    return page.inner_text("body")


@pytest.fixture
def field(tmp_path):
    """Five rows, which have lost two runs of three bushes and two single ones."""
    return write_farm(tmp_path / "out.gpkg", [grow(SMALL, np.random.default_rng(0))])


def test_rows_add_up_to_their_block_and_are_drawn_with_their_gaps(field, page):
    result = agricount.estimate_yield(field, pick_rate=50, farm="<b>Home", note="After <rain>")
    table = pd.read_csv(field.with_suffix(".rows.csv"))
    assert list(table)[:9] == [
        *["block", "row", "length_m", "seen_m", "count", "per_m", "yield_t", "ripe_t", "unripe_t"]
    ]
    assert table.row.tolist() == [1, 2, 3, 4, 5]
    assert table.length_m.tolist() == pytest.approx([31] * 5, abs=1)
    for column in "count", "yield_t", "ripe_t":
        assert table[column].sum() == pytest.approx(result.total[column], rel=0.01)
    rows, gaps = (
        gpd.read_file(field.with_suffix(".yield.gpkg"), layer=n) for n in ("rows", "gaps")
    )
    assert rows.length.tolist() == pytest.approx(table.length_m, abs=0.02)
    assert len(gaps) == table.gaps.sum() == 2
    assert gaps.within(rows.buffer(0.05).union_all()).all()

    text = opened(page, field)
    assert text.startswith("<b>Home") and "After <rain>" in text
    assert page.locator("path.row").count() and page.locator("path.gap").count() == 1
    assert not page.locator("path.cells, path.block").count()
    totals = page.locator("tr.total").inner_text()
    for headline in page.locator(".headline strong").all_inner_texts()[1:]:
        assert headline in totals and headline in str(result)
    assert "Ripe now" in text and "Picker-days" in text and "at 50 kg a day" in text


def test_own_rows_give_their_names(field, run):
    agricount.estimate_yield(field)
    lines = gpd.read_file(field.with_suffix(".yield.gpkg"), layer="rows")
    path = field.with_name("rows.kml")
    lines[["geometry"]].assign(Name="=R" + lines["row"]).to_file(path, driver="KML")
    run("yield", "--density", field, "--rows", path)
    table = pd.read_csv(field.with_suffix(".rows.csv"))
    assert table.row.tolist() == [f"'=R{n}" for n in range(1, 6)]
    assert table["count"].tolist() == pytest.approx(lines["count"], rel=0.01)
    lines[["geometry"]].translate(5000).to_file(path := field.with_name("far.geojson"))
    assert "crosses a block" in run("yield", "--density", field, "--rows", path, status=1).stderr


def test_a_field_with_no_rows_says_so(tmp_path, page):
    xy = np.random.default_rng(0).uniform(0, 20, (8000, 2))
    block = shapely.box(0, 0, 20, 20)
    field = replace(rowless(np.random.default_rng(0)), xy=xy, block=block, seen=block)
    survey = write_farm(tmp_path / "out.gpkg", [field])
    result = agricount.estimate_yield(survey)
    assert pd.read_csv(survey.with_suffix(".rows.csv")).empty
    assert gpd.read_file(survey.with_suffix(".yield.gpkg"), layer="rows").empty
    for text in str(result), opened(page, survey):
        assert "No rows were found in Block 1." in text
    assert page.locator("path.cells").count() and not page.locator("path.row").count()


def test_a_farm_of_stations_colours_its_blocks_in_spanish(tmp_path, page):
    survey = write_farm(tmp_path / "out.gpkg", sampled_farm(2, replace(BLOCK, size_m=(130, 60))))
    result = agricount.estimate_yield(survey, language="es", pick_rate=60)
    text = opened(page, survey)
    assert page.locator("path.block").count() and not page.locator("path.row").count()
    assert page.get_attribute("html", "lang") == "es"
    assert f"{result.total['count']:,} contados".replace(",", ".") in text
    for shown in text, str(result):
        assert "Maduro" in shown and "Jornales" in shown and " the " not in shown
    # A few metres say little of a long row, so its weight stays near the block's mean.
    per_m = result.rows.eval("yield_t / length_m").groupby(result.rows.block)
    assert (per_m.max() < 1.5 * per_m.min()).all()


def test_a_review_is_quoted(surveyed):
    review_truthfully(surveyed, patches=6)
    result = agricount.estimate_yield(surveyed.output)
    count = result.to_dict()["review"]["count"]
    for text in str(result), (surveyed.folder / "out.html").read_text(encoding="utf-8"):
        assert "of the fruit that a person sees" in text and f"Corrected count: {count:,}" in text
