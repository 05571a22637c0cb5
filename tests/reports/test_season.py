import shutil

import pandas as pd
import pytest

from agricount.reports.season import write_season
from agricount.runtime.csv_files import write_csv
from agricount.runtime.language import speaking
from pipelines.benchmark_report import SMALL_SURVEY


def fly(results, flight, day, **tonnes):
    """Writes the table of a flight over those blocks, of which half is ripe."""
    weights = pd.Series(tonnes | {"total": sum(tonnes.values())}, dtype=float)
    table = pd.DataFrame({"block": weights.index, "date": day, "area_ha": 1.0, "count": 100})
    for label, share in ("yield", 1), ("ripe", 0.5), ("ready", 0.5):
        for end, factor in ("_t", 1), ("_low_t", 0.5), ("_high_t", 2):
            table[label + end] = weights.to_numpy() * share * factor
    table = table.assign(per_m2=5.0, basis="calibrated", note="", assumptions="")
    write_csv(table, results / flight / "out.yield.csv")
    (results / flight / "out.html").write_text(f"<title>{flight}</title>")


def listed(results):
    table = pd.read_csv(results / "season.csv", keep_default_na=False)
    return list(zip(table.block, table.flight, strict=True))


def test_the_page_totals_the_latest_of_each_block_and_links_the_reports(tmp_path, page):
    fly(tmp_path, "week #1", "2026-07-04", NA=10, **{"=<b>": 20})
    fly(tmp_path, "week 2", "2026-07-11", NA=14)
    assert write_season(tmp_path, farm="<i>Home", note="Dry year") == []
    assert listed(tmp_path) == [("'=<b>", "week #1"), ("NA", "week #1"), ("NA", "week 2")]

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "season.html").as_uri())
    assert page.locator(".headline strong").all_inner_texts() == ["17.0 t", "34.0 t"]
    assert page.locator("h2").all_inner_texts() == ["Total of each flight", "=<b>", "NA"]
    text = page.inner_text("body")
    assert text.startswith("<i>Home: the season") and "Dry year" in text and "nan" not in text
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="week #1").first.click()
    assert page.title() == "week #1"


def test_units_and_language_are_the_reports(tmp_path):
    fly(tmp_path, "a", "unknown", A=10)
    with speaking("es"):
        write_season(tmp_path, units="imperial")
    assert "11,0 toneladas cortas" in (tmp_path / "season.html").read_text(encoding="utf-8")


def test_a_renamed_flight_is_listed_once(tmp_path):
    for name, tonnes in ("renamed", 10), ("before", 11), ("another field", 12):
        fly(tmp_path, name, "2026-07-04", A=tonnes)
    for name in "renamed", "before":
        shutil.copyfile(SMALL_SURVEY, tmp_path / name / "out.gpkg")
    write_season(tmp_path, current=["renamed"])
    assert listed(tmp_path) == [("A", "another field"), ("A", "renamed")]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9],
        lambda data: b"\xff\x00" + data,
        lambda data: data.replace(b",10,", b",ten,"),
    ],
)
def test_a_damaged_table_is_named_and_the_rest_are_listed(tmp_path, damage):
    for name in "good", "bad":
        fly(tmp_path, name, "2026-07-04", A=10)
    path = tmp_path / "bad/out.yield.csv"
    path.write_bytes(damage(path.read_bytes()))
    assert write_season(tmp_path) == [path] and listed(tmp_path) == [("A", "good")]
    assert "damaged: bad." in (tmp_path / "season.html").read_text(encoding="utf-8")


def test_every_pass_catches_up_and_leaves_current_files_alone(tmp_path):
    fly(tmp_path, "a", "2026-07-04", A=10)
    write_season(tmp_path)
    first = (tmp_path / "season.html").stat().st_ino
    write_season(tmp_path)
    assert (tmp_path / "season.html").stat().st_ino == first
    fly(tmp_path, "b", "2026-07-11", A=10)
    write_season(tmp_path)
    assert listed(tmp_path) == [("A", "a"), ("A", "b")]
