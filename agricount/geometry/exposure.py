"""Evens out the exposure of overlapping photos, so that a mosaic shows no seams.

Each photo is compared with its neighbours at the same places on the ground. For each colour it
gets a gain and a tilt across its frame, and all photos share one darkening towards the corners.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from agricount.geometry.shots import Pose

SAMPLES_ACROSS = 16  # a photo's width
USABLE_LEVELS = 8, 245  # outside these, a sample may have been clipped
# Gains act on the odds, level / (WHITE - level), so highlights roll off as they do in a camera.
WHITE = 300
# What is expected of the log gains. Tilts must be cheap: the side of a frame that faces the sun is
# darker, and gains alone would make up for that by growing from one end of the farm to the other.
GAIN_SIGMA, TILT_SIGMA, CORNER_SIGMA = 0.2, 0.15, 0.2
LEAST_NOISE = 0.01
ROUNDS = 3  # each gives less weight to the places that still disagree, such as moving shadows
MOST_GAIN = 4


@dataclass(frozen=True)
class GridColours:
    """One photo's (n, 3) log odds of colour at the (n, 2) nodes of a grid on the ground.

    `places` are in the frame: (0, 0) is its middle, and 1 is half its width.
    """

    nodes: np.ndarray
    places: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def take(cls, pose: Pose, rgb: np.ndarray, step_m: float) -> "GridColours":
        """`rgb` is the photo at any size, and `step_m` is the grid's step."""
        camera, z = pose.camera, pose.relief.fruit_z
        west, south, east, north = np.ceil(np.divide(camera.footprint(z).bounds, step_m)).astype(
            int
        )
        nodes = np.mgrid[west:east, south:north].reshape(2, -1).T
        pixels, framed = camera.project(np.insert(nodes * step_m, 2, z, axis=1))
        size = np.array(camera.lens.size)
        small_size = np.round(size * 8 * SAMPLES_ACROSS / size[0]).astype(int)
        small = cv2.resize(rgb, tuple(small_size), interpolation=cv2.INTER_AREA).astype("f4")
        # A wide blur makes up for plants that lean differently in each photo.
        small = cv2.GaussianBlur(small, (0, 0), 3)
        x, y = (pixels[framed] / size * small_size).astype(int).clip(0, small_size - 1).T
        colours = small[y, x]
        usable = ((colours > USABLE_LEVELS[0]) & (colours < USABLE_LEVELS[1])).all(axis=1)
        places = (pixels[framed] - size / 2) / (size[0] / 2)
        odds = colours[usable] / (WHITE - colours[usable])
        return cls(nodes[framed][usable], places[usable], np.log(odds))


def sample_step_m(poses: Sequence[Pose]) -> float:
    widths_m = [pose.gsd_mm / 1000 * pose.camera.lens.size[0] for pose in poses]
    return float(np.median(widths_m)) / SAMPLES_ACROSS


@dataclass(frozen=True)
class Exposures:
    """Log gains: `own` is (photos, 3 terms, 3 colours), and `corners` is (3 colours,)."""

    own: np.ndarray
    corners: np.ndarray

    @classmethod
    def fit(cls, samples: Sequence[GridColours]) -> "Exposures":
        """A photo that overlaps none keeps its own exposure."""
        design, differences = _comparisons(samples)
        sigmas = np.append(
            np.tile([GAIN_SIGMA, TILT_SIGMA, TILT_SIGMA], len(samples)), CORNER_SIGMA
        )
        terms = np.zeros((len(sigmas), 3))
        for _ in range(ROUNDS if len(differences) else 0):
            misses = np.abs(design @ terms + differences).mean(axis=1)
            noise = max(1.5 * float(np.median(misses)), LEAST_NOISE)
            weighted = design.T @ sparse.diags_array(1 / (noise**2 + misses**2))
            normal = weighted @ design + sparse.diags_array(sigmas**-2)
            terms = spsolve(normal.tocsc(), -(weighted @ differences))
        return cls(terms[:-1].reshape(-1, 3, 3), terms[-1])

    def corrected(self, number: int, rgb: np.ndarray) -> np.ndarray:
        """That photo's pixels, at any size, with its exposure evened out."""
        height, width = rgb.shape[:2]
        steps = (np.arange(32) + 0.5) / 16 - 1
        places = np.stack(np.meshgrid(steps, steps * height / width), axis=-1).reshape(-1, 2)
        gains = np.exp(_terms(places) @ np.vstack([self.own[number], self.corners]))
        gains = gains.clip(1 / MOST_GAIN, MOST_GAIN).astype("f4").reshape(32, 32, 3)
        raised = cv2.resize(gains, (width, height))
        raised *= rgb
        return cv2.divide(raised, raised - rgb + WHITE, scale=WHITE, dtype=cv2.CV_8U)


def _terms(places: np.ndarray) -> np.ndarray:
    """(n, 4): what the gain, the two tilts and the corners' darkening are multiplied by."""
    return np.column_stack([np.ones(len(places)), places, np.square(places).sum(axis=1)])


def _comparisons(samples: Sequence[GridColours]) -> tuple[sparse.csr_array, np.ndarray]:
    """A design matrix and (n, 3) differences, for pairs of samples at the same node."""
    photo = np.repeat(np.arange(len(samples)), [len(own.nodes) for own in samples])
    nodes, places, log_odds = (
        np.vstack([getattr(own, name) for own in samples])
        for name in ("nodes", "places", "log_odds")
    )
    columns = np.column_stack(
        [3 * photo[:, None] + np.arange(3), np.full(len(photo), 3 * len(samples))]
    )
    each = sparse.csr_array(
        (_terms(places).ravel(), (np.arange(len(photo)).repeat(4), columns.ravel())),
        shape=(len(photo), 3 * len(samples) + 1),
    )
    # At each node, the samples are compared in a chain. It is shuffled, so that it also links
    # photos of different flight lines.
    order = np.lexsort((np.random.default_rng(0).random(len(photo)), *nodes.T))
    linked = (nodes[order[1:]] == nodes[order[:-1]]).all(axis=1)
    first, second = order[:-1][linked], order[1:][linked]
    return each[first] - each[second], log_odds[first] - log_odds[second]
