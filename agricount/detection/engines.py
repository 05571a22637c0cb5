"""Chooses the engine for a device, and keeps one for each model in a process."""

import platform
import re
import shutil
import sys
import threading
from dataclasses import dataclass

from agricount.detection.detector import Detector, Engine
from agricount.detection.model_file import Model
from agricount.runtime.errors import AgricountError

_lock = threading.Lock()
_engines: dict[tuple[str, str, int], Engine] = {}


@dataclass(frozen=True)
class DetectorSpec:
    """All that a worker needs to make the detector for itself."""

    model: Model
    confidence: float | None = None
    device: str = "auto"
    cores: int = 1

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|torch-cpu|mps|cuda(:\d+)?", self.device):
            raise AgricountError(
                f"--device takes auto, cpu, torch-cpu, cuda or mps, not {self.device}."
            )
        if self.confidence is not None and not 0 < self.confidence < 1:
            raise AgricountError("--confidence must lie between 0 and 1.")

    def open(self) -> Detector:
        key = self.model.sha256, self.device, self.cores
        with _lock:
            if key not in _engines:
                _engines.clear()
                _engines[key] = self._engine()
            engine = _engines[key]
        return Detector(self.model.card, engine, self.confidence or self.model.card.confidence)

    def warm_up(self) -> None:
        """Loads the engine beside other work, so that the workers need not all wait for it."""
        self.open()

    def _engine(self) -> Engine:
        if self.device != "cpu" and (self.device != "auto" or _may_have_gpu()):
            from agricount.detection.torch_engine import TorchEngine, load_network, torch_device

            device = torch_device(self.device.removeprefix("torch-"))
            if self.device != "auto" or device.type != "cpu":
                return TorchEngine(load_network(self.model), device)
        from agricount.detection.openvino_engine import OpenVinoEngine

        return OpenVinoEngine(self.model, self.cores)


def _may_have_gpu() -> bool:
    """A hint that spares machines without one the import of torch."""
    apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return apple_silicon or shutil.which("nvidia-smi") is not None
