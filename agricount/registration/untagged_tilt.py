"""Measures the tilt of a camera whose tags give no angles, from a few patches of the flight.

Three things tell which way is down: the ground is roughly level, the drone keeps its height, and
the camera leans the same way on its mount whichever way the drone faces.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from agricount.geometry.camera import Camera
from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Canopy, Shot, floor_slope
from agricount.registration.group_fit import Group, rough_shape
from agricount.registration.link_graph import linked_sets
from agricount.registration.pairs import Matcher, find_links

PROBES, PROBE_PHOTOS, FEWEST_PHOTOS = 4, 10, 3  # for each sortie
UNKNOWN_TILT_SIGMA = np.radians(15)
GROUND_SLOPE_SIGMA = np.radians(3)
MOUNT_JITTER = np.radians(2)
MOUNT_SIGMAS = np.radians([5, 20])  # sideways and forwards: mounts are made to pitch
HEIGHT_WANDER_M = 0.12
INDEPENDENT_PHOTOS = 6  # errors drift, so more photos than this tell no more
CAMERA_FORWARD = np.array([0, 0, 1.0])


def with_measured_tilt(shots: Sequence[Shot], canopy: Canopy, match: Matcher) -> list[Shot]:
    """The shots, with those that have no angles leaning as their sortie's camera did."""
    shots = list(shots)
    untagged = np.array([n for n, shot in enumerate(shots) if not shot.has_attitude], int)
    for rows in rows_by_label(np.array([shots[number].sortie for number in untagged])):
        numbers = untagged[rows]
        found = [
            down
            for probe in _probes(numbers, shots)
            for down in _downs_in(probe, shots, canopy, match)
        ]
        if not found:
            continue
        lean = Rotation.align_vectors(CAMERA_FORWARD, np.median(found, axis=0))[0].as_matrix()
        for number in numbers:
            camera = shots[number].camera
            leaning = replace(camera, rotation=camera.rotation @ lean)
            shots[number] = replace(shots[number], camera=leaning)
    return shots


def _probes(numbers: np.ndarray, shots: Sequence[Shot]) -> list[np.ndarray]:
    """A few compact sets of these shots, spread through the sortie."""
    xy = np.array([shots[number].camera.position[:2] for number in numbers])
    count = min(PROBES, -(-len(numbers) // PROBE_PHOTOS))
    middles = [part[len(part) // 2] for part in np.array_split(xy, count)]
    nearest = [np.hypot(*(xy - middle).T).argsort()[:PROBE_PHOTOS] for middle in middles]
    return [np.sort(numbers[rows]) for rows in nearest]


def _downs_in(
    probe: np.ndarray, shots: Sequence[Shot], canopy: Canopy, match: Matcher
) -> list[np.ndarray]:
    """Down in the camera's axes, by each group of matched photos in a probe."""
    numbers = probe.tolist()
    loose = [replace(shots[number], tilt_sigma=UNKNOWN_TILT_SIGMA) for number in numbers]
    found = find_links(loose, lambda pairs: match([(numbers[a], numbers[b]) for a, b in pairs]))
    groups = [
        Group([loose[n] for n in members], links, {}, [], canopy)
        for members, links in linked_sets(found)
    ]
    return [
        down_in_camera(group.shots, *shape)
        for group in groups
        if len(group.shots) >= FEWEST_PHOTOS and (shape := rough_shape(group))
    ]


def down_in_camera(
    shots: Sequence[Shot], cameras: Sequence[Camera], points: np.ndarray
) -> np.ndarray:
    """The direction of gravity in the camera's axes, from a model that leans as a whole."""
    positions = np.array([camera.position for camera in cameras])
    rotations = np.array([camera.rotation for camera in cameras])
    distance_m = np.median(positions[:, 2]) - np.median(points[:, 2])
    ground = (points - np.median(points, axis=0)) / distance_m
    ground_up = np.append(-floor_slope(ground[:, :2], ground[:, 2], stiffness=1e-4), 1)
    # GPS altitude wanders more than a drone does, so without a barometer the track is level.
    flown_z = np.array([s.camera.position[2] if s.has_steady_z else np.nan for s in shots])
    flown_z = flown_z if np.isfinite(flown_z).all() else np.zeros(len(shots))
    weight = np.sqrt(min(INDEPENDENT_PHOTOS / len(shots), 1))

    def unit(vector: np.ndarray) -> np.ndarray:
        return vector / np.linalg.norm(vector)

    def downs(up_xy: np.ndarray) -> np.ndarray:
        return -unit(np.append(up_xy, 1)) @ rotations

    def residuals(up_xy: np.ndarray) -> np.ndarray:
        up, leans = unit(np.append(up_xy, 1)), downs(up_xy)[:, :2]
        climbs_m = positions @ up - flown_z
        return np.concatenate(
            [
                (up - unit(ground_up))[:2] / GROUND_SLOPE_SIGMA,
                weight * (climbs_m - climbs_m.mean()) / HEIGHT_WANDER_M,
                weight * (leans - leans.mean(axis=0)).ravel() / MOUNT_JITTER,
                np.arcsinh(leans.mean(axis=0) / MOUNT_SIGMAS),  # yields to clear evidence
            ]
        )

    return unit(downs(least_squares(residuals, ground_up[:2]).x).mean(axis=0))
