"""The CPU engine: int8 where the model allows it, else bf16 or fp32, as the processor has."""

import contextlib
import os
import platform
import queue
import sys

import cv2
import numpy as np
import platformdirs
import safetensors.numpy

from agricount import __version__
from agricount.detection.model_file import FLOAT_GRAPH, INT8_GRAPH, Model
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.outputs import whole_file

# OpenVINO's converter sends telemetry when it is imported, and is not needed.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
_unloaded = "openvino.tools.ovc" not in sys.modules
if _unloaded:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

if _unloaded:
    del sys.modules["openvino.tools.ovc"]


class OpenVinoEngine:
    """Each tile runs on one core, so that results do not depend on how many cores there are."""

    def __init__(self, model: Model, cores: int) -> None:
        core = openvino.Core()
        steps = openvino.preprocess.PrePostProcessor(_network(core, model))
        steps.input().tensor().set_element_type(openvino.Type.u8)
        settings: dict[str, object] = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
        }
        capped = "ONEDNN_MAX_CPU_ISA" in os.environ  # OpenVINO still offers bf16, and then fails
        if capped or "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        self.compiled = core.compile_model(steps.build(), "CPU", settings)
        self.batch_size = cores
        self.idle: queue.SimpleQueue[openvino.InferRequest] = queue.SimpleQueue()
        # OpenVINO's bindings can deadlock if two threads make their first call at once.
        span_px = model.card.architecture.span_px
        self(np.zeros((1, span_px, span_px, 3), np.uint8))

    def __call__(self, tiles: np.ndarray) -> list[np.ndarray]:
        requests = [self._request() for _ in tiles]
        for request, tile in zip(requests, tiles, strict=True):
            planes = np.empty((3, *tile.shape[:2]), np.uint8)
            cv2.split(tile, list(planes))  # several times as quick as OpenVINO's transpose
            request.start_async(planes[None], share_inputs=True)
        for request in requests:
            request.wait()
        heads = zip(*(request.output_tensors for request in requests), strict=True)
        levels = [np.concatenate([tensor.data for tensor in head]) for head in heads]
        for request in requests:
            self.idle.put(request)
        return levels

    def _request(self) -> openvino.InferRequest:
        try:
            return self.idle.get_nowait()
        except queue.Empty:
            return self.compiled.create_infer_request()


def _network(core: openvino.Core, model: Model) -> openvino.Model:
    graphs = model.graphs() or _graphs_of_format_1(model)
    int8 = platform.machine().lower() in ("x86_64", "amd64")  # on Arm it is experimental
    try:
        if int8 and INT8_GRAPH in graphs:
            return core.read_model(graphs[INT8_GRAPH].tobytes())
        return _with_weights(core.read_model(graphs[FLOAT_GRAPH].tobytes()), model.weights())
    except (RuntimeError, KeyError) as error:
        raise AgricountError(f"{model.path} is damaged: its graph cannot be read.") from error


def _with_weights(graph: openvino.Model, weights: dict[str, np.ndarray]) -> openvino.Model:
    """Turns each input but the first, which is the pixels, into the weight of its name."""
    pixels, *others = graph.get_parameters()
    for parameter in others:
        weight = openvino.op.Constant(weights[parameter.friendly_name])
        parameter.output(0).replace(weight.output(0))
    return openvino.Model(graph.get_results(), [pixels])


def _graphs_of_format_1(model: Model) -> dict[str, np.ndarray]:
    """Made by torch on the model's first use, and then cached, since torch is slow to import."""
    name = fingerprint(__version__, model.sha256)
    cached = platformdirs.user_cache_path("agricount") / f"{name}.safetensors"
    with contextlib.suppress(OSError, safetensors.SafetensorError):
        return safetensors.numpy.load(cached.read_bytes())
    from agricount.detection.model_writing import graphs_of
    from agricount.detection.torch_engine import load_network

    graphs = graphs_of(load_network(model), model.card, model.int8_ranges())
    with contextlib.suppress(OSError, AgricountError), whole_file(cached) as scratch:
        scratch.write_bytes(safetensors.numpy.save(graphs))  # cron may have no home to keep it in
    return graphs
