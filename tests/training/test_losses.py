import pytest
import torch

from agricount.training.losses import efficient_iou, varifocal


def test_eiou_by_hand():
    iou, loss = efficient_iou(torch.tensor([0.0, 0, 4, 2]), torch.tensor([1.0, 0, 2, 4]))
    assert iou.item() == pytest.approx(1 / 3)
    assert loss.item() == pytest.approx(2 / 3 + 1 / 32 + 4 / 16 + 4 / 16)


def test_varifocal_by_hand():
    loss = varifocal(torch.zeros(2), torch.tensor([0.8, 0.0]))
    assert loss.tolist() == pytest.approx([0.8 * 0.693147, 0.75 * 0.25 * 0.693147])
