"""Finds how far the ground lies below the take-off point, from all the groups of one sortie.

A drone states its height above where it took off, which may be a bank or a ditch. A short burst's
GPS track measures its true height only roughly, but the bursts of one sortie share the offset,
unless the field slopes. So each is pulled towards the others as far as they are seen to agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Canopy, Pose, Shot
from agricount.registration.gps_track import fit_track
from agricount.registration.placement import CANOPY_SIGMA_M, Placement

# What is believed beforehand. A take-off point is level with the field, on a bank, or on a hill.
TAKE_OFF_SIGMAS_M, TAKE_OFF_CHANCES = np.array([0, 2.0, 8.0]), np.array([0.5, 0.3, 0.2])
# Stations differ, if only as the barometer drifts. Past a metre, twice as much is half as likely.
UNEVENNESS_M = 0.25 * 2.0 ** np.arange(7)
UNEVENNESS_ODDS = 1 / np.hypot(UNEVENNESS_M, 1)
MAX_LONE_SIGMA = 0.4  # of the sortie's usual height: past this, a lone photo's height is unknown
UNMEASURED_SIGMA_M = 1e3
TILT_JITTER = np.radians(0.6)  # the error of each photo's tilt, where the bundle cannot mend it
LEAST_HEIGHT_SHARE = 0.05  # of a group's first height: keeps a new scale above zero


@dataclass(frozen=True)
class Offsets:
    """For each station, its true height less its stated height, in metres."""

    mean_m: np.ndarray
    sigma_m: np.ndarray
    own_sigma_m: np.ndarray  # the part of the error that is independent between stations


def pool_offsets(measured_m: np.ndarray, sigma_m: np.ndarray, level_sigma_m: float) -> Offsets:
    """The posterior of one sortie's offsets: a shared offset, plus unevenness at each station.

    `level_sigma_m` is the error of the stated height where the take-off point is level with the
    field. Each pair of a kind of take-off and an unevenness is a normal model, and they are
    averaged by their evidence. Arrays run over take-off, unevenness and station.
    """
    take_off_variance = level_sigma_m**2 + TAKE_OFF_SIGMAS_M[:, None, None] ** 2
    prior_odds = np.outer(TAKE_OFF_CHANCES, UNEVENNESS_ODDS)[..., None]
    unevenness = UNEVENNESS_M[None, :, None]

    def total(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=2, keepdims=True)

    weights = 1 / (unevenness**2 + sigma_m**2)
    precision = 1 / take_off_variance + total(weights)
    shared_m = total(weights * measured_m) / precision
    misfit = total(weights * measured_m**2) - precision * shared_m**2
    log_evidence = (total(np.log(weights)) - np.log(take_off_variance * precision) - misfit) / 2
    chances = softmax(log_evidence + np.log(prior_odds))

    def average(values: np.ndarray) -> np.ndarray:
        return (chances * values).sum(axis=(0, 1))

    own_share = unevenness**2 * weights
    means = own_share * measured_m + (1 - own_share) * shared_m
    own_variance = own_share * sigma_m**2
    variance = own_variance + (1 - own_share) ** 2 / precision + (means - average(means)) ** 2
    return Offsets(average(means), np.sqrt(average(variance)), np.sqrt(average(own_variance)))


@dataclass(frozen=True)
class _Station:
    """A group of matched photos, or a lone photo, and what its GPS track says of its height."""

    numbers: list[int]
    sortie: int
    stated_m: float
    solved_m: float  # its height as first placed
    measured_m: float
    sigma_m: float


def settle_heights(
    shots: Sequence[Shot], poses: dict[int, Pose], controlled: set[int], canopy: Canopy
) -> tuple[list[Shot], dict[int, Pose]]:
    """Rescales each matched group, and mends the heights of the shots that match nothing.

    The groups in `controlled` have control points. They inform the rest, and stay as they are.
    """
    shots, poses = list(shots), dict(poses)
    stations = _stations(shots, poses, controlled)
    for rows in rows_by_label(np.array([station.sortie for station in stations])):
        sortie = [stations[row] for row in rows]
        matched_m = [station.solved_m for station in sortie if station.numbers[0] in poses]
        if not matched_m:
            continue
        usual_m = float(np.median(matched_m))
        offsets = _offsets_of(sortie, shots[sortie[0].numbers[0]], usual_m)
        for n, station in enumerate(sortie):
            first = station.numbers[0]
            height_m, sigma_m = float(station.stated_m + offsets.mean_m[n]), offsets.sigma_m[n]
            if first not in poses:
                known_m = height_m if sigma_m < MAX_LONE_SIGMA * usual_m else None
                shots[first] = replace(
                    shots[first], stated_height_m=known_m, height_sigma_m=sigma_m
                )
            elif poses[first].group not in controlled:
                height_m = max(height_m, LEAST_HEIGHT_SHARE * station.solved_m)
                sigmas = sigma_m / height_m, offsets.own_sigma_m[n] / height_m
                group = [poses[number] for number in station.numbers]
                rescaled = _rescaled(group, height_m / station.solved_m, *sigmas, canopy)
                poses.update(zip(station.numbers, rescaled, strict=True))
    return shots, poses


def doming_sigma(positions: np.ndarray, height_m: float) -> float:
    """The error of the ground's scale against the cameras', as distortion can pass for a dome."""
    return float(TILT_JITTER * height_m / np.hypot(_spread_m(positions), height_m))


def _spread_m(positions: np.ndarray) -> float:
    """The root of the cameras' summed squared distances from their middle."""
    return float(np.linalg.norm(positions[:, :2] - positions[:, :2].mean(axis=0)))


