import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from agricount.detection.model_file import load_model
from agricount.detection.torch_engine import build_network, load_network
from agricount.imagery.pixels import decode
from agricount.networks.quantising import quantised, with_rounded_weights
from agricount.training.train import PAPER_SIZES
from tests.flights import SAMPLES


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


def test_the_shipped_int8_weights_need_no_more_rounding():
    model = load_model("blueberry", None)
    network, photo = load_network(model), decode(SAMPLES / "blueberry/DJI_0001.JPG")
    again = with_rounded_weights(network)
    torch.testing.assert_close(again.state_dict(), network.state_dict())
    pixels = torch.tensor(photo[640:1152, 1152:1664]).permute(2, 0, 1)[None].float()
    with torch.inference_mode():
        exact, int8 = (
            candidate(pixels)[0][0, 0].sigmoid()
            for candidate in (network, quantised(network, model.int8_ranges()))
        )
    assert exact.max() > 0.5 and 0 < (exact - int8).abs().mean() < 0.01
