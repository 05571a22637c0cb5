"""The page in Chromium: by mouse, keyboard and touch, through trouble, and round the whole loop."""

import re
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect

import agricount
from agricount.imagery.pixels import decode
from agricount.review.folder import ReviewFolder
from agricount.survey.reading import SurveyFile
from tests.flights import ROOT, SAMPLES
from tests.review.reviewer import mark_all

FIRST = "patches/0001.jpg"
expect.set_options(timeout=30_000)
TRAINING_MS = 600_000


@pytest.fixture
def review(discs):
    return agricount.open_review(discs[0], fruit_px=14, classes=["ripe", "<b>green</b>"])


def visit(page, address):
    page.goto(address)
    expect(page.locator("#done")).to_be_enabled()
    return page


def on_screen(page, x, y):
    """Where a pixel of the patch is."""
    box, width = (
        page.locator("#picture").bounding_box(),
        page.locator("#photo img").evaluate("i => i.naturalWidth"),
    )
    return box["x"] + x * box["width"] / width, box["y"] + y * box["width"] / width


def click(page, x, y, **options):
    page.mouse.click(*on_screen(page, x, y), **options)


def saved(page, folder, image=FIRST):
    """The patch's points in the file, to the nearest 5 pixels, once the page has saved them."""
    expect(page.locator("#saved")).not_to_have_text("Saving…")
    marks = folder.marks().get(image, [])
    return sorted((5 * round(x / 5), 5 * round(y / 5), name) for x, y, name in marks)


def train_for(monkeypatch, steps):
    """Steps in place of minutes, so that a busy machine gives the same model."""
    from agricount.training import fine_tuning

    def fine_tune(real, labels, parent, output, minutes, on_progress):
        return real(labels, parent, output, TRAINING_MS / 60_000, on_progress, steps=steps)

    monkeypatch.setattr(fine_tuning, "fine_tune", partial(fine_tune, fine_tuning.fine_tune))


def press_and_wait(page, button, outcome):
    """Starts work on the server, and waits for its outcome or for an error."""
    page.locator(button).click()
    page.locator(f"{outcome}:visible, #error:visible").wait_for(timeout=TRAINING_MS)
    assert not page.locator("#error").text_content()


def test_the_mouse_adds_removes_and_undoes(page, serve, review):
    address, requests = serve(review, 2)[0], []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, address)
    expect(page.locator("#classes button").nth(1)).to_contain_text("<b>green</b>")
    click(page, 50, 60)
    page.keyboard.press("2")  # for the next dot, though the mouse is still on this one
    click(page, 100, 30)
    assert saved(page, review.folder) == [(50, 60, "ripe"), (100, 30, "<b>green</b>")]
    click(page, 101, 31)
    page.mouse.move(*on_screen(page, 50, 60))
    page.keyboard.press("u")
    assert saved(page, review.folder) == [(50, 60, "unsure")]
    page.locator("#undo").click()
    page.keyboard.press("Control+z")
    assert saved(page, review.folder) == [(50, 60, "ripe"), (100, 30, "<b>green</b>")]

    page.keyboard.press("h")
    expect(page.locator("#dots")).to_be_hidden()
    click(page, 50, 60)  # which only brings the dots back
    expect(page.locator("#dots .dot:visible")).to_have_count(2)

    width = page.locator("#picture").bounding_box()["width"]
    page.mouse.wheel(0, -300)
    expect(page.locator("#picture")).not_to_have_css("width", f"{width:g}px")
    page.mouse.down()
    page.mouse.move(*on_screen(page, 60, 70), steps=3)  # a drag changes no dot
    page.mouse.up()
    click(page, 70, 80)
    assert page.locator("#picture").bounding_box()["width"] > 1.5 * width
    assert [mark[:2] for mark in saved(page, review.folder)] == [(50, 60), (70, 80), (100, 30)]
    assert all(url.startswith(address) for url in requests)


def test_the_keyboard_alone_checks_patches(page, serve, review):
    visit(page, serve(review, 2)[0])
    for key in "ArrowLeft", " ", "Shift+ArrowDown", " ", "Shift+ArrowDown", " ", "c", ",", "Delete":
        page.keyboard.press(key)
    assert [name for *_, name in saved(page, review.folder)] == ["ripe", "<b>green</b>"]
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("1 of 2 checked")
    expect(page.locator("#place")).to_contain_text("Patch 2")
    page.keyboard.press("z")
    expect(page.locator("#progress")).to_have_text("0 of 2 checked")
    for _ in range(2):
        expect(page.locator("#done")).to_be_enabled()
        page.keyboard.press("Enter")
    expect(page.locator("#finished")).to_contain_text("The detector finds 0%")
    assert all(patch.checked for patch in review.patches())
    page.locator("#finished-more").press("Enter")
    expect(page.locator("#progress")).to_have_text("2 of 12 checked")
    expect(page.locator("#place")).to_contain_text("Patch 3")


