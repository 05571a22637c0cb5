"""The estimator, on made-up fields whose every cell is known."""

import numpy as np
import pytest

from agricount.review.estimator import Tally, estimate_from


def tally_of(fruit, found, false):
    return Tally({"ripe": fruit}, {"ripe": found + false}, found, false)


def test_patches_are_weighted_by_their_chances():
    tallies = [tally_of(10, 8, 2), tally_of(2, 0, 0)]
    found = estimate_from(tallies, np.array([0.1, 0.01]), {"ripe": 100})
    assert found.recall.value == pytest.approx(80 / 300)
    assert found.precision.value == pytest.approx(0.8)
    assert found.count.value == pytest.approx(300)
    assert found.correction()[0] == pytest.approx(3)


def test_a_flawless_sample_still_leaves_doubt():
    found = estimate_from([tally_of(10, 10, 0)] * 10, np.full(10, 0.01), {"ripe": 10_000})
    assert found.count.value == pytest.approx(10_000)
    assert found.count.low < 9_800 and found.count.high > 10_200
    assert 0.95 < found.recall.low < 0.99 and found.recall.high == 1


def test_a_class_that_the_person_changes_moves_between_the_counts():
    changed = Tally({"ripe": 8, "unripe": 2}, {"ripe": 5, "unripe": 5}, 10, 0, 3)
    found = estimate_from([changed] * 4, np.full(4, 0.04), {"ripe": 500, "unripe": 500})
    assert [count.value for count in found.classes.values()] == pytest.approx([800, 200])


def test_without_detections_the_count_comes_from_the_patches_alone():
    found = estimate_from([tally_of(3, 0, 0), tally_of(5, 0, 0)], np.full(2, 0.1), {"ripe": 0})
    assert found.count.value == pytest.approx(80)
    assert found.recall.value == 0 and found.precision is None and found.correction() is None


def test_bare_patches_give_no_recall():
    found = estimate_from([tally_of(0, 0, 0)] * 3, np.full(3, 0.1), {"ripe": 0})
    assert found.recall is None and found.count.low == 0 < found.count.high
