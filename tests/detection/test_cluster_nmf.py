import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agricount.detection.cluster_nmf import cluster_nmf, survivors
from agricount.geometry.boxes import Boxes


def iou(a, b):
    shared = np.clip(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0, None).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


@given(st.integers(0, 10**6), st.integers(0, 70), st.floats(0.05, 0.9), st.floats(0.05, 0.95))
def test_keeps_what_greedy_nms_keeps_and_fuses_as_the_paper_says(seed, count, suppress, fuse):
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.normal(3, 0.6, (count, 1)) + rng.normal(0, 0.2, (count, 2)))
    scores = rng.integers(1, 20, count) / 20  # with ties
    boxes = Boxes.around(rng.uniform(0, 60, (count, 2)), sizes, scores, np.arange(count))
    order, expected = np.argsort(-scores, kind="stable"), {}
    for rank, n in enumerate(order):
        if all(iou(boxes.xyxy[n], boxes.xyxy[k]) <= suppress for k in expected):
            overlaps = np.array([iou(boxes.xyxy[n], boxes.xyxy[k]) for k in order[rank:]])
            weights = overlaps * scores[order[rank:]] * (overlaps > fuse)
            expected[n] = np.average(boxes.xyxy[order[rank:]], axis=0, weights=weights)

    merged = cluster_nmf(boxes, suppress, fuse)
    assert merged.label.tolist() == sorted(expected)
    assert merged.xyxy == pytest.approx(np.reshape([expected[n] for n in merged.label], (-1, 4)))


def test_the_papers_worked_example():
    above_half = np.array([[0, 1], [0, 4], [1, 3]])
    assert survivors(5, *above_half.T).tolist() == [True, False, True, True, False]
