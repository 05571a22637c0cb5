import contextlib
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from agricount.boxes import Boxes
from agricount.detection.model_file import read_model
from agricount.errors import AgricountError
from agricount.imagery.pixels import write_jpeg
from agricount.training import loop, metrics
from agricount.training.augment import Example, training_crop
from agricount.training.dataset import read_dataset
from agricount.training.label_formats import read_labels
from agricount.training.train import Recipe, train

BOX = [10.0, 20.0, 30.0, 50.0]
VOC = (
    "<annotation><size><width>{}</width><height>{}</height></size><object><name>plum</name><bndbox>"
    "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"
)
COCO_FILE = {
    "images": [{"id": 7, "file_name": "a.jpg", "width": 100, "height": 200}],
    "categories": [{"id": 0, "name": "unused parent"}, {"id": 3, "name": "plum"}],
    "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 20, 20, 30]}],
}
YOLO_LINE = "0 0.2 0.175 0.2 0.15\n"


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


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    "files",
    [
        {"images/a.jpg": None, "labels/a.txt": YOLO_LINE, "data.yaml": "names: {0: plum}"},
        {"a.JPG": None, "a.txt": "\ufeff" + YOLO_LINE + "\r\n", "classes.txt": "plum\n"},
        {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": YOLO_LINE, "obj.names": "plum"},
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": VOC.format(100, 200, *BOX)},
        {"images/default/a.jpg": None, "annotations/instances_default.json": json.dumps(COCO_FILE)},
    ],
)
def test_every_layout_gives_the_same_box(tmp_path, files, orientation):
    labels = read_labels(make(tmp_path, files | {"z/background.jpg": None}, orientation))
    assert labels.classes == ("plum",)
    assert labels.images[0].boxes.xyxy[0] == pytest.approx(BOX)
    assert len(labels.images[1].boxes) == 0


def test_labels_drawn_without_the_exif_turn_are_turned(tmp_path):
    files = {"a.jpg": None, "a.xml": VOC.format(200, 100, 20, 70, 50, 90)}
    assert read_labels(make(tmp_path, files, 6)).images[0].boxes.xyxy[0] == pytest.approx(BOX)


def test_rounding_is_clipped_errors_are_named_and_no_box_is_dropped(tmp_path):
    files = {"a.jpg": None, "classes.txt": "plum", "a.txt": "0 1.0004 0.5 0.2 0.1\n" * 1500}
    boxes = read_labels(make(tmp_path, files)).images[0].boxes
    assert len(boxes) == 1500 and boxes.xyxy[:, 2].max() == 100
    with pytest.raises(AgricountError, match=r"a.txt, line 2: class 1"):
        read_labels(make(tmp_path, {"a.txt": YOLO_LINE + "1 .5 .5 .1 .1"}))


def test_tiles_of_one_photo_stay_on_one_side_of_the_split(tmp_path):
    stems = [f"photo{n}_x{x}_y0" for n in range(5) for x in (0, 640, 1280)]
    files = {f"{stem}.jpg": None for stem in stems} | {f"{stem}.txt": YOLO_LINE for stem in stems}
    dataset = read_dataset(make(tmp_path, files | {"classes.txt": "plum"}))
    assert (len(dataset.train.images), len(dataset.val.images)) == (12, 3)
    assert len({image.path.name[:6] for image in dataset.val.images}) == 1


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


def test_augmentation_keeps_boxes_on_their_fruit():
    rng = np.random.default_rng(0)
    image, boxes = discs(rng)
    for _ in range(40):
        crop, labels = training_crop([Example(np.asarray(image), boxes, 1)], 128, rng)
        x, y = labels.centres.astype(int).T
        assert (crop[y, x, 0] > crop[y, x, 1]).all()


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


def test_ap_agrees_with_pycocotools():
    rng, truth, found = np.random.default_rng(0), [], []
    for _ in range(4):
        true = Boxes.around(
            rng.uniform(0, 200, (150, 2)),
            rng.uniform(10, 20, (150, 2)),
            np.ones(150),
            rng.integers(2, size=150),
        )
        guesses = true[rng.integers(150, size=250)]
        truth.append(true)
        found.append(
            replace(
                guesses,
                xyxy=guesses.xyxy + rng.normal(0, 1.5, (250, 4)),
                confidence=rng.random(250),
            )
        )

    def coco(images):
        data = COCO()
        rows = [
            {
                "image_id": n,
                "category_id": int(label),
                "bbox": [*box[:2], *size],
                "area": 1,
                "iscrowd": 0,
                "score": score,
            }
            for n, boxes in enumerate(images)
            for box, size, score, label in zip(
                boxes.xyxy, boxes.sizes, boxes.confidence, boxes.label, strict=True
            )
        ]
        data.dataset = {
            "images": [{"id": n} for n in range(4)],
            "categories": [{"id": 0}, {"id": 1}],
        }
        data.dataset["annotations"] = [row | {"id": n} for n, row in enumerate(rows, 1)]
        data.createIndex()
        return data

    with contextlib.redirect_stdout(io.StringIO()):
        theirs = COCOeval(coco(truth), coco(found), "bbox")
        theirs.params.maxDets, theirs.params.areaRng = [1000], [[0, 9]]
        theirs.evaluate()
        theirs.accumulate()
    ours, precision = metrics.score(found, truth, ["a", "b"], 0.5).overall, theirs.eval["precision"]
    assert (ours["ap50"], ours["ap50_95"]) == pytest.approx((precision[0].mean(), precision.mean()))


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
