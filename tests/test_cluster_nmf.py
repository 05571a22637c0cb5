import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agricount.boxes import Boxes
from agricount.detection.cluster_nmf import cluster_nmf, survivors
from agricount.detection.tiles import plan_tiles, trim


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


@given(st.integers(1, 6000), st.sampled_from([256, 640, 1024]), st.sampled_from([64, 128]))
def test_tiles_cover_the_image_and_cores_keep_clear_of_inner_edges(width, tile_px, overlap):
    tiles = plan_tiles((width, 1), tile_px, overlap, 64)
    assert tiles[0].extent[0] == 0 and width <= tiles[-1].extent[2] < width + 64
    assert all(0 < tile.extent[2] - tile.extent[0] <= tile_px for tile in tiles)
    for left, right in zip(tiles, tiles[1:], strict=False):  # noqa: RUF007
        assert left.core[2] == right.core[0] == right.extent[0] + overlap / 2
        assert left.extent[2] == right.extent[0] + overlap


def test_tiles_are_trimmed_to_what_is_wanted():
    tiles = plan_tiles((2880, 1024), 1024, 64, 64)
    wanted = np.array([[10, 300, 900, 400], [900, 950, 1100, 1000]])
    first, second, third = (trim(tile, wanted, 128) for tile in tiles)
    assert (first.extent, second.extent, third) == (
        (0, 256, 1024, 1024),
        (902, 896, 1158, 1024),
        None,
    )
