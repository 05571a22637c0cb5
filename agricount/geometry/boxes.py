"""Boxes in one image, as parallel arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

Window = tuple[int, int, int, int]  # xyxy


@dataclass(frozen=True)
class Boxes:
    """`xyxy` is (n, 4), in pixels from the top left corner of the top left pixel."""

    xyxy: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    confidence: np.ndarray = field(default_factory=lambda: np.empty(0))
    label: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    @classmethod
    def around(
        cls, centres: np.ndarray, sizes: np.ndarray, confidence: np.ndarray, label: np.ndarray
    ) -> "Boxes":
        return cls(np.hstack([centres - sizes / 2, centres + sizes / 2]), confidence, label)

    @classmethod
    def join(cls, parts: Iterable["Boxes"]) -> "Boxes":
        columns = zip(*((b.xyxy, b.confidence, b.label) for b in (cls(), *parts)), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: np.ndarray) -> "Boxes":
        return Boxes(self.xyxy[rows], self.confidence[rows], self.label[rows])

    @property
    def centres(self) -> np.ndarray:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def sizes(self) -> np.ndarray:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def moved(self, offset_xy: Sequence[float] | np.ndarray) -> "Boxes":
        return replace(self, xyxy=self.xyxy + np.tile(offset_xy, 2))

    def scaled(self, factor: float | Sequence[float] | np.ndarray) -> "Boxes":
        return replace(self, xyxy=self.xyxy * np.tile(np.broadcast_to(factor, 2), 2))

    def clipped(self, window_xyxy: Sequence[float]) -> "Boxes":
        low, high = np.tile(window_xyxy[:2], 2), np.tile(window_xyxy[2:], 2)
        return replace(self, xyxy=self.xyxy.clip(low, high))

    def centred_in(self, window_xyxy: Sequence[float] | np.ndarray) -> "Boxes":
        return self[self.are_centred_in(window_xyxy)]

    def are_centred_in(self, window_xyxy: Sequence[float] | np.ndarray) -> np.ndarray:
        (x0, y0, x1, y1), (x, y) = window_xyxy, self.centres.T
        return (x >= x0) & (x < x1) & (y >= y0) & (y < y1)


def paired_iou(first_xyxy: np.ndarray, second_xyxy: np.ndarray) -> np.ndarray:
    """The IoU of each box with the box in the same row of the other array."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = first_xyxy.T, second_xyxy.T
    width = (np.minimum(ax1, bx1) - np.maximum(ax0, bx0)).clip(0)
    height = (np.minimum(ay1, by1) - np.maximum(ay0, by0)).clip(0)
    shared = width * height
    union = (ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared
    return shared / np.maximum(union, 1e-12)