def _stations(
    shots: Sequence[Shot], poses: dict[int, Pose], controlled: set[int]
) -> list[_Station]:
    """The groups and the lone photos that have a stated height."""
    matched = np.array(sorted(poses), int)
    groups = rows_by_label(np.array([poses[number].group for number in matched]))
    found = [_measure(matched[rows].tolist(), shots, poses, controlled) for rows in groups]
    lone = [
        _Station([number], shot.sortie, stated_m, stated_m, stated_m, UNMEASURED_SIGMA_M)
        for number, shot in enumerate(shots)
        if number not in poses and (stated_m := shot.stated_height_m) is not None
    ]
    return [*filter(None, found), *lone]


def _measure(
    numbers: list[int], shots: Sequence[Shot], poses: dict[int, Pose], controlled: set[int]
) -> _Station | None:
    """A group that spans several sorties counts towards the one that took most of it."""
    stating = [number for number in numbers if shots[number].stated_height_m is not None]
    if not stating:
        return None
    sortie = int(np.bincount([shots[number].sortie for number in stating]).argmax())
    stating = [number for number in stating if shots[number].sortie == sortie]
    stated_m = float(np.median(np.array([shots[number].stated_height_m for number in stating])))
    solved_m = float(np.median([poses[number].height_m for number in stating]))
    first = poses[numbers[0]]
    if first.group in controlled:
        return _Station(numbers, sortie, stated_m, solved_m, solved_m, first.scale_sigma * solved_m)

    cameras = [poses[number].camera for number in numbers]
    track = fit_track([shots[number] for number in numbers], cameras)
    measured_m = abs(track.gain) * solved_m
    # A long lens shows too little perspective to tell a tilt from a step.
    tilt = TILT_JITTER * (1 - first.camera.lens.view_share)
    by_tilt = tilt * solved_m / max(_spread_m(np.array([c.position for c in cameras])), 1e-6)
    sigma_m = min(float(np.hypot(track.sigma, by_tilt)) * measured_m, UNMEASURED_SIGMA_M)
    return _Station(numbers, sortie, stated_m, solved_m, measured_m, sigma_m)


def _offsets_of(sortie: list[_Station], shot: Shot, usual_m: float) -> Offsets:
    by_lens_m = shot.camera.lens.focal_sigma * usual_m
    return pool_offsets(
        np.array([station.measured_m - station.stated_m for station in sortie]),
        np.array([station.sigma_m for station in sortie]),
        float(np.linalg.norm([shot.height_sigma_m, CANOPY_SIGMA_M, by_lens_m])),
    )


def _rescaled(
    group: list[Pose], factor: float, sigma: float, own_sigma: float, canopy: Canopy
) -> list[Pose]:
    """The group, grown by `factor` about the middle of its cameras."""
    positions = np.array([pose.camera.position for pose in group])
    placement = Placement(factor, (1 - factor) * positions.mean(axis=0), sigma)
    sigma = float(np.hypot(sigma, doming_sigma(positions, group[0].height_m)))
    return [
        replace(
            pose,
            camera=placement.camera(pose.camera),
            relief=pose.relief.rescaled(factor, placement.shift[2], canopy),
            scale_sigma=sigma,
            own_scale_sigma=float(own_sigma),
        )
        for pose in group
    ]
