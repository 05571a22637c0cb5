"""The network is spared bare ground only where that loses no fruit."""

import numpy as np
import pytest

from agricount.counting.given_boxes import GivenBoxes
from agricount.counting.request import Found
from agricount.detection.model_file import load_model
from agricount.geometry.boxes import Boxes


@pytest.fixture
def search(surveyed, monkeypatch):
    """Counts the flight with a perfect detector that answers only inside its windows, and that
    adds `strewn` boxes at random. Returns the count, and how many windows were searched."""
    model, true_boxes = load_model("blueberry", None), GivenBoxes.finder
    # These quarter-size photos would be too coarse and soft for a real model.
    monkeypatch.setattr("agricount.counting.photos.screen", lambda posed, *_: posed)
    monkeypatch.setattr("agricount.counting.photos.require_clear_photos", lambda *_: None)
    monkeypatch.setattr(
        "agricount.counting.detect.GivenBoxes.open",
        lambda folder, _: GivenBoxes(folder, model.card.classes, [*folder.iterdir()], None, model),
    )

    def count(trial_every, strewn=0):
        searched = []

        def finder(source, photo, workers):
            def find(posed, windows):
                searched.append(len(windows))
                places = np.random.default_rng(0).uniform(0, posed.tags.lens.size, (strewn, 2))
                extra = Boxes.around(places, places * 0 + 4, np.ones(strewn), np.zeros(strewn, int))
                boxes = Boxes.join(
                    [true_boxes(source, photo, workers)(posed, windows).boxes, extra]
                )
                x, y = boxes.centres.T[:, :, None]
                x0, y0, x1, y1 = windows.T
                return Found(boxes[((x >= x0) & (x < x1) & (y >= y0) & (y < y1)).any(axis=1)])

            return find

        monkeypatch.setattr(GivenBoxes, "finder", finder)
        monkeypatch.setattr(GivenBoxes, "key", f"{trial_every} {strewn}")
        monkeypatch.setattr("agricount.counting.count_photos.TRIAL_EVERY", trial_every)
        return surveyed.detect().count, sum(searched)

    return count


def test_bare_ground_is_skipped_and_the_count_stays_true(search, surveyed):
    (all_fruit, all_windows), (fruit, windows) = search(trial_every=99), search(trial_every=4)
    assert windows < 0.95 * all_windows  # most of these alleys have tall grass
    assert fruit == pytest.approx(all_fruit, rel=0.002)
    surveyed.assert_counted_once(0.01)


def test_nothing_is_skipped_where_fruit_lies_on_the_ground(search):
    assert search(trial_every=4, strewn=300) == search(trial_every=99, strewn=300)
