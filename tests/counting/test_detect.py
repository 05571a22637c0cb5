"""Outputs appear whole, and nothing is lost."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pytest
from PIL import Image

import agricount
from agricount.counting import previews
from agricount.runtime.outputs import exclusive, work_folder
from tests.flights import ROOT, run_limited


def visible_files(folder):
    return {path.name for path in folder.iterdir() if path.is_file() and path.name[0] != "."}


def test_layers_and_tables_follow_the_contract(surveyed, run):
    blocks = surveyed.blocks(A=(-2, 0, 1, 3), B=(1, 0, 4, 3), far=(50, 0, 60, 3))
    summary = json.loads(run(*surveyed.arguments("--blocks", blocks, "--json")).stdout)
    found, table = surveyed.layer("detections"), pd.read_csv(surveyed.folder / "out.csv")
    assert (summary["date"], summary["count"]) == ("2026-07-04", len(found))
    assert {"class", "confidence", "photo", "xmin", "ymin", "xmax", "ymax", "block"} <= set(found)
    assert list(table) == ["block", "class", "count", "area_m2", "seen_m2", "per_m2"]
    assert (
        table.dropna().set_index(["block", "class"])["count"].to_dict()
        == found.groupby(["block", "class"]).size().to_dict()
    )
    assert table["area_m2"][0] == pytest.approx(9, abs=0.02)
    assert table["count"][table.block == "far"].isna().all()
    assert surveyed.layer("photos")["count"].sum() == len(found)
    assert surveyed.layer("survey")["format_version"][0] == 2
    clusters = pd.read_csv(surveyed.folder / "out.clusters.csv")
    assert clusters["count"].sum() == surveyed.layer("clusters").block.notna().sum()


def test_same_inputs_do_nothing_and_other_inputs_keep_the_old_file(surveyed, run):
    before = surveyed.output.read_bytes()
    assert "up to date" in run(*surveyed.arguments()).stdout
    assert run(*surveyed.arguments("-q")).output == ""
    assert surveyed.output.read_bytes() == before

    (surveyed.photos / "DJI_0008.JPG").unlink()
    result = surveyed.detect()
    assert result.photos["matched"] == 7 and result.kept.read_bytes() == before
    assert result.kept.with_suffix(".csv").exists()
    assert surveyed.detect(confidence=0.5, overwrite=True).kept is None


@pytest.mark.parametrize("fault", ["empty", "no GPS", "truncated", "too high"])
def test_hopeless_input_gets_its_own_message_and_no_output(flight, frames, run, fault):
    flight.photos.mkdir()
    if fault == "no GPS":
        Image.fromarray(frames[0].rgb).save(flight.photos / "a.jpg")
    elif fault != "empty":
        path = flight.photos / flight.add(frames[0], RelativeAltitude=40)
        path.write_bytes(path.read_bytes()[: 50_000 if fault == "truncated" else None])
    message = run(
        "detect", flight.photos, "--crop", "blueberry", "-o", flight.output, status=1
    ).stderr
    cause = {"empty": "holds no photos", "no GPS": "a.jpg: no usable GPS", "too high": "fly 2 m"}
    assert cause.get(fault, "DJI_0001.JPG: truncated") in message
    assert not visible_files(flight.folder)


def test_a_bad_box_names_its_file_and_line(surveyed):
    surveyed.boxes_of("DJI_0002.JPG").write_text("0 .5 .5 .01 .01\n1 512 300 15 15\n")
    with pytest.raises(agricount.AgricountError, match=r"DJI_0002.txt, line 2"):
        surveyed.detect()


def test_a_second_run_on_one_output_is_refused(surveyed):
    with exclusive(surveyed.output), pytest.raises(agricount.AgricountError, match="Another"):
        surveyed.detect()


def test_a_file_open_in_another_program_keeps_its_edits(surveyed, monkeypatch):
    with closing(sqlite3.connect(surveyed.output)) as editor:
        editor.executescript("PRAGMA journal_mode=WAL; DELETE FROM detections WHERE fid > 10")
        with pytest.raises(agricount.AgricountError, match="open in another program"):
            surveyed.detect(height=5)
    monkeypatch.delattr(previews, "find_features")  # all the work was kept
    monkeypatch.delattr("agricount.geometry.depth.locate")
    assert len(gpd.read_file(surveyed.detect(height=5).kept, layer="detections")) == 10


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_full_disk_loses_nothing(surveyed):
    before = surveyed.output.read_bytes()
    done = run_limited("RLIMIT_FSIZE", 900_000, *surveyed.arguments("--height", 5, "--overwrite"))
    assert done.returncode == 1 and "disk is full" in done.stderr and "Traceback" not in done.stderr
    assert surveyed.output.read_bytes() == before
    assert surveyed.detect(height=5).photos["matched"] == 8


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory")
def test_too_little_memory_is_called_that(surveyed):
    done = run_limited("RLIMIT_AS", 700 << 20, *surveyed.arguments("--height", 5))
    assert done.returncode == 1 and "too little memory" in done.stderr
    assert "Traceback" not in done.stderr and "install" not in done.stderr


@pytest.mark.parametrize("stop", ["kill", "terminate"])
def test_a_stopped_run_resumes_to_the_same_result_with_any_workers(surveyed, stop):
    expected = surveyed.layer("detections")
    surveyed.forget()
    log = work_folder(surveyed.output) / "done.sqlite-wal"
    command = [sys.executable, "-m", "agricount", *surveyed.arguments("--workers", 3)]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and not (log.exists() and log.stat().st_size > 1e6):
            time.sleep(0.01)
        getattr(child, stop)()
        assert child.communicate()[1] == ""
    if stop == "terminate":
        assert [path.name for path in log.parent.iterdir()] == ["done.sqlite"]
    assert not surveyed.output.exists()
    surveyed.detect(workers=1)
    pd.testing.assert_frame_equal(surveyed.layer("detections"), expected)


def test_a_changed_photo_is_never_taken_from_stale_work(surveyed, frames, monkeypatch):
    with monkeypatch.context() as broken, pytest.raises(AttributeError):
        broken.delattr("agricount.survey.publishing.publish_new")  # so that the work stays
        surveyed.detect(height=5)
    surveyed.add(frames[3], "DJI_0004.JPG", rgb=frames[3].rgb * 0)
    assert list(surveyed.detect(height=5).skipped) == ["DJI_0004.JPG"]


def test_a_photo_overwritten_during_the_run_is_an_error(surveyed, frames, monkeypatch):
    def overwrite_then_preview(*arguments):
        surveyed.add(frames[0], "DJI_0004.JPG")
        return previews.preview_photos(*arguments)

    surveyed.forget()
    monkeypatch.setattr("agricount.counting.photos.preview_photos", overwrite_then_preview)
    with pytest.raises(agricount.AgricountError, match=r"DJI_0004.JPG changed while"):
        surveyed.detect()
    assert not surveyed.output.exists()


def test_other_boxes_reuse_the_registration(surveyed, monkeypatch):
    before = len(surveyed.layer("detections"))
    monkeypatch.delattr(previews, "find_features")
    monkeypatch.delattr("agricount.counting.register.Registration")
    surveyed.boxes_of("DJI_0002.JPG").write_text("")
    owned = surveyed.layer("photos").set_index("photo")["count"]["DJI_0002.JPG"]
    assert owned and surveyed.detect().count == before - owned


def test_damaged_saved_work_is_named_and_then_done_again(surveyed):
    (work_folder(surveyed.output) / "done.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(agricount.AgricountError, match="damaged, and has been removed"):
        surveyed.detect()
    assert surveyed.detect().up_to_date
