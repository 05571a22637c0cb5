"""A person's edits last until the detections really change, and the tables follow them."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest

import agricount
from agricount.crops import SHIPPED
from agricount.survey.geopackage import editing

KEPT = 300


def edit(path, sql):
    with editing(path) as database:
        database.execute(sql)


def total(flight, ending=".csv"):
    return pd.read_csv(flight.output.with_suffix(ending))["count"].sum()


def surveys(flight):
    return sorted(path.name for path in flight.folder.glob("out*.gpkg"))


@pytest.fixture
def edited(surveyed):
    edit(surveyed.output, f"DELETE FROM detections WHERE fid > {KEPT}")
    return surveyed


@pytest.fixture
def no_counting(monkeypatch):
    monkeypatch.delattr("agricount.counting.photos.Flight.survey")


@pytest.mark.parametrize("change", ["touch", "profile", "blocks", "device"])
def test_edits_outlast_what_changes_no_detection(edited, no_counting, change):
    options = {"overwrite": True}
    if change == "touch":
        for path in (*edited.photos.iterdir(), *(edited.folder / "boxes").iterdir()):
            os.utime(path, (1e9, 1e9))
    elif change == "profile":
        text = (SHIPPED / "blueberry.toml").read_text()
        options["crop"] = edited.folder / "mine.toml"
        options["crop"].write_text(text.replace("1.9", "2.4").replace("#4059d8", "#010203"))
    elif change == "blocks":
        options["blocks"] = edited.blocks(all=(-9, -9, 9, 9))
    else:
        options["device"] = "cpu"
    result = edited.detect(**options)
    assert (result.count, total(edited), surveys(edited)) == (KEPT, KEPT, ["out.gpkg"])
    assert edited.layer("clusters").berries.sum() == KEPT
    assert total(edited, ".clusters.csv") == len(edited.layer("clusters"))
    if change == "profile":
        assert '"typical": 2.4' in edited.layer("survey").crop_profile[0]
        assert "1,2,3,255" in edited.layer("layer_styles").styleQML[0]
    if change == "blocks":
        assert set(edited.layer("detections").block) == {"all"} == set(edited.layer("blocks").name)


def test_a_persons_own_layers_fields_and_styles_stay(edited):
    edited.layer("coverage").to_file(edited.output, layer="mine")
    edit(edited.output, "ALTER TABLE detections ADD COLUMN remark TEXT DEFAULT 'seen'")
    edit(edited.output, "UPDATE layer_styles SET styleQML = 'my own'")
    edited.detect(blocks=edited.blocks(all=(-9, -9, 9, 9)))
    assert len(edited.layer("mine")) == 1 and set(edited.layer("detections").remark) == {"seen"}
    assert set(edited.layer("layer_styles").styleQML) == {"my own"}


def test_a_point_with_no_class_is_counted_drawn_and_named(surveyed, no_counting, run):
    before = total(surveyed)
    edit(surveyed.output, "UPDATE detections SET class = NULL WHERE fid = 17")
    assert "fid 17 has no known class" in run(*surveyed.arguments("-q", "--overwrite")).stderr
    assert total(surveyed) == before and surveyed.layer("detections")["class"].isna().sum() == 1
    assert '<category value=""' in surveyed.layer("layer_styles").styleQML[0]
    with pytest.raises(agricount.AgricountError, match="fid 17"):
        agricount.estimate_yield(surveyed.output)


def test_a_real_change_says_where_the_edits_went_even_when_quiet(edited, run):
    (edited.photos / "DJI_0008.JPG").unlink()
    said = run(*edited.arguments("-q", "--overwrite")).stderr
    kept = surveys(edited)[0]
    assert "edits" in said and kept in said
    assert len(gpd.read_file(edited.folder / kept, layer="detections")) == KEPT


def test_edits_in_a_file_that_is_still_open_reach_the_tables(surveyed, no_counting, caplog):
    with closing(sqlite3.connect(surveyed.output)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; DELETE FROM detections WHERE fid > 10")
        assert surveyed.detect().count == total(surveyed) == 10
        assert "open in another program" in caplog.text
    surveyed.detect()
    assert surveyed.layer("clusters").berries.sum() == 10


def test_saved_edits_to_blocks_that_are_still_open_count(surveyed):
    blocks = surveyed.blocks("blocks.gpkg", A=(-9, -9, 1, 9), B=(1, -9, 9, 9))
    surveyed.detect(blocks=blocks)
    with closing(sqlite3.connect(blocks)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; DELETE FROM blocks WHERE name = 'B'")
        assert set(surveyed.detect(blocks=blocks).counts.block) == {"A"}


def test_blocks_redrawn_in_the_survey_stay_or_are_kept(surveyed):
    blocks = surveyed.blocks(A=(-9, -9, 1, 9), B=(1, -9, 9, 9))
    surveyed.detect(blocks=blocks)
    edit(surveyed.output, "UPDATE blocks SET name = 'C' WHERE name = 'B'")
    assert set(surveyed.detect(blocks=blocks).counts.block) == {"A", "C"}
    kept = surveyed.detect(blocks=surveyed.blocks(D=(-9, -9, 9, 9)), overwrite=True).kept
    assert set(gpd.read_file(kept, layer="blocks").name) == {"A", "C"}


def test_a_table_that_cannot_be_replaced_leaves_every_file_as_it_was(surveyed, monkeypatch):
    def as_on_windows(draft, output):
        if output.name == "out.clusters.csv":
            raise PermissionError(13, "in use")
        os.replace(draft, output)

    def visible():
        return {path.name: path.read_bytes() for path in surveyed.folder.glob("out.*")}

    before = visible()
    surveyed.boxes_of("DJI_0002.JPG").write_text("")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.raises(agricount.AgricountError, match=r"out\.clusters\.csv cannot be replaced"):
        surveyed.detect()
    assert visible() == before
