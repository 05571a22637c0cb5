"""The parts of the shipped models' recipes."""

from dataclasses import fields

import numpy as np
import pytest
import torch

from agricount.geometry.boxes import Boxes
from agricount.training.augment import Example
from agricount.training.recipe import Recipe
from agricount.training.start import starting_network
from pipelines.shipped import cards
from pipelines.shipped.batches import Batches
from pipelines.shipped.scenes import Scenes
from pipelines.shipped.trainer import Stage, count_gap


def head_map(*cells):
    """Each of `cells` is a row, a column, a score, and an offset across. Boxes are 16 px."""
    level = torch.zeros(1, 7, 12, 12)
    level[:, 0], level[:, 3:5] = -9, 16
    for row, column, score, offset in cells:
        level[0, :2, row, column] = torch.tensor([np.log(score / (1 - score)), offset])
    return level


def test_the_count_gap_sees_lost_fruit_but_not_which_fruit_or_how_many_cells():
    two = head_map((2, 2, 0.8, 0), (8, 8, 0.6, 0))
    elsewhere = head_map((5, 1, 0.6, 0), (1, 9, 0.8, 0), (1, 10, 0.7, -8))
    assert count_gap(two, elsewhere, 8) == 0
    assert count_gap(two, head_map((2, 2, 0.8, 0)), 8) == pytest.approx(0.4, abs=0.02)


def scenes_with(share):
    """One berry among noise, with that share of the crops getting each treatment."""
    pixels = np.random.default_rng(0).integers(0, 255, (160, 160, 3), np.uint8)
    fruit = Boxes.around(np.array([[80.0, 80]]), np.full((1, 2), 16), np.ones(1), np.ones(1, int))
    shares = {f.name: share for f in fields(Scenes) if f.type is float and "noon_" not in f.name}
    return Scenes([Example(pixels, fruit, 1)], [Example(pixels, Boxes(), 1)], (0.8, 1.2), **shares)


def test_a_batch_has_no_fruit_on_its_bare_ground_and_the_same_fruit_in_twins():
    batches = Batches(scenes_with(0.5), plants=30, bare=10, twins=5, crop_px=96)
    crops, labels = batches[0, 0]
    assert crops.shape == (45, 96, 96, 3) and crops.dtype == torch.uint8
    assert sum(map(len, labels[:30])) >= 20 and not any(map(len, labels[30:40]))
    for number in range(5):
        assert np.array_equal(labels[number].xyxy, labels[40 + number].xyxy)
        assert not crops[number].equal(crops[40 + number])


def test_a_resumed_stage_is_given_the_batches_that_it_would_have_had():
    batches = Batches(scenes_with(0.5), plants=2, bare=1, twins=1, crop_px=64)
    whole, resumed = (list(batches.drawn(7, range(first, 3))) for first in (0, 2))
    assert whole[2][0].equal(resumed[0][0]) and not whole[1][0].equal(resumed[0][0])


def test_a_stage_with_every_treatment_trains_once_and_is_then_loaded(tmp_path):
    batches = Batches(scenes_with(1.0), plants=2, bare=1, twins=1, crop_px=64)

    def head_after(train):
        return train(starting_network(Recipe(tmp_path), cards.BLUEBERRY)).heads[0].locate.weight

    stage, idle = Stage(batches, 2, 0.01), Stage(batches, 1, 0.0)
    trained = head_after(lambda network: stage.run(network, tmp_path / "a.weights"))
    assert trained.isfinite().all() and not trained.equal(head_after(lambda network: network))
    assert trained.equal(head_after(lambda network: idle.run(network, tmp_path / "a.weights")))
