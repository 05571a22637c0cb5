"""The CPU engine. OpenVINO picks bf16 where the processor has it, and fp32 elsewhere."""

import contextlib
import os
import queue
import sys

import numpy as np
import platformdirs

from agricount import __version__
from agricount.detection.model_file import Model
from agricount.files import whole_file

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
        steps = openvino.preprocess.PrePostProcessor(core.read_model(_onnx_graph(model)))
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(
            openvino.Layout("NHWC")
        )
        steps.input().preprocess().convert_element_type(openvino.Type.f32)
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        settings: dict[str, object] = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
        }
        if "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        self.compiled = core.compile_model(steps.build(), "CPU", settings)
        self.batch_size = cores
        self.idle: queue.SimpleQueue[openvino.InferRequest] = queue.SimpleQueue()

    def __call__(self, tiles: np.ndarray) -> list[np.ndarray]:
        requests = [self._request() for _ in tiles]
        for request, tile in zip(requests, tiles, strict=True):
            request.start_async(tile[None], share_inputs=True)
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


def _onnx_graph(model: Model) -> bytes:
    """Made by torch on a model's first use, and then cached, since torch is slow to import."""
    cached = platformdirs.user_cache_path("agricount") / f"{__version__}-{model.sha256}.onnx"
    with contextlib.suppress(OSError):
        return cached.read_bytes()
    from agricount.detection.torch_engine import load_network, to_onnx

    architecture = model.card.architecture
    outputs = [f"stride_{stride}" for stride in architecture.head_strides]
    graph = to_onnx(load_network(model), architecture.span_px, outputs)
    with contextlib.suppress(OSError), whole_file(cached) as scratch:  # cron may have no home
        scratch.write_bytes(graph)
    return graph
