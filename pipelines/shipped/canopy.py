"""Makes rendered fruit as hard to see as real fruit that lies deep in a plant."""

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes
from pipelines.shipped.shapes import fruit_mask


def with_dull_fruit(pixels: np.ndarray, boxes: Boxes, rng: np.random.Generator) -> np.ndarray:
    """Darker, with less contrast, and nearer to the colour of the leaves."""
    leaves = np.array(cv2.mean(pixels)[:3]) * rng.uniform(0.55, 1)
    contrast = rng.uniform(0.35, 0.8)
    dull = cv2.transform(pixels, np.column_stack([contrast * np.eye(3), (1 - contrast) * leaves]))
    fruit = cv2.GaussianBlur(fruit_mask(pixels.shape, boxes, 4), (0, 0), 3)
    return cv2.blendLinear(dull, pixels, fruit, 1 - fruit)


def under_leaves(
    pixels: np.ndarray, other: np.ndarray, its_fruit: Boxes, rng: np.random.Generator
) -> np.ndarray:
    """Lays the top leaves of an `other` view, which are its brightest, over this one."""
    height = cv2.GaussianBlur(other[..., 1].astype(np.float32), (0, 0), 1)
    top = (height > np.quantile(height[::4, ::4], rng.uniform(0.65, 0.9))).astype(np.float32)
    top = cv2.GaussianBlur(top * (1 - fruit_mask(other.shape, its_fruit, 12)), (0, 0), 0.6)
    return cv2.blendLinear(other, pixels, top, 1 - top)
