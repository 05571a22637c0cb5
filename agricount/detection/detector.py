"""Finds boxes in an image: resample, tile, run the network, merge."""

import itertools
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from scipy.special import expit, logit

from agricount.detection.cluster_nmf import cluster_nmf
from agricount.detection.model_file import ModelCard
from agricount.detection.tiles import Tile, plan_tiles, separate_parts, trim
from agricount.geometry.boxes import Boxes

PADDING_GREY = 114
FUSION_FLOOR = 0.25  # boxes below the threshold still take part in fusion, down to this
TRIM_STEP_PX = 256, 128  # across and down: a new shape costs the engine as much as a megapixel
PART_GAP_PX = 256  # wanted areas that lie this far apart are tiled separately
SEAM_SLACK_PX = 6  # both tiles answer near a seam, so that neither leaves a box to the other
SCALE_TOLERANCE = 0.025  # within this there is no resampling; each 1% moves a count by about 0.5%


class Engine(Protocol):
    batch_size: int

    def __call__(self, tiles: np.ndarray) -> list[np.ndarray]:
        """From uint8 RGB (batch, rows, columns, 3) to each head's map, channels first."""
        ...


@dataclass(frozen=True)
class Detector:
    card: ModelCard
    engine: Engine
    confidence: float

    def find(
        self, image: np.ndarray, scale: float = 1.0, wanted: np.ndarray | None = None
    ) -> Boxes:
        """Boxes in the image's own pixels. `scale` brings it to the network's mm per pixel.

        Given (n, 4) `wanted` areas as xyxy, the network runs on little else.
        """
        if wanted is None:
            found = self.candidates(image, snapped(scale))
        else:
            parts = separate_parts(wanted, PART_GAP_PX / scale)
            found = Boxes.join(self._candidates_in(image, snapped(scale), part) for part in parts)
        merged = cluster_nmf(found, self.card.suppress_iou, self.card.fuse_iou)
        return merged[merged.confidence >= self.confidence]

    def candidates(
        self, image: np.ndarray, scale: float, wanted: np.ndarray | None = None
    ) -> Boxes:
        """The network's boxes, before they are merged."""
        card, (height, width) = self.card, image.shape[:2]
        image = resample(image, scale)
        size = image.shape[1], image.shape[0]
        tiles = plan_tiles(size, card.tile_px, card.overlap_px, card.architecture.span_px)
        if wanted is not None:
            step_px = np.maximum(card.architecture.span_px, TRIM_STEP_PX)
            tiles = [part for tile in tiles if (part := trim(tile, wanted * scale, step_px))]
        found = []
        for _, alike in itertools.groupby(sorted(tiles, key=_shape), _shape):
            while batch := list(itertools.islice(alike, self.engine.batch_size)):
                levels = self.engine(np.stack([_cut(image, tile) for tile in batch]))
                found += [
                    self._decode(level[n], stride, tile)
                    for n, tile in enumerate(batch)
                    for level, stride in zip(levels, card.architecture.head_strides, strict=True)
                ]
        frame = (0, 0, width, height)
        return Boxes.join(found).scaled(1 / scale).centred_in(frame).clipped(frame)

    def _candidates_in(self, image: np.ndarray, scale: float, wanted: np.ndarray) -> Boxes:
        """Only the rectangle round the `wanted` areas is resampled."""
        x0, y0 = wanted[:, :2].min(axis=0).clip(0).astype(int)
        x1, y1 = np.ceil(wanted[:, 2:].max(axis=0)).astype(int)
        within = wanted - (x0, y0, x0, y0)
        return self.candidates(image[y0:y1, x0:x1], scale, within).moved((x0, y0))

    def _decode(self, level: np.ndarray, stride: int, tile: Tile) -> Boxes:
        rows, columns = np.nonzero(level[0] >= logit(min(self.confidence, FUSION_FLOOR)))
        cells = level[:, rows, columns].T.astype(float)
        centres = (np.column_stack([columns, rows]) + 0.5) * stride + cells[:, 1:3]
        boxes = Boxes.around(centres, cells[:, 3:5], expit(cells[:, 0]), cells[:, 5:].argmax(1))
        core = np.add(tile.core, np.array([-1, -1, 1, 1]) * SEAM_SLACK_PX)
        return boxes.moved(tile.extent[:2]).centred_in(core)


def snapped(scale: float) -> float:
    return 1.0 if abs(np.log(scale)) < SCALE_TOLERANCE else scale


def resample(image: np.ndarray, scale: float) -> np.ndarray:
    if scale == 1:
        return image
    scale = max(scale, 1 / min(image.shape[:2]))
    method = cv2.INTER_AREA if scale < 0.6 else cv2.INTER_LINEAR if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method)


def _shape(tile: Tile) -> tuple[int, int]:
    x0, y0, x1, y1 = tile.extent
    return y1 - y0, x1 - x0


def _cut(image: np.ndarray, tile: Tile) -> np.ndarray:
    x0, y0, x1, y1 = tile.extent
    part = image[y0:y1, x0:x1]
    if part.shape[:2] == _shape(tile):
        return part
    padded = np.full((*_shape(tile), 3), PADDING_GREY, np.uint8)
    padded[: part.shape[0], : part.shape[1]] = part
    return padded
