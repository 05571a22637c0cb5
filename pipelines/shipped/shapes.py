"""Outlines and masks for painting on a training crop."""

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes


def blobs(count: int, side: int, rng: np.random.Generator, roughness: float = 1.0) -> np.ndarray:
    """(count, corners, 2): outlines about the size of a berry, anywhere in a crop."""
    radius = rng.uniform(3, 7) * np.exp(rng.normal(0, 0.35, (count, 1, 1)))
    turns = np.linspace(0, 2 * np.pi, 9, endpoint=False) + rng.uniform(0, 1, (count, 1))
    outlines = np.stack([np.cos(turns), np.sin(turns)], axis=2) * radius
    outlines *= np.exp(rng.normal(0, roughness * rng.uniform(0.03, 0.18), (count, 9, 1)))
    outlines = outlines @ (np.eye(2) + rng.normal(0, roughness * 0.13, (count, 2, 2)))
    return outlines + rng.uniform(0, side, (count, 1, 2))


def fruit_mask(shape: tuple[int, ...], boxes: Boxes, rim_px: float) -> np.ndarray:
    mask = np.zeros(shape[:2], np.float32)
    sizes = (boxes.sizes + rim_px).clip(1)
    for centre, size in zip((boxes.centres - 0.5).tolist(), sizes.tolist(), strict=True):
        cv2.ellipse(mask, (centre, size, 0), (1,), cv2.FILLED)
    return mask
