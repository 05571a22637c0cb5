"""Reviews of flights, orthomosaics and plain photos, without the page."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import ExifTags, Image

import agricount
from agricount.imagery.pixels import decode
from agricount.review.estimate import review_estimate
from agricount.review.folder import Mark
from agricount.survey.reading import SurveyFile
from tests.flights import ROOT, SAMPLES, SITE
from tests.review.reviewer import mark_all, review_truthfully, spoil_boxes


def count_in(flight):
    return len(flight.layer("detections"))


def estimate(flight):
    return review_estimate(SurveyFile.open(flight.output))


def test_patches_are_the_photos_own_pixels_with_its_detections(surveyed, run):
    found = json.loads(run("review", surveyed.output, "--no-serve", "--json").stdout)
    assert (found["patches"], found["checked"], found["count"]) == (30, 0, None)
    folder = surveyed.folder / "out.review"
    patches, points = pd.read_csv(folder / "patches.csv"), pd.read_csv(folder / "points.csv")
    assert list(patches)[:7] == ["image", "photo", "x0", "y0", "width", "height", "checked"]
    assert list(points) == ["image", "x", "y", "class"] and len(points) > 100

    row = patches.set_index("image").loc[image := points["image"].mode()[0]]
    whole = decode(surveyed.photos / row.photo).astype(int)
    part = whole[row.y0 : row.y0 + row.height, row.x0 : row.x0 + row.width]
    assert abs(part - decode(folder / image)).mean() < 2
    with Image.open(folder / image) as picture:
        degrees, minutes, seconds = picture.getexif().get_ifd(ExifTags.IFD.GPSInfo)[2]
    assert degrees + minutes / 60 + seconds / 3600 == pytest.approx(SITE[1], abs=1e-4)

    before = (folder / "patches.csv").read_text()
    run("review", surveyed.output, "--no-serve")
    assert (folder / "patches.csv").read_text() == before
    run("review", surveyed.output, "--no-serve", "--patches", 33)
    assert (folder / "patches.csv").read_text().startswith(before)
    assert len(pd.read_csv(folder / "patches.csv")) == 33


def test_a_review_corrects_a_poor_detector_and_outlives_detect(surveyed, run):
    true_count = count_in(surveyed)
    review_truthfully(surveyed, 40)
    perfect = estimate(surveyed)
    assert perfect.recall.value > 0.97 and perfect.precision.value > 0.97
    assert perfect.count.value == pytest.approx(true_count, rel=0.03)

    spoil_boxes(surveyed, recall=0.6, false_share=0.2)
    surveyed.detect()
    shutil.rmtree(surveyed.photos)  # the estimate needs no photos
    poor = estimate(surveyed)
    assert poor.checked == 40 and poor.detected == count_in(surveyed) < 0.85 * true_count
    assert poor.recall.low < 0.6 < poor.recall.high
    assert poor.count.low < true_count < poor.count.high < 2 * poor.count.low
    text = run("review", surveyed.output, "--no-serve").stdout
    assert f"finds {poor.recall.value:.0%} (" in text and f"{poor.count.value:,.0f} fruit" in text


def test_only_checked_patches_count_and_unsure_is_neither_fruit_nor_false(surveyed):
    review = agricount.open_review(surveyed.output)
    review.prepare(8)
    folder, marks = review.folder, review.folder.marks()
    *checked, unchecked = review.patches()
    folder.edit(unchecked.image, add=[Mark(x, 20, "ripe") for x in range(5, 40, 5)])
    for patch in checked:
        doubted = [Mark(x, y, "unsure") for x, y, _ in marks.get(patch.image, [])[::2]]
        folder.edit(patch.image, add=doubted, checked=True)
    found = estimate(surveyed)
    assert (found.checked, found.recall.value, found.precision.value) == (7, 1, 1)
    assert found.count.value == pytest.approx(found.detected / 2, rel=0.3)


def test_dots_that_nobody_corrected_are_called_out(surveyed):
    review = agricount.open_review(surveyed.output)
    review.prepare(12)
    for patch in review.patches():
        review.folder.edit(patch.image, checked=True)
    assert "only if someone looked" in review.summary().describe()
    review.folder.edit(patch.image, add=[Mark(3, 3, "ripe")])
    assert not review.summary().notes()


def test_new_detections_move_only_the_dots_that_nobody_has_touched(surveyed):
    review = agricount.open_review(surveyed.output)
    review.prepare(12)
    before = review.folder.marks()
    checked, edited, untouched = sorted(before, key=lambda image: -len(before[image]))[:3]
    review.folder.edit(checked, checked=True)
    review.folder.edit(edited, remove=before[edited][:1])
    spoil_boxes(surveyed, recall=0.3)
    surveyed.detect()
    review.prepare()
    after = review.folder.marks()
    assert after[checked] == before[checked] and after[edited] == before[edited][1:]
    assert len(after.get(untouched, [])) < len(before[untouched])


def test_a_review_says_nothing_of_another_flight_in_the_same_file(surveyed, flight, frames):
    review_truthfully(surveyed, 6)
    flight.add_all(frames[:2], rtk=True, later=86400).detect()
    shutil.copy(flight.output, surveyed.output)
    assert estimate(surveyed) is None
    review = agricount.open_review(surveyed.output)
    review.prepare(4)
    assert (review.summary().patches, review.summary().checked) == (4, 0)
    assert sum(patch.checked for patch in review.folder.patches()) == 6


def test_a_spreadsheet_may_save_the_files(surveyed):
    folder = review_truthfully(surveyed, 8).folder.path
    wanted = estimate(surveyed)
    for name in "patches.csv", "points.csv":
        table = pd.read_csv(folder / name).rename(columns=str.upper)[::-1].assign(Remark="fine")
        if "CHECKED" in table:
            table["CHECKED"] = "TRUE"
        else:
            table["IMAGE"] = table["IMAGE"].str.upper()
        table.to_csv(folder / name, sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert estimate(surveyed).count.value == pytest.approx(wanted.count.value)


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("points.csv", lambda table: table.assign(x=table.x + 900), "Give pixels of the patch"),
        ("points.csv", lambda table: table.assign(image=table.image.str[8:]), "is no patch"),
        ("patches.csv", lambda table: table.drop(columns="one_in"), "lost its column one_in"),
        ("patches.csv", lambda table: table.assign(checked="maybe"), "Write 1 or 0"),
        ("patches.csv", lambda table: table.assign(image="../" + table.image), "inside the review"),
        ("patches.csv", lambda table: pd.concat([table, table]), "two rows"),
    ],
)
def test_a_damaged_file_is_named(surveyed, run, name, spoil, message):
    path = review_truthfully(surveyed, 3).folder.path / name
    spoil(pd.read_csv(path)).to_csv(path, index=False)
    output = run("review", surveyed.output, "--no-serve", status=1).output
    assert name in output and message in output


def test_photos_must_be_those_of_the_survey(surveyed, run, tmp_path):
    moved = surveyed.photos.rename(tmp_path / "moved")
    shutil.copy(surveyed.output, survey := tmp_path / "copy.gpkg")
    run("review", survey, "--no-serve", "--patches", 2, "--photos", moved)
    arguments = "review", survey, "--no-serve", "--patches", 4, "--photos"
    assert "is missing" in run(*arguments, tmp_path / "nowhere", status=1).output
    for photo in moved.iterdir():
        photo.write_bytes(photo.read_bytes() + b"edited")
    assert "has changed" in run(*arguments, moved, status=1).output


def test_a_survey_of_format_1_opens(tmp_path, run):
    survey = shutil.copy(ROOT / "tests/released/out.gpkg", tmp_path)
    output = run("review", survey, "--no-serve", "--photos", tmp_path, status=1).output
    assert "is missing. Put it back, or say where with --photos" in output


def test_an_orthomosaic_is_reviewed_where_it_shows_ground(tmp_path):
    bands = np.moveaxis(decode(SAMPLES / "blueberry/DJI_0001.JPG")[100:1100, 800:2400], 2, 0).clip(
        1
    )
    bands[:, :, 1000:] = 0
    place = rasterio.Affine(0.001, 0, 500_000, 0, -0.001, 5_800_000) @ rasterio.Affine.rotation(20)
    path = tmp_path / "ortho.tif"
    with rasterio.open(path, "w", "GTiff", 1600, 1000, 3, 32633, place, "uint8", nodata=0) as file:
        file.write(bands)
    survey = agricount.detect(path, "blueberry", tmp_path / "out.gpkg")
    review = agricount.open_review(survey.output)
    review.prepare(12)
    assert len(review.patches()) == 12 and all(patch.x0 < 1000 for patch in review.patches())
    found = SurveyFile.open(survey.output).layer("detections")
    centres = np.column_stack([found.xmin + found.xmax, found.ymin + found.ymax]) / 2
    mark_all(review, {"ortho.tif": centres}, "ripe")
    path.unlink()
    corrected = review_estimate(SurveyFile.open(survey.output))
    assert corrected.recall.value == 1 and corrected.count.value == pytest.approx(survey.count)


@pytest.mark.parametrize("patches", [8, 100])
def test_a_new_crop_is_counted_from_its_patches(discs, patches):
    photos, truth = discs
    review = agricount.open_review(photos, fruit_px=14, classes=["disc"])
    review.prepare(patches)
    assert review.folder.path == photos.with_name("photos.review") and not review.folder.marks()
    mark_all(review, truth, "disc")
    count, true_count = review.summary().estimate.count, sum(map(len, truth.values()))
    assert count.low < true_count < count.high
    if patches == 100:  # which is more than there are, so the count is exact
        assert len(review.patches()) == 16 and count.value == pytest.approx(true_count)


def test_plain_photos_are_reviewed_upright(tmp_path, run):
    stored = Image.fromarray(decode(SAMPLES / "blueberry/DJI_0001.JPG")[300:800, 1000:1700])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (photos := tmp_path / "=photos").mkdir()
    stored.save(photos / "=1+1.jpg", exif=exif, quality=95)
    run("review", photos, "--crop", "blueberry", "--no-serve", "--patches", 3)
    review = agricount.open_review(photos)  # it remembers the crop
    assert review.ground.classes == ("ripe", "unripe") and review.folder.marks()
    assert "'=1+1.jpg" in (review.folder.path / "patches.csv").read_text()
    patch = review.patches()[0]
    upright = np.asarray(stored.rotate(-90, expand=True).crop(patch.window), int)
    assert abs(upright - decode(review.folder.path / patch.image)).mean() < 4


def test_bad_input_is_named_and_leaves_no_folder(tmp_path, run):
    (tmp_path / "empty").mkdir()
    (tmp_path / "ortho.tif").touch()
    (tmp_path / "junk.gpkg").write_text("junk")
    for name, message in {
        "absent": "does not exist",
        "empty": "holds no photos",
        "ortho.tif": "run `agricount detect` first",
        "junk.gpkg": "damaged",
    }.items():
        assert message in run("review", tmp_path / name, "--no-serve", status=1).output
    assert not list(tmp_path.glob("*.review"))
