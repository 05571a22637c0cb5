"""The parts of the shipped models' recipes."""

import numpy as np
import pytest
import torch

from agricount.geometry.boxes import Boxes
from agricount.training.augment import Example
from pipelines.shipped import cards
from pipelines.shipped.scenes import Scenes
from pipelines.shipped.trainer import Stage, count_gap
from pipelines.train_models import untrained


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


def test_a_stage_with_every_treatment_trains_once_and_is_then_loaded(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (160, 160, 3), np.uint8)
    fruit = Boxes.around(np.array([[80.0, 80]]), np.full((1, 2), 16), np.ones(1), np.zeros(1, int))
    shares = dict.fromkeys(["bare", "noon", "gaps", "pebbles", "burnt", "dappled", "pasted"], 1.0)
    scenes = Scenes(
        [Example(pixels, fruit, 1)], [Example(pixels, Boxes(), 1)], (0.8, 1.2), **shares
    )
    stage = Stage(scenes, 2, 0.01, crops=2, twins=1, crop_px=64)

    def head_after(train):
        return train(untrained(cards.BLUEBERRY)).heads[0].locate.weight

    trained = head_after(lambda network: stage.run(network, tmp_path / "a.weights"))
    assert trained.isfinite().all() and not trained.equal(head_after(lambda network: network))
    idle = Stage(scenes, 1, 0.0)
    assert trained.equal(head_after(lambda network: idle.run(network, tmp_path / "a.weights")))
