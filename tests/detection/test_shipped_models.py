"""What the shipped weights promise, on renders that they were not trained on."""

import cv2
import numpy as np
import pytest

from agricount.crops import shipped_models
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import FORMAT_VERSION, INT8_GRAPH, load_model
from agricount.imagery.pixels import decode
from pipelines.check_robustness import CHANGES
from sample_flights.renderer.draw import photograph
from sample_flights.renderer.training_set import SUBJECTS
from tests.flights import SAMPLES


def detector_of(name):
    return DetectorSpec(load_model(None, name), device="cpu").open()


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_carries_its_graph_and_blueberry_is_int8(name):
    model = load_model(None, name)
    assert model.card.format_version == FORMAT_VERSION
    assert (INT8_GRAPH in model.graphs()) == name.startswith("blueberry")


def known_miss(value, reason):
    return pytest.param(value, marks=pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(scope="module")
def row_of_bushes():
    row = decode(SAMPLES / "blueberry/DJI_0001.JPG")[:, 768:2048]
    return row, len(detector_of("blueberry").find(row))


@pytest.mark.parametrize(
    "change",
    ["warm light", "cool light", "a stop darker", "JPEG quality 70", "motion of 3 px"],
)
def test_the_count_holds_when_the_light_or_the_camera_changes(row_of_bushes, change):
    row, usual = row_of_bushes
    assert usual > 500
    found = detector_of("blueberry").find(CHANGES[change](row))
    assert len(found) == pytest.approx(usual, rel=0.05)


@pytest.mark.parametrize(
    "seed", [0, 2, 3, *(known_miss(n, "round white stones on dark soil") for n in (1, 4))]
)
def test_sunlit_ground_has_no_berries(seed):
    ground = photograph(*SUBJECTS["ground"](np.random.default_rng([99, seed])))[0]
    sunlit = cv2.convertScaleAbs(ground, alpha=1.5)
    at_scale = cv2.resize(sunlit, (640, 640), interpolation=cv2.INTER_AREA)
    assert not len(detector_of("blueberry").find(at_scale))
