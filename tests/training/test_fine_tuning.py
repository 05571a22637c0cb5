from dataclasses import replace

import pytest

from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.labels.formats import read_labels
from agricount.labels.labelled import Scale
from agricount.labels.provenance import image_digest
from agricount.training.evaluation import evaluate
from agricount.training.fine_tuning import fine_tune
from tests.labels.data_sets import disc_set


def test_points_mend_a_shipped_model(tmp_path):
    data, parent = disc_set(tmp_path / "set", "Ripe", points=True), load_model("blueberry", None)
    labels, shares = read_labels(data), []
    labels = replace(labels, images=labels.images[:3])
    model = fine_tune(labels, parent, tmp_path / "farm.safetensors", 9, shares.append, steps=25)
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    for name in "classes", "terms", "gsd_mm", "fruit_px":
        assert getattr(model.card, name) == getattr(parent.card, name)
    digests = {image_digest(image.path) for image in labels.images}
    assert set(model.card.seen_images) == digests | set(parent.card.seen_images)

    before, after = (
        evaluate(data, tmp_path, DetectorSpec(each, device="torch-cpu"), workers=1)
        for each in (parent, model)
    )
    assert len(after.errors_per_image) == 2
    assert before.overall["f1"] < 0.5 and after.overall["f1"] > 0.9


def test_a_new_crop_takes_its_scale_from_patches_of_two_flights(tmp_path):
    labels = read_labels(disc_set(tmp_path / "set", points=True, count=3))
    scales = Scale(2, 16), Scale(2, 16), Scale(4, 8)
    images = [replace(i, scale=scale) for i, scale in zip(labels.images, scales, strict=True)]
    card = fine_tune(
        replace(labels, images=images), None, tmp_path / "new.safetensors", steps=1
    ).card
    assert (card.classes, card.gsd_mm, card.fruit_px) == (("plum",), 2, 16)


def test_the_callback_can_stop_it(tmp_path):
    def cancel(_done):
        raise InterruptedError

    labels, output = (
        read_labels(disc_set(tmp_path / "set", points=True)),
        tmp_path / "m.safetensors",
    )
    with pytest.raises(InterruptedError):
        fine_tune(labels, load_model("blueberry", None), output, on_progress=cancel)
    assert not output.exists()
