import numpy as np
import pytest
import torch

from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import UNSURE
from agricount.training.losses import efficient_iou, summed_loss, varifocal


def test_eiou_by_hand():
    iou, loss = efficient_iou(torch.tensor([0.0, 0, 4, 2]), torch.tensor([1.0, 0, 2, 4]))
    assert iou.item() == pytest.approx(1 / 3)
    assert loss.item() == pytest.approx(2 / 3 + 1 / 32 + 4 / 16 + 4 / 16)


def test_varifocal_by_hand():
    loss = varifocal(torch.zeros(2), torch.tensor([0.8, 0.0]))
    assert loss.tolist() == pytest.approx([0.8 * 0.693147, 0.75 * 0.25 * 0.693147])


def test_an_unsure_label_teaches_nothing():
    level = torch.full((1, 6, 8, 8), 2.0, requires_grad=True)
    xyxy = np.array([[2.0, 2, 14, 14], [42, 42, 54, 54]])
    loss, _ = summed_loss([level], [8], [Boxes(xyxy, np.ones(2), np.array([0, UNSURE]))])
    loss.backward()
    taught = level.grad[0].abs().sum(0) > 0
    assert not taught[5:7, 5:7].any() and taught.sum() == 60
