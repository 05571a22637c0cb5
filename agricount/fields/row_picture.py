"""Finds rows in a picture of the ground, for a block that has too little fruit to show them.

Green alone does not mark a row, since alleys are often grass. So the few fruit say what a plant
looks like here, and points on all that looks alike stand in for the missing fruit.
"""

import cv2
import numpy as np
import shapely
from scipy import special

from agricount.fields.row_finding import find_rows, share_near
from agricount.fields.rows import Rows
from agricount.geometry.orthophoto import Canvas

FEWEST_FRUIT = 8
BLUR_M = 0.08  # merges leaves and their shadows, and leaves the narrowest alleys
PLANT_SHARE = 0.25  # of the ground: the part that looks most like a plant
MOST_PROBES = 80_000
CHANCE = 0.005  # that fruit with no rows would lie so near to them


def rows_in_picture(
    rgb: np.ndarray, canvas: Canvas, xy: np.ndarray, block: shapely.Geometry, seen: shapely.Geometry
) -> Rows | None:
    """The rows that a picture shows, or None unless the (n, 2) fruit bears them out."""
    if len(xy) < FEWEST_FRUIT:
        return None
    probes = _probes(seen, canvas.pixel_m)
    if len(probes) < 100:
        return None
    looks = _looks(rgb, canvas, np.vstack([xy, probes]))
    at_fruit, anywhere = looks[: len(xy)], looks[len(xy) :]
    # Fisher's discriminant: the mix of colour and texture that best sets the fruit's places apart.
    covariance = np.cov(anywhere.T) + np.eye(looks.shape[1])
    likeness = anywhere @ np.linalg.solve(covariance, at_fruit.mean(axis=0) - anywhere.mean(axis=0))
    rows = find_rows(probes[likeness > np.quantile(likeness, 1 - PLANT_SHARE)], block, seen)
    if rows is None:
        return None
    tries = min(len(xy), 30)  # more would only repeat the same clusters
    near = round(tries * share_near(rows, xy))
    return rows if special.bdtrc(near - 1, tries, 0.5) < CHANCE else None


def _probes(seen: shapely.Geometry, pixel_m: float) -> np.ndarray:
    """Random points on the ground seen, about one to a pixel. A grid would have rows of its own."""
    parts = shapely.get_parts(seen)
    bounds = shapely.bounds(parts[shapely.area(parts) > 0])
    areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1)
    count, rng = min(int(areas.sum() / pixel_m**2), MOST_PROBES), np.random.default_rng(0)
    frames = rng.choice(bounds, count, p=areas / areas.sum())
    probes = rng.uniform(frames[:, :2], frames[:, 2:])
    shapely.prepare(seen)
    return probes[shapely.contains_xy(seen, probes)]


def _looks(rgb: np.ndarray, canvas: Canvas, xy: np.ndarray) -> np.ndarray:
    """(n, 4): the lightness, the two axes of colour, and the roughness about each point."""
    pixels = canvas.pixels(xy).astype(int).clip(0, np.subtract(canvas.size, 1))
    (left, top), (right, bottom) = pixels.min(axis=0), pixels.max(axis=0) + 1
    lab = cv2.cvtColor(rgb[top:bottom, left:right], cv2.COLOR_RGB2LAB).astype("f4")
    sigma = max(BLUR_M / canvas.pixel_m, 0.5)
    roughness = np.abs(cv2.Laplacian(lab[..., 0], -1))
    smooth = cv2.GaussianBlur(np.dstack([lab, roughness]), (0, 0), sigma)
    return smooth[pixels[:, 1] - top, pixels[:, 0] - left]
