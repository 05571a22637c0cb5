import numpy as np
import pytest

from agricount.labels.matching import match_points


@pytest.mark.parametrize(
    ("first_x", "second_x", "pairs"),
    [
        ([], [], []),
        ([0], [], []),
        ([0], [6], []),
        ([0, 50], [50, 0], [(0, 1), (1, 0)]),
        ([0, 2], [3], [(1, 0)]),
        ([0, 4], [4, 8], [(0, 0), (1, 1)]),  # the closest pair would leave two unmatched
    ],
)
def test_points_pair_one_to_one(first_x, second_x, pairs):
    first, second = (np.outer(xs, [1, 0]) for xs in (first_x, second_x))
    assert list(zip(*match_points(first, second, 5), strict=True)) == pairs
