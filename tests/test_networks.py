import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from agricount.detection.torch_engine import build_network
from agricount.training.losses import efficient_iou, varifocal
from agricount.training.train import PAPER_SIZES


@pytest.mark.parametrize(
    ("name", "classes", "millions", "gflops", "sides"),
    [
        ("pf-yolo", 3, 11.50, 15.5, [80, 40, 20, 10]),
        ("sfhg-yolo", 1, 2.69, 6.34, [160, 80, 40, 20]),
    ],
)
def test_full_width_matches_the_paper(name, classes, millions, gflops, sides):
    network = build_network(PAPER_SIZES[name], classes).eval()
    with FlopCounterMode(display=False) as counter:
        levels = network(torch.zeros(1, 3, 640, 640))
    assert [level.shape[1:] for level in levels] == [(5 + classes, side, side) for side in sides]
    assert sum(p.numel() for p in network.parameters()) / 1e6 == pytest.approx(millions, rel=0.1)
    assert counter.get_total_flops() / 1e9 == pytest.approx(gflops, rel=0.1)


def test_eiou_by_hand():
    iou, loss = efficient_iou(torch.tensor([0.0, 0, 4, 2]), torch.tensor([1.0, 0, 2, 4]))
    assert iou.item() == pytest.approx(1 / 3)
    assert loss.item() == pytest.approx(2 / 3 + 1 / 32 + 4 / 16 + 4 / 16)


def test_varifocal_by_hand():
    loss = varifocal(torch.zeros(2), torch.tensor([0.8, 0.0]))
    assert loss.tolist() == pytest.approx([0.8 * 0.693147, 0.75 * 0.25 * 0.693147])
