import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.imagery.pixels import decode, write_jpeg
from agricount.labels.provenance import OWN_LABELS_WARNING, image_digest
from agricount.runtime.errors import AgricountError
from agricount.training.evaluation import evaluate
from agricount.training.prediction import predict
from tests.flights import SAMPLES
from tests.labels.data_sets import disc_set, make

SIZE = np.array([900, 800])


@pytest.fixture(scope="module")
def _berries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("berries")
    write_jpeg(folder / "a.jpg", decode(SAMPLES / "blueberry/DJI_0001.JPG")[500:1300, 3200:4100])
    predict(folder, folder, DetectorSpec(load_model("blueberry", None)), workers=1)
    return folder


@pytest.fixture
def berries(_berries, tmp_path):
    """An image with no labels, and the class and centre of each berry that the model finds."""
    (tmp_path / "set").mkdir()
    shutil.copy(_berries / "a.jpg", tmp_path / "set")
    return tmp_path / "set", np.loadtxt(_berries / "a.txt")


def write_points(folder, xy, names):
    rows = (f"a.jpg,{x},{y},{name}\n" for (x, y), name in zip(xy, names, strict=True))
    make(folder, {"points.csv": "image,x,y,class\n" + "".join(rows)})


def scored(run, data, *options):
    result = run("evaluate", data, "--crop", "blueberry", "-o", data.parent, "--json", *options)
    return json.loads(result.stdout), result.stderr


def test_points_are_scored_without_the_unsure_and_under_mapped_names(berries, run):
    data, found = berries
    clicks = [*(found[:, 1:3] * SIZE + 1.2), (1, 1), (30, 1)]
    write_points(data, clicks, ["unsure"] * 3 + ["berry"] * (len(clicks) - 3))
    assert "--map-class" in run("evaluate", data, "--crop", "blueberry", status=1).stderr
    scores, said = scored(run, data, "--map-class", "ripe=berry", "--map-class", "Unripe=berry")
    assert (scores["precision"], scores["mae_fruit"]) == (1, 2)
    assert scores["recall"] == pytest.approx((len(found) - 3) / (len(found) - 1))
    assert "ap50_95" not in scores and OWN_LABELS_WARNING not in said


def test_the_models_own_boxes_are_warned_of_even_under_quiet(berries, run):
    data, found = berries
    np.savetxt(make(data, {"classes.txt": "ripe\nunripe"}) / "a.txt", found[:, :5])
    assert OWN_LABELS_WARNING in scored(run, data, "-q")[1]
    quick = "--steps", 1, "--batch-size", 2, "-o", data.parent / "m.safetensors"
    assert OWN_LABELS_WARNING in run("train", data, "--from", "blueberry", *quick).stderr


def images_scored(data, split=None, **card):
    model = load_model("blueberry", None)
    spec = DetectorSpec(replace(model, card=model.card.model_copy(update=card)))
    return len(evaluate(data, data.parent, spec, workers=1, split=split).errors_per_image)


def test_splits_and_images_that_were_trained_on(tmp_path, caplog):
    (data := tmp_path / "set").mkdir()
    for split, count in ("train", 3), ("val", 2), ("test", 1):
        disc_set(data / split, "ripe", count=count)
    assert [images_scored(data, split) for split in (None, "test", "all")] == [2, 1, 6]
    seen = (image_digest(data / "val/0.png"),)
    assert images_scored(data, seen_images=seen) == 1
    assert images_scored(data, "val", seen_images=seen) == 2 and "flatter" in caplog.text
    with pytest.raises(AgricountError, match="--split all"):
        images_scored(data / "test", seen_images=seen)


def test_an_old_model_is_not_scored_on_the_folder_that_it_names(tmp_path):
    data = disc_set(tmp_path / "farm", "ripe")
    assert images_scored(data, seen_images=(), training_data="farm; fine-tuned from: others") == 1
