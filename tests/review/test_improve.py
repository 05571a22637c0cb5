"""What Improve trains on, and when it offers the model. The page's tests train for real."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import agricount
from agricount.crops import shipped_models
from agricount.detection.model_file import read_model
from agricount.review.comparison import judge
from agricount.review.estimator import Tally
from agricount.review.folder import ReviewFolder
from agricount.review.improve import Improver
from tests.review.reviewer import mark_all


def tallies(found, misnamed=0):
    return [Tally({"ripe": 10}, {"ripe": n}, n, 0, misnamed) for n in found]


@pytest.mark.parametrize(
    ("before", "after", "better"),
    [
        (tallies([5] * 6), tallies([8, 9, 7, 5, 8, 9]), True),
        (tallies([8] * 6), tallies([8] * 6), False),
        (tallies([8] * 6), tallies([6] * 6), False),
        (tallies([5] * 6), tallies([10, 5, 5, 4, 5, 4]), False),  # one lucky patch
        (tallies([9] * 6, misnamed=4), tallies([9] * 6), True),
    ],
)
def test_a_model_must_be_clearly_better(before, after, better):
    assert judge(before, after, np.ones(6))[2] is better


def reviewed(photos, truth, crop="blueberry"):
    review = agricount.open_review(photos, crop=crop, fruit_px=14)
    review.prepare(6)
    mark_all(review, truth, review.ground.classes[0])
    return review


def test_it_asks_for_enough_patches_first(discs):
    review = agricount.open_review(discs[0], fruit_px=14)
    review.prepare(6)
    with pytest.raises(agricount.AgricountError, match="Check a few more patches"):
        Improver(review).improve()
    for patch in review.patches():
        review.folder.edit(patch.image, checked=True)
    assert "hold no fruit" in Improver(review).obstacle()


def test_reviews_add_up_and_a_model_that_is_no_better_is_dropped(discs, tmp_path, monkeypatch):
    photos, truth = discs
    review = reviewed(photos, truth)
    for copy in "june.review", "season/july/out.review", "pineapple.review":
        shutil.copytree(review.folder.path, tmp_path / copy)
    notes = tmp_path / "pineapple.review/review.json"
    notes.write_text(notes.read_text().replace("blueberry", "pineapple"))
    # A patch of another review shows the ground of one that is held out here.
    june = ReviewFolder(tmp_path / "june.review")
    first, _, third, *_ = patches = june.patches()
    june.write_patches([replace(third, image=first.image), *patches[1:]])
    trained = []

    def learn_nothing(labels, parent, output, *_):
        trained.extend(image.path.relative_to(tmp_path).as_posix() for image in labels.images)
        assert parent.path == shipped_models()["blueberry"].resolve()
        return read_model(shutil.copy(parent.path, output))

    monkeypatch.setattr("agricount.training.fine_tuning.fine_tune", learn_nothing)
    improver = Improver(review, [tmp_path / "season"])
    comparison = improver.improve()
    folders = "photos.review", "june.review", "season/july/out.review"
    checked = {f"{name}/patches/000{n}.jpg" for name in folders for n in (1, 2, 4, 5)}
    assert set(trained) == checked - {"june.review/patches/0001.jpg"}
    assert (comparison.model, comparison.trained_on, comparison.held_out) == (None, 11, 2)
    assert not list(review.folder.path.glob("*.safetensors"))
    with pytest.raises(agricount.AgricountError, match="no better model"):
        improver.adopt()
