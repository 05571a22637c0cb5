"""The shipped models, on rendered photos that they were not trained on."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from agricount.detection.cluster_nmf import cluster_nmf
from agricount.detection.detector import FUSION_FLOOR
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import decode, write_jpeg
from tests.flights import ROOT, SAMPLES


@pytest.fixture(scope="module")
def photo():
    return decode(SAMPLES / "blueberry/DJI_0001.JPG")


@pytest.fixture(scope="module")
def spec():
    return DetectorSpec(load_model("blueberry", None), device="cpu", cores=2)


def test_the_count_holds_when_the_grid_moves_or_tiles_change(spec):
    detector, middle = spec.open(), (1000, 200, 4500, 2900)
    small_tiles = replace(detector, card=detector.card.model_copy(update={"tile_px": 384}))
    photos = [decode(path)[:, :4608] for path in sorted(SAMPLES.glob("blueberry/*.JPG"))]

    def count(find):
        return sum(len(find(photo).centred_in(middle)) for photo in photos)

    usual, window = count(detector.find), np.array([[896, 128, 4608, 3008]])
    assert usual > 3000
    assert count(small_tiles.find) == pytest.approx(usual, rel=0.01)
    assert count(lambda photo: detector.find(photo, wanted=window)) == pytest.approx(
        usual, rel=0.01
    )
    in_step = count(lambda photo: detector.find(photo[64:, 64:]).moved((64, 64)))
    assert in_step == pytest.approx(usual, rel=0.01)
    # The sample's coarse JPEG blocks move the count by up to 2.6%, as they fall on the stride.
    moved = count(lambda photo: detector.find(photo[27:, 27:]).moved((27, 27)))
    assert moved == pytest.approx(usual, rel=0.03)


@pytest.mark.parametrize("crop", ["blueberry", "pineapple"])
def test_the_cpu_engine_runs_when_held_to_avx2(photo, tmp_path, crop):
    write_jpeg(tmp_path / "a.jpg", photo[500:900, 3600:4000])
    command = "-m", "agricount", "predict", tmp_path / "a.jpg", "--crop", crop, "-o", tmp_path
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, *command, "--device", "cpu"], env=capped, cwd=ROOT, check=True)
    assert bool((tmp_path / "a.txt").read_text()) == (crop == "blueberry")


def test_torch_the_cpu_engine_and_exported_onnx_agree(photo, spec, run, tmp_path):
    from agricount.detection.openvino_engine import openvino

    image, card = np.ascontiguousarray(photo[640:1280, 3200:4096]), spec.model.card
    exact, row = replace(spec, device="torch-cpu").open(), photo[:, 768:2048]
    assert len(spec.open().find(row)) == pytest.approx(len(exact.find(row)), rel=0.03)
    expected = exact.find(image)
    assert len(expected) > 50

    run("export", "blueberry", "--to", "onnx", "-o", tmp_path / "model.onnx")
    graph = openvino.Core().compile_model(
        tmp_path / "model.onnx", "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    cells = graph(image.transpose(2, 0, 1)[None].astype("f4"))[0][0].astype(float)
    boxes = Boxes(cells[:, :4], cells[:, 4], cells[:, 5])[cells[:, 4] >= FUSION_FLOOR].centred_in(
        (0, 0, 896, 640)
    )
    merged = cluster_nmf(boxes.clipped((0, 0, 896, 640)), card.suppress_iou, card.fuse_iou)
    assert merged[merged.confidence >= card.confidence].xyxy == pytest.approx(
        expected.xyxy, abs=0.05
    )


def test_the_cpu_engine_has_run_once_before_threads_share_it(spec):
    from agricount.detection.openvino_engine import OpenVinoEngine

    assert OpenVinoEngine(spec.model, 1).idle.qsize() == 1
