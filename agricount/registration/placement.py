"""Puts a rigid group of photos on the map: its shift, turn and scale, and how sure the scale is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from agricount.geometry.camera import Camera, as_complex, as_pairs, spin_of, turn
from agricount.geometry.shots import Shot

GPS_MEMORY = 0.9  # a consumer fix keeps this much of its error from one photo to the next
GPS_STEP_NOISE_M = 0.12  # the least that is believed of the rest
JUMP_M = 1.0
COMPASS_SIGMA = np.radians(6)
CANOPY_SIGMA_M = 0.15
Estimate = tuple[float, float]  # a value and its standard deviation


@dataclass(frozen=True)
class Placement:
    """Multiplies east + i north by `gain`, scales heights alike, and adds `shift`."""

    gain: complex
    shift: np.ndarray
    scale_sigma: float

    def points(self, xyz: np.ndarray) -> np.ndarray:
        return abs(self.gain) * xyz @ turn(np.angle(self.gain)).T + self.shift

    def camera(self, camera: Camera) -> Camera:
        rotation = turn(np.angle(self.gain)) @ camera.rotation
        return replace(camera, position=self.points(camera.position), rotation=rotation)


def place_by_tags(
    shots: Sequence[Shot], cameras: Sequence[Camera], heights: np.ndarray
) -> Placement | None:
    """Scale comes from both the GPS track and the tags' height; the turn from track and compass.

    `heights` are the cameras' own, above the ground. None if nothing gives a scale.
    """
    solved = np.array([camera.position for camera in cameras])
    track = np.array([shot.camera.position for shot in shots])
    precise = np.array([shot.survey_grade for shot in shots])
    if precise.sum() >= 3 or precise.all():
        noise_m = max(shot.sigma_xy_m for shot in shots if shot.survey_grade)
        solved, track = solved[precise], track[precise]
        gain, sigma = _track_gain(solved, track, 0, noise_m)
    else:
        gain, _ = _track_gain(solved, track, 1, GPS_STEP_NOISE_M)
        steady = without_jumps(track, Placement(gain, np.zeros(3), 0).points(solved))
        gain, sigma = _track_gain(solved, steady, GPS_MEMORY, GPS_STEP_NOISE_M)

    by_height, (spin_offset, spin_sigma) = _height_scale(shots, heights), _compass(shots, cameras)
    log_scale, scale_sigma = _combine((np.log(abs(gain)), sigma), by_height)
    offset = np.angle(np.exp(1j * spin_offset) / gain)
    angle = np.angle(gain) + _combine((0, sigma), (float(offset), spin_sigma))[0]
    if scale_sigma > 0.5:
        return None
    turned = Placement(complex(np.exp(log_scale + 1j * angle)), np.zeros(3), scale_sigma)
    return replace(turned, shift=np.median(track - turned.points(solved), axis=0))


def place_by_marks(found_xy: np.ndarray, true_xy: np.ndarray, tags: Placement) -> Placement:
    """From marks of known position. One mark, or several close together, can only shift."""
    found, true = as_complex(found_xy), as_complex(true_xy)
    spread, true_spread = found - found.mean(), true - true.mean()
    sigma = 0.02 / max(float(np.linalg.norm(true_spread)), 1e-6)
    if sigma > tags.scale_sigma:
        gain, sigma = tags.gain, tags.scale_sigma
    else:
        gain = complex(np.vdot(spread, true_spread) / np.vdot(spread, spread))
    shift = np.append(as_pairs(true.mean() - gain * found.mean()), tags.shift[2])
    return Placement(gain, shift, sigma)


def without_jumps(track: np.ndarray, solved: np.ndarray) -> np.ndarray:
    """The tags' (n, 3) track, less the steps that a new battery or take-off point put in it."""
    steps = np.diff(track - solved, axis=0)
    jumps = np.zeros_like(steps)
    for axes in slice(0, 2), slice(2, 3):
        sizes = np.linalg.norm(steps[:, axes], axis=1)
        jumped = sizes > max(JUMP_M * (1 if axes.start == 0 else 0.5), 5 * np.median(sizes))
        jumps[jumped, axes] = steps[jumped, axes]
    offsets = np.vstack([np.zeros(3), np.cumsum(jumps, axis=0)])
    return track - offsets + np.median(offsets, axis=0)


def _track_gain(
    solved: np.ndarray, track: np.ndarray, memory: float, least_noise_m: float
) -> tuple[complex, float]:
    """The robust turn and scale from one track to the other, and its relative error."""
    x, y = as_complex(solved), as_complex(track)
    if memory:
        x, y = ((v - v.mean())[1:] - memory * (v - v.mean())[:-1] for v in (x, y))
    weights = np.ones(len(x))
    for _ in range(6):
        if not memory:
            x, y = (v - np.average(v, weights=weights) for v in (x, y))
        leverage = np.sum(weights * abs(x) ** 2) + 1e-12
        gain = np.sum(weights * x.conj() * y) / leverage
        miss = abs(y - gain * x)
        noise = max(least_noise_m * (1 + 2 * memory / len(x)), np.median(miss) / 1.18)
        weights = 1 / (1 + (miss / (3 * noise)) ** 2)
    gain = complex(gain) if abs(gain) > 1e-9 else 1e-9
    return gain, float(noise / np.sqrt(leverage) / abs(gain))


def _height_scale(shots: Sequence[Shot], heights: np.ndarray) -> Estimate:
    known = [
        (np.log(shot.height_m / height), unmatched_scale_sigma(shot, shot.height_m))
        for shot, height in zip(shots, heights, strict=True)
        if shot.height_m and height > 0
    ]
    log_scale, sigma = np.median(known, axis=0) if known else (0.0, np.inf)
    return float(log_scale), float(sigma)


def unmatched_scale_sigma(shot: Shot, distance_m: float) -> float:
    """The error of a scale that rests on height alone."""
    height_share = np.hypot(shot.height_sigma_m, CANOPY_SIGMA_M) / distance_m
    return float(np.hypot(height_share, shot.camera.lens.focal_sigma))


def _compass(shots: Sequence[Shot], cameras: Sequence[Camera]) -> Estimate:
    """The turn on which most heading tags agree."""
    offsets = np.array(
        [
            np.exp(1j * (spin_of(shot.camera.rotation) - spin_of(camera.rotation)))
            for shot, camera in zip(shots, cameras, strict=True)
            if shot.has_heading
        ]
    )
    if not len(offsets):
        return 0.0, np.inf
    agree = abs(offsets[:: len(offsets) // 50 + 1, None] - offsets) < 0.3
    return float(np.angle(offsets[agree[agree.sum(axis=1).argmax()]].sum())), COMPASS_SIGMA


def _combine(track: Estimate, other: Estimate) -> Estimate:
    """Where the two conflict, a usable track wins: drones take off above or below the field, and
    compasses can be simply wrong."""
    (value, sigma), (other_value, other_sigma) = track, other
    if np.isinf(other_sigma):
        return track
    if sigma > 0.3:
        return other
    if abs(value - other_value) > 2.5 * np.hypot(sigma, other_sigma):
        return track
    share = sigma**2 / (sigma**2 + other_sigma**2)
    return value + share * (other_value - value), float(sigma * np.sqrt(1 - share))
