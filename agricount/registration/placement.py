"""Puts a rigid group of photos on the map: its shift, turn and scale, and how sure the scale is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from agricount.geometry.camera import Camera, as_complex, as_pairs, spin_of, turn
from agricount.geometry.shots import Shot
from agricount.registration.gps_track import fit_track

COMPASS_SIGMA = np.radians(6)
COMPASS_AGREEMENT = 0.3  # radians
COMPASS_VOTERS = 50
CANOPY_SIGMA_M = 0.15
CONTROL_SIGMA_M = 0.02  # of a control point, as surveyed and as marked in the photos
USABLE_TRACK_SIGMA = 0.3
MAX_SCALE_SIGMA = 0.5  # a scale that is less sure than this is no scale
CONFLICT_SIGMAS = 2.5


class Measurement(NamedTuple):
    """A value and its standard deviation, which is infinite if nothing is known."""

    value: float
    sigma: float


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
    track = fit_track(shots, cameras)
    scale_by_track = Measurement(np.log(abs(track.gain)), track.sigma)
    log_scale = _combine(scale_by_track, _log_scale_by_height(shots, heights))
    if log_scale.sigma > MAX_SCALE_SIGMA:
        return None
    # Angles wrap, so the compass is compared as an offset from the track's turn.
    compass = _turn_by_compass(shots, cameras)
    offset = float(np.angle(np.exp(1j * compass.value) / track.gain))
    correction = _combine(Measurement(0, track.sigma), Measurement(offset, compass.sigma))
    gain = np.exp(log_scale.value + 1j * (np.angle(track.gain) + correction.value))

    unshifted = Placement(complex(gain), np.zeros(3), log_scale.sigma)
    solved = unshifted.points(np.array([camera.position for camera in cameras]))
    tagged = np.array([shot.camera.position for shot in shots])
    return replace(unshifted, shift=np.median((tagged - solved)[track.used], axis=0))


def place_by_control_points(
    found_xy: np.ndarray, true_xy: np.ndarray, tags: Placement
) -> Placement:
    """From points of known position. One point, or several close together, can only shift."""
    found, true = as_complex(found_xy), as_complex(true_xy)
    spread, true_spread = found - found.mean(), true - true.mean()
    sigma = CONTROL_SIGMA_M / max(float(np.linalg.norm(true_spread)), 1e-6)
    if sigma > tags.scale_sigma:
        gain, sigma = tags.gain, tags.scale_sigma
    else:
        gain = complex(np.vdot(spread, true_spread) / np.vdot(spread, spread))
    shift = np.append(as_pairs(true.mean() - gain * found.mean()), tags.shift[2])
    return Placement(gain, shift, sigma)


def unmatched_scale_sigma(shot: Shot, distance_m: float) -> float:
    """The error of a scale that rests on height alone."""
    height_share = np.hypot(shot.height_sigma_m, CANOPY_SIGMA_M) / distance_m
    return float(np.hypot(height_share, shot.camera.lens.focal_sigma))


def _log_scale_by_height(shots: Sequence[Shot], heights: np.ndarray) -> Measurement:
    known = [
        (np.log(shot.height_m / height), unmatched_scale_sigma(shot, shot.height_m))
        for shot, height in zip(shots, heights, strict=True)
        if shot.height_m and height > 0
    ]
    return Measurement(*np.median(known, axis=0).tolist()) if known else Measurement(0, np.inf)


def _turn_by_compass(shots: Sequence[Shot], cameras: Sequence[Camera]) -> Measurement:
    """The turn on which most heading tags agree."""
    turns = np.array(
        [
            np.exp(1j * (spin_of(shot.camera.rotation) - spin_of(camera.rotation)))
            for shot, camera in zip(shots, cameras, strict=True)
            if shot.has_heading
        ]
    )
    if not len(turns):
        return Measurement(0, np.inf)
    candidates = turns[:: len(turns) // COMPASS_VOTERS + 1]
    agree = abs(candidates[:, None] - turns) < COMPASS_AGREEMENT
    majority = agree[agree.sum(axis=1).argmax()]
    return Measurement(float(np.angle(turns[majority].sum())), COMPASS_SIGMA)


def _combine(track: Measurement, other: Measurement) -> Measurement:
    """The weighted mean of the two.

    Where they conflict, a usable track wins: drones take off above or below the field, and
    compasses can be simply wrong.
    """
    if np.isinf(other.sigma):
        return track
    if track.sigma > USABLE_TRACK_SIGMA:
        return other
    gap = other.value - track.value
    if abs(gap) > CONFLICT_SIGMAS * np.hypot(track.sigma, other.sigma):
        return track
    share = track.sigma**2 / (track.sigma**2 + other.sigma**2)
    return Measurement(track.value + share * gap, float(track.sigma * np.sqrt(1 - share)))
