"""The shipped models, on rendered photos that they were not trained on."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from agricount.boxes import Boxes
from agricount.crops import load_model
from agricount.detection.cluster_nmf import cluster_nmf
from agricount.detection.detector import FUSION_FLOOR
from agricount.detection.engines import DetectorSpec
from agricount.imagery.pixels import decode, write_jpeg
from agricount.training.label_formats import read_labels
from tests.flights import ROOT, SAMPLES

NO_NETWORK = """
import sys
def forbid(event, arguments):
    if event.startswith(("socket.connect", "socket.getaddr", "socket.send", "os.fork")):
        print("NETWORK", event, arguments, file=sys.stderr)
        raise PermissionError(event)
from agricount.cli import main
sys.addaudithook(forbid)
try:
    main()
finally:
    assert not [name for name in sys.modules if name.startswith("openvino_telemetry")]
"""


@pytest.fixture(scope="module")
def photo():
    return decode(SAMPLES / "blueberry/DJI_0001.JPG")


@pytest.fixture(scope="module")
def spec():
    return DetectorSpec(load_model("blueberry", None), device="cpu", cores=2)


@pytest.mark.parametrize("crop", ["blueberry", "pineapple"])
def test_the_main_job_is_near_the_truth_and_uses_no_network(tmp_path, crop):
    blocks = SAMPLES / crop / "blocks.geojson"
    for arguments in (
        [
            "detect",
            SAMPLES / crop,
            "--crop",
            crop,
            "--blocks",
            blocks,
            "--device",
            "cpu",
            "-o",
            tmp_path / "out.gpkg",
        ],
        ["yield", "--density", tmp_path / "out.gpkg"],
    ):
        done = subprocess.run(
            [sys.executable, "-c", NO_NETWORK, *arguments, "-q"],
            capture_output=True,
            text=True,
            cwd=ROOT,
        )
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    found = pd.read_csv(tmp_path / "out.csv", index_col=[0, 1])["count"]
    true = pd.read_csv(SAMPLES / crop / "true_counts.csv", index_col=[0, 1]).loc[found.index]
    # `count` is the fruit of which a third shows. Such berries are often missed, as labellers miss
    # them; red buds are found with less.
    assert found.between(0.65 * true["count"], 1.15 * true["on_plants"]).all(), found
    assert pd.read_csv(tmp_path / "out.yield.csv").yield_t.iloc[-1] > 0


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


@pytest.mark.parametrize("label_format", ["yolo", "voc"])
def test_pre_labels_can_be_trained_on_and_are_not_overwritten(photo, run, tmp_path, label_format):
    write_jpeg(tmp_path / "in/a.jpg", photo[500:1300, 3200:4100])
    command = "predict", tmp_path / "in", "--crop", "blueberry", "-o"
    run(*command, tmp_path / "plain")
    labelling = *command, tmp_path / "set", "--labels", label_format, "--cut", 500
    run(*labelling)
    labels, plain = read_labels(tmp_path / "set"), np.loadtxt(tmp_path / "plain/a.txt")
    assert len(labels.images) == 4 and plain.shape[1] == 6
    assert sum(len(image.boxes) for image in labels.images) == len(plain)
    assert "--overwrite" in run(*labelling, status=1).stderr


def test_models_gives_scale_accuracy_data_and_terms(run):
    cards = json.loads(run("models", "--json").stdout)
    assert cards["blueberry"]["architecture"]["name"] == "pf-yolo"
    assert (
        "CC BY-NC-SA" in cards["blueberry"]["terms"] and "rendered" in cards["pineapple"]["notes"]
    )
    assert all(
        card["gsd_mm"] and card["accuracy"]["ap50"] and card["training_data"]
        for card in cards.values()
    )
    assert "Terms:" in run("models").stdout


def test_the_cpu_engine_has_run_once_before_threads_share_it(spec):
    from agricount.detection.openvino_engine import OpenVinoEngine

    assert OpenVinoEngine(spec.model, 1).idle.qsize() == 1
