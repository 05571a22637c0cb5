import json
import os
import shutil
import time
from dataclasses import replace

import numpy as np
import pytest

from agricount.detection.model_file import load_model, read_model
from agricount.imagery.pixels import write_jpeg
from agricount.labels.formats import fruitless
from agricount.runtime.errors import AgricountError
from agricount.training import loop
from agricount.training import train as training
from agricount.training.examples import load_examples
from agricount.training.train import Recipe, train
from tests.labels.data_sets import disc_set

QUICK = "--steps", 1, "--batch-size", 2


@pytest.fixture(scope="module")
def plums(tmp_path_factory):
    return disc_set(tmp_path_factory.mktemp("plums"))


def test_a_new_crop_needs_one_train(plums, run, tmp_path):
    model, data = tmp_path / "plum.safetensors", shutil.copytree(plums, tmp_path / "set")
    options = "--from", "blueberry", "--gsd-mm", 2, "--steps", 60, "--batch-size", 2
    run("train", data, *options, "--terms", "Ours.", "-o", model)
    card = read_model(model).card
    assert (card.classes, card.gsd_mm) == (("plum",), 2)
    assert "Ours." in card.terms and load_model("blueberry", None).card.terms in card.terms

    for labels in data.glob("?.txt"):  # corrections do not make an image new to the model
        np.savetxt(labels, np.loadtxt(labels) + np.array([0, 0.002, 0, 0, 0]))
    scores = json.loads(run("evaluate", data, "--model", model, "-o", tmp_path, "--json").stdout)
    assert scores["ap50"] > 0.9 and scores["images"] == 1
    assert {"plum.curves.png", "precision_recall.png"} <= {path.name for path in tmp_path.iterdir()}
    assert list(tmp_path.glob("worst_1_*.jpg"))


def test_points_need_a_size_from_the_user_or_a_model(run, tmp_path):
    data, model = disc_set(tmp_path / "set", points=True), tmp_path / "plum.safetensors"
    assert "--fruit-px" in run("train", data, *QUICK, "-o", model, status=1).stderr
    run("train", data, *QUICK, "--fruit-px", 40, "--gsd-mm", 1, "-o", model)
    card = read_model(model).card
    assert (card.fruit_px, card.plain_scale, card.gsd_mm) == (20, 0.5, 2)


def test_a_seed_fixes_the_result_across_a_kill(plums, tmp_path, monkeypatch):
    recipe = Recipe(plums, steps=6, batch_size=2, gsd_mm=1)
    whole = train(recipe, tmp_path / "whole.safetensors", "cpu")

    def kill_half_way(done):
        if done >= 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    output, shares = tmp_path / "resumed.safetensors", []
    with pytest.raises(KeyboardInterrupt):
        train(recipe, output, "cpu", on_progress=kill_half_way)
    os.utime(plums / "0.png")
    assert train(recipe, output, "cpu", on_progress=shares.append).sha256 == whole.sha256
    assert shares[0] == 0.5


def test_a_second_run_cannot_replace_the_model_of_the_first(plums, run, tmp_path):
    output, refusals = tmp_path / "plum.safetensors", []

    def start_another(_done):
        refusals.append(run("train", plums, *QUICK, "--overwrite", "-o", output, status=1).stderr)

    first = train(Recipe(plums, steps=1, batch_size=2), output, on_progress=start_another)
    assert "Another agricount" in refusals[0]
    with pytest.raises(AgricountError, match="--overwrite"):
        train(Recipe(plums, steps=1, batch_size=2, seed=1), output)
    assert read_model(output).sha256 == first.sha256


def test_a_file_that_appears_during_the_run_is_kept(plums, tmp_path):
    output = tmp_path / "plum.safetensors"
    with pytest.raises(AgricountError, match="exists"):
        train(Recipe(plums, steps=1, batch_size=2), output, on_progress=lambda _: output.touch())
    assert output.read_bytes() == b""


def test_the_model_and_its_curves_are_replaced_together(plums, run, tmp_path, monkeypatch):
    outputs = [tmp_path / "plum.safetensors", tmp_path / "plum.curves.png"]
    for path in outputs:
        path.write_text("earlier")

    def fill_the_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(training, "write_model", fill_the_disk)
    run("train", plums, *QUICK, "--overwrite", "-o", outputs[0], status=1)
    assert [path.read_text() for path in outputs] == ["earlier", "earlier"]


def test_minutes_cover_reading_and_scoring_too(plums, tmp_path, monkeypatch):
    """On a clock that only slow reading, steps and scoring move."""
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(training, "seconds_per_megapixel", lambda *_: 200)

    def slow(owner, name, seconds):
        quick = getattr(owner, name)

        def call(*arguments):
            now[0] += seconds(*arguments)
            return quick(*arguments)

        monkeypatch.setattr(owner, name, call)

    slow(training, "load_examples", lambda *_: 60)
    slow(loop.Trainer, "set_gradients", lambda *_: 30)
    slow(training.Validation, "scores", lambda images, *_: 200 * images.megapixels)
    train(Recipe(plums, minutes=6, batch_size=2), tmp_path / "plum.safetensors")
    assert now[0] == pytest.approx(360, abs=30)


def test_sfhg_yolo_trains_to_a_time_budget(plums, run, tmp_path):
    model = tmp_path / "plum.safetensors"
    network = "--arch", "sfhg-yolo", "--no-imagenet"
    run("train", plums, *network, "--minutes", 0.01, "--batch-size", 2, "-o", model)
    assert read_model(model).card.architecture.name == "sfhg-yolo"


def test_fruitless_images_and_another_val_split(plums, tmp_path):
    write_jpeg(tmp_path / "bare/soil.jpg", np.full((300, 300, 3), 90, np.uint8))
    plain = Recipe(plums, steps=2, batch_size=4, gsd_mm=1)
    mixed = replace(plain, fruitless={tmp_path / "bare": 0.5}, val_from=plums)
    first, second = (
        train(recipe, tmp_path / f"{n}.safetensors", "cpu")
        for n, recipe in enumerate([plain, mixed])
    )
    assert first.card.classes == second.card.classes
    assert any((values != second.weights()[key]).any() for key, values in first.weights().items())
    assert not second.int8_ranges()  # too few val boxes to vouch for it


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="It counts the open files there.")
def test_many_images_need_few_open_files(plums, tmp_path):
    images, before = fruitless(plums).images * 20, len(os.listdir("/dev/fd"))
    examples = load_examples(images, load_model("blueberry", None).card, tmp_path / "set.pixels")
    assert len(examples) == 100 and len(os.listdir("/dev/fd")) <= before + 1
    assert (examples[0].pixels == examples[95].pixels).all()
