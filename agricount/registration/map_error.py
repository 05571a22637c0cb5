"""How well the map is placed and scaled, for each photo and for the survey as a whole."""

from collections.abc import Sequence

import numpy as np

from agricount.geometry.camera import as_complex
from agricount.geometry.shots import Pose, Shot
from agricount.registration.gps_track import survey_grade_fixes
from agricount.registration.placement import CONTROL_SIGMA_M

MATCHED_TILT_SIGMA = np.radians(1.2)  # once photos are matched, whatever their tags say


def position_sigmas_m(
    shots: Sequence[Shot], poses: Sequence[Pose], control_xy: np.ndarray
) -> np.ndarray:
    """The error east or north of each photo of one group, which has these (n, 2) control points.

    GPS errors last for minutes, so more photos do not average them away.
    """
    at = as_complex(np.array([pose.camera.position for pose in poses]))
    fixes_m, precise = np.array([shot.sigma_xy_m for shot in shots]), survey_grade_fixes(shots)
    fix_m = np.median(fixes_m[precise] if precise.any() else fixes_m)
    # A tilt that all photos share moves the ground under them, and not the cameras.
    tilt = MATCHED_TILT_SIGMA if poses[0].matched else shots[0].tilt_sigma
    by_tags = np.hypot(fix_m, tilt * np.array([pose.distance_m for pose in poses]))
    if not len(control_xy):
        return by_tags
    # The map pivots about the control points, so its error grows with the distance from them.
    drift = max(pose.scale_sigma for pose in poses)
    by_control = np.hypot(CONTROL_SIGMA_M, drift * abs(at - as_complex(control_xy).mean()))
    return np.minimum(by_tags, by_control)


def survey_scale_sigma(poses: Sequence[Pose], weights: np.ndarray) -> float:
    """The error of the survey's mean scale. What each group gets wrong by itself averages out."""
    total, own = np.array([(pose.scale_sigma, pose.own_scale_sigma) for pose in poses]).T
    shares = weights / weights.sum()
    shared = shares @ np.sqrt((total**2 - own**2).clip(0))
    by_group = np.bincount([pose.group for pose in poses], shares * own)
    return float(np.hypot(shared, np.linalg.norm(by_group)))


def survey_position_sigma_m(poses: Sequence[Pose], weights: np.ndarray) -> float:
    """The error of the whole map, east or north: the root mean square of its photos'."""
    sigmas_m = np.array([pose.position_sigma_m for pose in poses], float)
    return float(np.sqrt(np.average(sigmas_m**2, weights=weights)))