def test_fingers_work_on_a_phone(browser, serve, review):
    phone = {"viewport": {"width": 360, "height": 680}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = visit(context.new_page(), serve(review, 2)[0])
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        expect(page.locator("#done")).to_be_in_viewport(ratio=1)
        devtools = context.new_cdp_session(page)

        def touch(kind, *points):
            fingers = [{"x": x, "y": y} for x, y in points]
            devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

        for spot in (50, 60), (150, 100), (150, 100):
            page.touchscreen.tap(*on_screen(page, *spot))
        touch("touchStart", on_screen(page, 50, 60))
        expect(page.locator("#dots .dot")).to_have_attribute("data-look", "1")
        touch("touchEnd")
        touch("touchStart", (150, 200), (200, 200))
        touch("touchMove", (100, 200), (250, 200))
        touch("touchEnd")
        page.locator("#hide").tap()
        assert page.locator("#picture").bounding_box()["width"] > 700
        assert saved(page, review.folder) == [(50, 60, "<b>green</b>")]
        page.locator("#done").tap()
        expect(page.locator("#progress")).to_have_text("1 of 2 checked")


def test_a_second_tab_and_a_killed_server_lose_nothing(page, serve, discs):
    folder = ReviewFolder(discs[0].with_name("photos.review"))
    command = [sys.executable, "-m", "agricount", "review", discs[0], "--fruit-px", "14"]
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, cwd=ROOT) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline().decode())[0]
            other = visit(page.context.new_page(), address)
            visit(page, address)
            click(other, 50, 60)
            click(page, 100, 30)
            for tab in page, other:
                expect(tab.locator("#dots .dot")).to_have_count(2)
            assert len(saved(page, folder)) == len(saved(other, folder)) == 2
            page.route("**/edit", lambda _: None)  # so that this change is on its way at the kill
            click(page, 150, 150)
        finally:
            server.kill()
    expect(other.locator("#trouble")).to_contain_text("Run the same command again")
    assert len(folder.marks()[FIRST]) == 2

    again = visit(page.context.new_page(), serve(agricount.open_review(discs[0]), port=None)[0])
    assert [mark[:2] for mark in saved(again, folder)] == [(50, 60), (100, 30), (150, 150)]
    expect(other.locator("#trouble")).to_contain_text("earlier run")


def test_a_new_crop_goes_from_nothing_to_a_model(page, serve, discs, monkeypatch):
    photos, truth = discs
    train_for(monkeypatch, steps=35)
    review = agricount.open_review(photos)
    visit(page, serve(review, 9)[0])
    expect(page.locator("#improve")).to_be_disabled()
    page.locator("#size").fill("3.8")
    expect(page.locator("#size-text")).to_have_text("14 pixels")
    page.locator("#class-names").fill("disc")
    page.locator("#describe").click()
    expect(page.locator("#new-crop")).to_be_hidden()
    expect(page.locator("#more")).to_be_enabled()
    assert [patch.fruit_px for patch in review.patches()] == [14] * 9

    mark_all(review, truth, "disc")
    press_and_wait(page, "#improve", "#outcome")
    expect(page.locator("#outcome")).to_contain_text("from 3 others")
    expect(page.locator("#outcome")).to_contain_text("The new model is better")
    press_and_wait(page, "#adopt", "#in-use")
    expect(page.locator("#in-use")).to_contain_text("model-1.safetensors")
    expect(page.locator("#notes")).to_contain_text("trained this model: 6")

    page.locator("#more").click()
    expect(page.locator("#progress")).to_have_text("9 of 16 checked")
    expect(page.locator("#dots .dot").first).to_be_visible()
    found = agricount.open_review(photos).summary()
    assert found.checked == 3 and found.estimate.recall.value > 0.8
    assert found.estimate.detected == pytest.approx(sum(map(len, truth.values())), rel=0.2)


def test_improve_mends_a_survey(page, serve, tmp_path, monkeypatch):
    """The farm's colours are swapped. What the model finds in the true colours is the truth."""
    rgb = decode(SAMPLES / "blueberry/DJI_0001.JPG")[100:1300, 800:2000].clip(1)
    place = rasterio.Affine(0.001, 0, 500_000, 0, -0.001, 5_800_000)
    for name, bands in ("usual", [0, 1, 2]), ("farm", [1, 2, 0]):
        path = tmp_path / f"{name}.tif"
        with rasterio.open(path, "w", "GTiff", 1200, 1200, 3, 32633, place, "uint8") as file:
            file.write(np.moveaxis(rgb, 2, 0)[bands])
        survey = agricount.detect(path, "blueberry", path.with_suffix(".gpkg")).output
    true = SurveyFile.open(tmp_path / "usual.gpkg").layer("detections")
    centres = np.column_stack([true.xmin + true.xmax, true.ymin + true.ymax]) / 2

    train_for(monkeypatch, steps=100)  # a tenth of what the button runs
    review = agricount.open_review(survey)
    visit(page, serve(review, 15)[0])
    mark_all(review, {"farm.tif": centres}, "ripe")
    expect(page.locator("#verdict")).to_have_text(
        re.compile(r"finds \d+% \(\d+ to \d+\) of the fruit that a person sees; \d+% of its boxes")
    )
    before = review.summary().estimate
    press_and_wait(page, "#improve", "#outcome")
    expect(page.locator("#outcome")).to_contain_text("from 5 others")
    expect(page.locator("#outcome")).to_contain_text("The new model is better")
    page.reload()  # the offer is still there
    press_and_wait(page, "#adopt", "#in-use")
    after = agricount.open_review(survey).summary()
    assert SurveyFile.open(survey).info.model == "model-1"
    assert (after.checked, after.trained) == (5, 10)
    assert after.estimate.recall.value > before.recall.value + 0.1
