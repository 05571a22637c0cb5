import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from agricount.detection.model_file import read_model
from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import write_jpeg
from agricount.training import loop
from agricount.training.train import Recipe, train


def make(folder, files, orientation=1):
    """Images are 100 x 200 as shown."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            image = Image.new("RGB", (100, 200) if orientation == 1 else (200, 100))
            image.getexif()[0x112] = orientation
            image.save(folder / name, exif=image.getexif())
        else:
            (folder / name).write_text(text)
    return folder


def discs(rng, side=192):
    image, centres = (
        Image.new("RGB", (side, side), (40, 90, 40)),
        np.mgrid[24:side:48, 24:side:48].reshape(2, -1).T,
    )
    boxes = Boxes.around(
        centres + rng.integers(-10, 10, centres.shape),
        np.full(centres.shape, 16),
        np.ones(len(centres)),
        np.zeros(len(centres), int),
    )
    for box in boxes.xyxy:
        ImageDraw.Draw(image).ellipse((box - [0, 0, 1, 1]).tolist(), (230, 60, 40))
    return image, boxes


@pytest.fixture(scope="module")
def plums(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("plums"), np.random.default_rng(1)
    for number in range(5):
        image, boxes = discs(rng)
        image.save(folder / f"{number}.png")
        np.savetxt(
            folder / f"{number}.txt",
            np.column_stack([boxes.label, boxes.centres / 192, boxes.sizes / 192]),
        )
    return make(folder, {"classes.txt": "plum"})


def test_a_new_crop_needs_one_train(plums, run, tmp_path):
    model = tmp_path / "plum.safetensors"
    run(
        "train",
        plums,
        "--from",
        "blueberry",
        "--gsd-mm",
        2,
        "--steps",
        60,
        "--batch-size",
        2,
        "-o",
        model,
    )
    card = read_model(model).card
    assert (card.classes, card.gsd_mm) == (("plum",), 2) and "CC BY-NC-SA" in card.terms
    scores = json.loads(run("evaluate", plums, "--model", model, "-o", tmp_path, "--json").stdout)
    assert scores["ap50"] > 0.9 and scores["images"] == 1  # never what it was trained on
    assert {"plum.curves.png", "precision_recall.png"} <= {path.name for path in tmp_path.iterdir()}
    assert list(tmp_path.glob("worst_1_*.jpg"))


def test_a_seed_fixes_the_result_across_a_kill(plums, tmp_path, monkeypatch):
    recipe = Recipe(plums, steps=6, batch_size=2, gsd_mm=1)
    whole, learn = train(recipe, tmp_path / "whole.safetensors", "cpu"), loop.Trainer._learn

    def only(steps):
        def step(trainer, *arguments):
            if trainer.step not in steps:
                raise KeyboardInterrupt
            return learn(trainer, *arguments)

        monkeypatch.setattr(loop.Trainer, "_learn", step)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    only(range(3))
    with pytest.raises(KeyboardInterrupt):
        train(recipe, tmp_path / "resumed.safetensors", "cpu")
    only(range(3, 6))
    assert train(recipe, tmp_path / "resumed.safetensors", "cpu").sha256 == whole.sha256


def test_sfhg_yolo_trains_to_a_time_budget(plums, run, tmp_path):
    model = tmp_path / "plum.safetensors"
    run(
        "train",
        plums,
        "--arch",
        "sfhg-yolo",
        "--no-imagenet",
        "--minutes",
        0.01,
        "--batch-size",
        2,
        "-o",
        model,
    )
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
