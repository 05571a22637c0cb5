"""What the GPS track says of a group of photos whose shape is known: its scale and its turn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agricount.geometry.camera import Camera, as_complex, turn
from agricount.geometry.shots import Shot

GPS_MEMORY = 0.9  # a consumer fix keeps this much of its error from one photo to the next
GPS_STEP_NOISE_M = 0.12  # the least that is believed of the rest
LEAST_JUMP_XY_M, LEAST_JUMP_Z_M, JUMP_IN_USUAL_STEPS = 1.0, 0.5, 5
FEWEST_SURVEY_GRADE = 3  # this many RTK fixes place a group without its other fixes
MEDIAN_RADIUS = 1.18  # of a round 2D normal distribution, in standard deviations
REWEIGHTINGS = 6


@dataclass(frozen=True)
class TrackFit:
    """Multiplying the solved cameras' east + i north by `gain` lays them on the track."""

    gain: complex
    sigma: float  # of the gain, as a share; also of its angle, in radians
    used: np.ndarray  # which shots' fixes it rests on


def fit_track(shots: Sequence[Shot], cameras: Sequence[Camera]) -> TrackFit:
    """Fits survey-grade fixes as they are, and consumer fixes by their steps."""
    solved = np.array([camera.position for camera in cameras])
    track = np.array([shot.camera.position for shot in shots])
    if (precise := survey_grade_fixes(shots)).any():
        noise_m = max(shot.sigma_xy_m for shot in shots if shot.survey_grade)
        return TrackFit(*_gain(solved[precise], track[precise], 0, noise_m), precise)
    rough, _ = _gain(solved, track, 1, GPS_STEP_NOISE_M)
    steady = without_jumps(track, abs(rough) * solved @ turn(np.angle(rough)).T)
    return TrackFit(*_gain(solved, steady, GPS_MEMORY, GPS_STEP_NOISE_M), ~precise)


def survey_grade_fixes(shots: Sequence[Shot]) -> np.ndarray:
    """Which shots have RTK fixes. None count if they are too few to place the group."""
    precise = np.array([shot.survey_grade for shot in shots])
    return precise & (precise.sum() >= FEWEST_SURVEY_GRADE or precise.all())


def without_jumps(track: np.ndarray, solved: np.ndarray) -> np.ndarray:
    """The tags' (n, 3) track, less the steps that a new battery or take-off point put in it."""
    steps = np.diff(track - solved, axis=0)
    jumps = np.zeros_like(steps)
    for axes, least_m in (slice(0, 2), LEAST_JUMP_XY_M), (slice(2, 3), LEAST_JUMP_Z_M):
        sizes = np.linalg.norm(steps[:, axes], axis=1)
        jumped = sizes > max(least_m, JUMP_IN_USUAL_STEPS * np.median(sizes))
        jumps[jumped, axes] = steps[jumped, axes]
    offsets = np.vstack([np.zeros(3), np.cumsum(jumps, axis=0)])
    return track - offsets + np.median(offsets, axis=0)


def _gain(
    solved: np.ndarray, track: np.ndarray, memory: float, least_noise_m: float
) -> tuple[complex, float]:
    """The robust turn and scale from one track to the other, and its relative error.

    Each fix is first rid of the `memory` of the one before, which leaves independent errors.
    """
    source, target = as_complex(solved), as_complex(track)
    if memory:
        source, target = source - source.mean(), target - target.mean()
        source, target = source[1:] - memory * source[:-1], target[1:] - memory * target[:-1]
        least_noise_m *= 1 + 2 * memory / len(source)  # a few steps can agree by chance
    weights = np.ones(len(source))
    for _ in range(REWEIGHTINGS):
        if not memory:
            source = source - np.average(source, weights=weights)
            target = target - np.average(target, weights=weights)
        leverage = np.sum(weights * abs(source) ** 2) + 1e-12
        gain = np.sum(weights * source.conj() * target) / leverage
        residuals = abs(target - gain * source)
        noise_m = max(least_noise_m, np.median(residuals) / MEDIAN_RADIUS)
        weights = 1 / (1 + (residuals / (3 * noise_m)) ** 2)
    gain = complex(gain) if abs(gain) > 1e-9 else 1e-9
    return gain, float(noise_m / np.sqrt(leverage) / abs(gain))
