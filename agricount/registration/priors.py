"""What holds each camera near its tags during the bundle adjustment."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from agricount.geometry.camera import Camera, spin_of, tilt_of, with_spin
from agricount.geometry.shots import Shot
from agricount.registration.bundle import PosePrior
from agricount.registration.gps_track import MEDIAN_RADIUS, without_jumps

LAYOUT_SIGMA_M = 1.0
FEWEST_FOR_GIMBAL, STEADIEST_GIMBAL = 8, np.radians(0.25)
TURNED_PIXELS = np.radians(45)  # a heading this far from its tag shows that a viewer turned them


def layout_priors(
    shots: Sequence[Shot], cameras: Sequence[Camera], fixed: Collection[int]
) -> list[PosePrior | None]:
    """Holds the cameras loosely where they are. The `fixed` ones get no prior.

    Jumps in the tags cannot be found until the shape is known, so the layout stands in for them.
    """
    priors: list[PosePrior | None] = []
    for number, (shot, camera) in enumerate(zip(shots, cameras, strict=True)):
        xy_m, z_m = max(shot.sigma_xy_m, LAYOUT_SIGMA_M), max(shot.sigma_z_m, LAYOUT_SIGMA_M)
        tilt_sigma = shot.tilt_sigma + _doubt_of_turned_pixels(shot, camera)
        prior = PosePrior(camera.position, (xy_m, xy_m, z_m), _as_tagged(shot, camera), tilt_sigma)
        priors.append(None if number in fixed else prior)
    return priors


def tag_priors(
    shots: Sequence[Shot], cameras: Sequence[Camera], fixed: Collection[int]
) -> list[PosePrior | None]:
    """Holds the cameras to the GPS track, less its jumps and its offset, and to the gimbal."""
    solved = np.array([camera.position for camera in cameras])
    track = without_jumps(np.array([shot.camera.position for shot in shots]), solved)
    anchors = list(fixed) or slice(None)
    track += np.median((solved - track)[anchors], axis=0)
    mounting, scatter = _gimbal_error(shots, cameras)
    priors: list[PosePrior | None] = []
    for number, (shot, camera) in enumerate(zip(shots, cameras, strict=True)):
        prior = PosePrior(
            shot.camera.position if shot.survey_grade else track[number],
            (shot.sigma_xy_m, shot.sigma_xy_m, shot.sigma_z_m),
            _as_tagged(shot, camera) @ mounting,
            min(shot.tilt_sigma, scatter) + _doubt_of_turned_pixels(shot, camera),
        )
        priors.append(None if number in fixed else prior)
    return priors


def _as_tagged(shot: Shot, camera: Camera) -> np.ndarray:
    """The tags' tilt with the solved heading."""
    return with_spin(shot.camera.rotation, spin_of(camera.rotation))


def _doubt_of_turned_pixels(shot: Shot, camera: Camera) -> float:
    """If the pixels were turned, the camera may lean the opposite way to what its tags say."""
    gap = spin_of(camera.rotation) - spin_of(shot.camera.rotation)
    turned = shot.has_heading and np.cos(gap) < np.cos(TURNED_PIXELS)
    return 2 * tilt_of(shot.camera.rotation) if turned else 0


def _gimbal_error(shots: Sequence[Shot], cameras: Sequence[Camera]) -> tuple[np.ndarray, float]:
    """The tilt that all photos share, as a rotation in the camera's axes, and the scatter about it.

    A gimbal is far steadier than it is true, and that steadiness keeps the map from doming.
    """
    if len(shots) < FEWEST_FOR_GIMBAL:
        return np.eye(3), np.inf
    errors = [
        _as_tagged(shot, camera).T @ camera.rotation
        for shot, camera in zip(shots, cameras, strict=True)
    ]
    tilts = Rotation.from_matrix(errors).as_rotvec() * [1, 1, 0]
    shared = np.median(tilts, axis=0)
    scatter = float(np.median(np.linalg.norm(tilts - shared, axis=1))) / MEDIAN_RADIUS
    return Rotation.from_rotvec(shared).as_matrix(), max(scatter, STEADIEST_GIMBAL)
