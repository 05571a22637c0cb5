"""The estimator, on made-up fields whose every cell is known."""

import numpy as np
import pytest
from scipy.special import expit

from agricount.review.estimator import Tally, estimate_from
from agricount.review.sampling import BY_DETECTIONS, COUNT_POWER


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


@pytest.mark.parametrize(("recall_logit", "most_width"), [(2.4, 0.1), (0, 0.4)])
def test_the_interval_holds_95_times_in_100(recall_logit, most_width):
    rng = np.random.default_rng(0)
    fruit = rng.poisson(rng.gamma(2, 5, 5000)) * (rng.random(5000) < 0.4)
    found = rng.binomial(fruit, expit(rng.normal(recall_logit, 0.8, 5000)))
    false = rng.poisson(0.05 * fruit + 0.05)
    steer = (found + false) ** COUNT_POWER
    chances = BY_DETECTIONS * steer / steer.sum() + (1 - BY_DETECTIONS) / 5000
    counts = [
        estimate_from(
            list(map(tally_of, fruit[cells], found[cells], false[cells])),
            30 * chances[cells],
            {"ripe": (found + false).sum()},
        ).count
        for cells in rng.choice(5000, (1000, 30), p=chances)
    ]
    assert 0.93 <= np.mean([count.low <= fruit.sum() <= count.high for count in counts]) <= 0.97
    assert np.median([(c.high - c.low) / 2 / c.value for c in counts]) < most_width
