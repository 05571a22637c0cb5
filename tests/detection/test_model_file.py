"""Both formats of model file, and the engines' guards."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import torch

from agricount.detection import torch_engine
from agricount.detection.model_file import FLOAT_GRAPH, Architecture, ModelCard, read_model
from agricount.detection.model_writing import write_model
from agricount.detection.openvino_engine import OpenVinoEngine
from agricount.runtime.errors import AgricountError

TINY = Architecture(name="pf-yolo", width=0.25, head_strides=(8,), depths=(1, 1, 1), span_px=64)
CARD = ModelCard(architecture=TINY, classes=("plum",), gsd_mm=1, fruit_px=15, overlap_px=64)
TILE = np.random.default_rng(0).integers(0, 256, (1, 128, 192, 3), np.uint8)


@pytest.fixture(scope="module")
def weights():
    torch.manual_seed(0)
    network = torch_engine.build_network(TINY, 1)
    network(torch.rand(2, 3, 64, 64) * 255)  # so that the batch norms differ from each other
    return {name: values.numpy() for name, values in network.state_dict().items()}


def by_torch(model):
    return torch_engine.TorchEngine(torch_engine.load_network(model), torch_engine.CPU)(TILE)[0]


def test_a_new_file_runs_on_the_cpu_from_its_own_graph(weights, tmp_path, monkeypatch):
    write_model(tmp_path / "new.safetensors", CARD, weights)
    model = read_model(tmp_path / "new.safetensors")
    monkeypatch.delattr("agricount.detection.model_writing.graphs_of")
    assert model.card.format_version == 2 and model.weights().keys() == weights.keys()
    assert OpenVinoEngine(model, 1)(TILE)[0] == pytest.approx(by_torch(model), rel=0.02, abs=0.1)


@pytest.mark.parametrize("cached", [b"", b"not a graph"])
def test_a_format_1_file_runs_though_its_cached_graph_is_damaged(
    weights, tmp_path, monkeypatch, cached
):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _name: tmp_path / "cache")
    path = tmp_path / "old.safetensors"
    safetensors.numpy.save_file(weights, path, {"agricount": CARD.model_dump_json()})
    first = OpenVinoEngine(read_model(path), 1)(TILE)[0]
    (cache,) = (tmp_path / "cache").iterdir()
    cache.write_bytes(cached)
    assert (OpenVinoEngine(read_model(path), 1)(TILE)[0] == first).all()
    assert FLOAT_GRAPH in safetensors.numpy.load_file(cache)


def test_a_damaged_graph_names_its_file(weights, tmp_path):
    path, damaged = tmp_path / "bad.safetensors", {FLOAT_GRAPH: np.zeros(9, np.uint8)}
    safetensors.numpy.save_file(weights | damaged, path, {"agricount": CARD.model_dump_json()})
    with pytest.raises(AgricountError, match=r"bad\.safetensors is damaged"):
        OpenVinoEngine(read_model(path), 1)


def test_a_card_that_cannot_run_the_build_is_passed_over(monkeypatch, caplog):
    def no_kernel(*_size, device):
        raise RuntimeError("CUDA error: no kernel image is available\nmore advice")

    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert torch_engine.torch_device("auto").type == "cpu" and "no kernel image" in caplog.text
    with pytest.raises(AgricountError, match=r"no kernel image.*--device cpu"):
        torch_engine.torch_device("cuda")


def test_only_one_thread_at_a_time_uses_mps(monkeypatch):
    busy = threading.Lock()

    class Network:
        def to(self, _device):
            return self

        def __call__(self, pixels):
            assert busy.acquire(blocking=False)
            time.sleep(0.01)
            busy.release()
            return [pixels]

    monkeypatch.setattr(torch, "tensor", lambda tiles, device: torch.from_numpy(tiles))
    engine = torch_engine.TorchEngine(Network(), torch.device("mps"))
    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(engine, [TILE] * 8))) == 8
