"""A model is one safetensors file: its weights, its graph for the CPU engine, and a card in the
metadata. Format 1 has no graph."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field, model_validator

from agricount.crops import load_crop
from agricount.runtime.errors import AgricountError
from agricount.runtime.validation import Checked

MAX_MODEL_MB = 500
COARSEST = 1.7  # times the model's mm per pixel
FORMAT_VERSION = 2
RANGE_SUFFIX = ".int8_range"
FLOAT_GRAPH, INT8_GRAPH = "onnx.float", "onnx.int8"
Share = Annotated[float, Field(gt=0, lt=1)]


class Architecture(Checked):
    name: Literal["pf-yolo", "sfhg-yolo"]
    width: float = Field(default=1.0, gt=0, le=2)
    head_strides: tuple[Literal[4, 8, 16, 32, 64], ...] = Field(min_length=1)
    depths: tuple[Annotated[int, Field(ge=0, le=9)], ...] = Field(
        default=(), max_length=5
    )  # PF-YOLO's
    span_px: Literal[64, 128, 256] = 128  # attention pools over this; tiles are multiples of it

    @model_validator(mode="after")
    def heads_fit_the_backbone(self) -> Self:
        coarsest = 2 << len(self.depths) if self.name == "pf-yolo" else 32
        doubling = tuple(self.head_strides[0] << n for n in range(len(self.head_strides)))
        if self.head_strides != doubling or doubling[0] >= coarsest or doubling[-1] > coarsest:
            raise ValueError(f"head_strides must double from below {coarsest}, up to that at most")
        return self


class ModelCard(Checked):
    format_version: Literal[1, 2] = 1
    architecture: Architecture
    classes: tuple[str, ...] = Field(min_length=1, max_length=1000)
    gsd_mm: float | None = Field(gt=1e-3, lt=1e4)  # at the network's input; None if never stated
    plain_scale: float = Field(
        default=1.0, ge=0.01, le=4
    )  # resizes photos like the training photos
    fruit_px: float = Field(gt=0, le=4096)  # the median box side at the network's input
    tile_px: int = Field(default=1024, ge=128, le=4096)
    overlap_px: int = Field(ge=0, le=1024)
    confidence: Share = 0.3
    suppress_iou: Share = 0.45
    fuse_iou: Share = 0.6
    training_data: str = ""
    trained_on: str = ""  # a fingerprint of the training labels
    seen_images: tuple[str, ...] = ()  # a digest of each image that it or an ancestor learnt from
    terms: str = ""
    notes: str = ""
    accuracy: dict[str, float] = Field(default_factory=dict)
    false_per_megapixel: float | None = Field(default=None, ge=0)  # on fruitless ground, at gsd_mm

    @model_validator(mode="after")
    def tiles_fit_the_network(self) -> Self:
        span = self.architecture.span_px
        if self.tile_px % span or self.overlap_px % span or self.overlap_px >= self.tile_px:
            raise ValueError(f"tile_px and a smaller overlap_px must be multiples of {span}")
        return self

    def too_coarse(self, gsd_mm: float) -> str | None:
        """Why imagery of this scale cannot be used, as a phrase; or None if it can."""
        if not self.gsd_mm or gsd_mm <= COARSEST * self.gsd_mm:
            return None
        return (
            f"too coarse to show the fruit ({gsd_mm:.1f} mm per pixel, where the model needs "
            f"{COARSEST * self.gsd_mm:.1f} or finer)"
        )

    def scale_for(self, gsd_mm: float | None) -> float:
        """The factor that brings imagery to the network's scale."""
        return gsd_mm / self.gsd_mm if gsd_mm and self.gsd_mm else self.plain_scale


@dataclass(frozen=True)
class Model:
    path: Path
    card: ModelCard
    sha256: str
    data: bytes = field(repr=False)  # so that a worker on another machine needs no copy of the file

    def weights(self) -> dict[str, np.ndarray]:
        stored = safetensors.numpy.load(self.data)
        others = RANGE_SUFFIX, FLOAT_GRAPH, INT8_GRAPH
        return {key: values for key, values in stored.items() if not key.endswith(others)}

    def graphs(self) -> dict[str, np.ndarray]:
        """ONNX, as bytes. FLOAT_GRAPH takes the weights as inputs, and INT8_GRAPH has its own."""
        stored = safetensors.numpy.load(self.data)
        return {key: stored[key] for key in (FLOAT_GRAPH, INT8_GRAPH) if key in stored}

    def int8_ranges(self) -> dict[str, np.ndarray]:
        """The least and most that enters each layer. Empty if the model is not fit for int8."""
        stored = safetensors.numpy.load(self.data)
        keys = [key for key in stored if key.endswith(RANGE_SUFFIX)]
        return {key.removesuffix(RANGE_SUFFIX): stored[key] for key in keys}


def read_model(path: Path) -> Model:
    if path.stat().st_size > MAX_MODEL_MB << 20:
        raise AgricountError(f"{path} is larger than the limit of {MAX_MODEL_MB} MB for a model.")
    data = path.read_bytes()
    try:
        with safetensors.safe_open(path, "numpy") as stored:
            card = (stored.metadata() or {})["agricount"]
    except (safetensors.SafetensorError, KeyError) as error:
        raise AgricountError(f"{path} is not a model made by `agricount train`.") from error
    return Model(
        path.resolve(), ModelCard.parse(card, path), hashlib.sha256(data).hexdigest(), data
    )


def load_model(crop: str | Path | None, model: str | Path | None) -> Model:
    profile, weights = load_crop(crop, model)
    if weights is None:
        raise AgricountError(f"The profile of {profile.name} names no model. Give --model.")
    return read_model(weights)
