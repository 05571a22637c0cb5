"""Tracks of tie points, and their bundle adjustment by COLMAP's cost functions and Ceres."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyceres
import pycolmap
from pycolmap import cost_functions

from agricount.geometry.camera import Camera, Lens
from agricount.geometry.graph import components, rows_by_label
from agricount.registration.matching import Link
from agricount.runtime.stopping import reclaim_sigterm

FEATURE_IDS = 1 << 32
MRAD = 1000.0  # the focal length given to the solver, so that residuals are in milliradians
MIN_PARALLAX = 0.02  # radians, for a wide angle: below this a point's depth needs a prior
K1_SIGMA, K2_SIGMA = 0.03, 0.02  # of the distortion that the tags leave out
FREE = 1e4  # a standard deviation that constrains nothing

pycolmap.logging.minloglevel = pyceres.logging.minloglevel = 3  # retried steps are no news
reclaim_sigterm()


@dataclass(frozen=True)
class Tracks:
    """Sightings: which photo saw which point, and where, normalised by its tags' lens."""

    photo: np.ndarray
    point: np.ndarray
    normalised: np.ndarray

    @classmethod
    def chain(cls, links: Mapping[tuple[int, int], Link]) -> "Tracks":
        """Joins ties that share a feature. A photo that sees one point twice loses both."""
        ends = np.vstack([np.multiply(pair, FEATURE_IDS) + k.ids for pair, k in links.items()])
        features, first, edges = np.unique(ends.ravel(), return_index=True, return_inverse=True)
        seen_at = np.concatenate([link.normalised for link in links.values()]).reshape(-1, 2)[first]
        photo, point = features // FEATURE_IDS, components(len(features), edges.reshape(-1, 2))
        key = point.astype(np.int64) * (photo.max() + 1) + photo
        _, inverse, sightings = np.unique(key, return_inverse=True, return_counts=True)
        return cls(photo, point, seen_at.astype(float)).only(sightings[inverse] == 1)

    def only(self, kept: np.ndarray) -> "Tracks":
        """Those sightings, less the points that one photo alone still sees."""
        seen = np.bincount(self.point[kept], minlength=self.point.max(initial=0) + 1)
        kept = kept & (seen[self.point] > 1)
        return Tracks(self.photo[kept], self.point[kept], self.normalised[kept])


@dataclass(frozen=True)
class PosePrior:
    """Where a camera is believed to be, and how it leans. Its heading is left free."""

    position: np.ndarray
    sigma_xyz: tuple[float, float, float]
    rotation: np.ndarray
    tilt_sigma: float


def triangulate(
    cameras: Sequence[Camera], tracks: Tracks, guess_z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 3) points, and which have too little parallax to give their own height.

    The less parallax a point has, the nearer it lies to the `guess_z` of the photos that see it.
    """
    least_parallax = MIN_PARALLAX * max(camera.lens.view_share for camera in cameras)
    slopes = np.empty_like(tracks.normalised)
    for rows in rows_by_label(tracks.photo):
        camera = cameras[tracks.photo[rows[0]]]
        slopes[rows] = camera.slopes(tracks.normalised[rows] / camera.lens.refinement[0])
    centres = np.array([camera.position for camera in cameras])[tracks.photo]
    at_zero = centres[:, :2] + slopes * centres[:, 2:]  # where each ray reaches z = 0
    counts = np.bincount(tracks.point).clip(1)[:, None]

    def mean(values: np.ndarray) -> np.ndarray:
        """For each point, the mean over its sightings."""
        return np.column_stack([np.bincount(tracks.point, column) for column in values.T]) / counts

    slope_offsets = slopes - mean(slopes)[tracks.point]
    parallax_squared = mean(slope_offsets**2).sum(axis=1)
    pull = mean(slope_offsets * (at_zero - mean(at_zero)[tracks.point])).sum(axis=1)
    guess, camera_z = mean(np.column_stack([guess_z[tracks.photo], centres[:, 2]])).T
    z = (pull + least_parallax**2 * guess) / (parallax_squared + least_parallax**2)
    z = z.clip(guess - (camera_z - guess), (guess + camera_z) / 2)
    xy = mean(at_zero) - mean(slopes) * z[:, None]
    return np.column_stack([xy, z]), parallax_squared < least_parallax**2


def residuals_mrad(cameras: Sequence[Camera], tracks: Tracks, points: np.ndarray) -> np.ndarray:
    """How far each sighting is from where its camera projects its point."""
    residuals = np.empty(len(tracks.photo))
    for rows in rows_by_label(tracks.photo):
        camera = cameras[tracks.photo[rows[0]]]
        unit = Lens(camera.lens.size, (1, 1), (0, 0), refinement=camera.lens.refinement)
        local = (points[tracks.point[rows]] - camera.position) @ camera.rotation
        projected = unit.pixels((local[:, :2] / local[:, 2:].clip(1e-3)).clip(-5, 5))
        residuals[rows] = np.hypot(*(projected - tracks.normalised[rows]).T) * MRAD
    return residuals


def adjust(
    cameras: Sequence[Camera],
    priors: Sequence[PosePrior | None],
    tracks: Tracks,
    points: np.ndarray,
    point_sigmas: Mapping[int, tuple[float, float, float]],
    noise_mrad: float,
    refine_lenses: bool,
    tolerance: float,
) -> tuple[list[Camera], np.ndarray]:
    """The adjusted cameras and points.

    A camera with no prior stays fixed. `point_sigmas` holds some points near where they are.
    """
    scene = _ColmapScene(cameras, tracks, points)
    config = pycolmap.BundleAdjustmentConfig()
    for number, frame in scene.frames.items():
        config.add_image(number)
        if priors[number] is None:
            config.set_constant_rig_from_world_pose(frame.frame_id)
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=refine_lenses, refine_extra_params=refine_lenses, print_summary=False
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 2 * noise_mrad
    adjuster = pycolmap.create_default_ceres_bundle_adjuster(options, config, scene.model)

    beliefs = _Beliefs(adjuster.problem, noise_mrad)
    for number, frame in scene.frames.items():
        if prior := priors[number]:
            beliefs.hold_pose(frame, replace(prior, position=prior.position - scene.origin))
    for point in point_sigmas.keys() & scene.point_ids.keys():
        xyz = scene.model.point3D(scene.point_ids[point]).xyz
        beliefs.hold(xyz, points[point] - scene.origin, *point_sigmas[point])
    for lens, number in scene.lens_ids.items():
        sigmas = lens.focal_sigma * MRAD, 1, 1, K1_SIGMA, K2_SIGMA
        beliefs.hold(scene.model.camera(number).params, np.array([MRAD, 0, 0, 0, 0]), *sigmas)
    pyceres.solve(_solver_options(tolerance), adjuster.problem, pyceres.SolverSummary())
    return scene.solved_cameras(cameras), scene.solved_points(points)


class _ColmapScene:
    """Cameras and tracks as COLMAP's model, about an origin that keeps the numbers small."""

    def __init__(self, cameras: Sequence[Camera], tracks: Tracks, points: np.ndarray) -> None:
        self.model = pycolmap.Reconstruction()
        self.origin = np.mean([camera.position for camera in cameras], axis=0)
        self.lens_ids = {lens: n for n, lens in enumerate(dict.fromkeys(c.lens for c in cameras))}
        for lens, number in self.lens_ids.items():
            gain, k1, k2 = lens.refinement
            values = [gain * MRAD, 0, 0, k1, k2]
            self.model.add_camera_with_trivial_rig(
                pycolmap.Camera(model="RADIAL", width=1, height=1, params=values, camera_id=number)
            )

        self.frames: dict[int, Any] = {}
        place_in_photo = np.empty(len(tracks.photo), int)
        for rows in rows_by_label(tracks.photo):
            number, place_in_photo[rows] = int(tracks.photo[rows[0]]), np.arange(len(rows))
            camera, seen_at = cameras[number], tracks.normalised[rows] * MRAD
            self.model.add_image_with_trivial_frame(
                pycolmap.Image(str(number), seen_at, self.lens_ids[camera.lens], number),
                _pose(camera.rotation, camera.position - self.origin),
            )
            self.frames[number] = self.model.frame(self.model.image(number).frame_id)

        self.point_ids: dict[int, int] = {}
        sightings = list(map(pycolmap.TrackElement, tracks.photo.tolist(), place_in_photo.tolist()))
        for rows in rows_by_label(tracks.point):
            point, track = int(tracks.point[rows[0]]), pycolmap.Track([sightings[r] for r in rows])
            self.point_ids[point] = self.model.add_point3D(points[point] - self.origin, track)

    def solved_cameras(self, before: Sequence[Camera]) -> list[Camera]:
        refined = {}
        for lens, number in self.lens_ids.items():
            focal, _, _, k1, k2 = self.model.camera(number).params.tolist()
            refined[lens] = replace(lens, refinement=(focal / MRAD, k1, k2))
        solved = list(before)
        for number, frame in self.frames.items():
            pose, lens = frame.rig_from_world.inverse(), refined[before[number].lens]
            solved[number] = Camera(lens, pose.translation + self.origin, pose.rotation.matrix())
        return solved

    def solved_points(self, before: np.ndarray) -> np.ndarray:
        solved = before - self.origin
        solved[list(self.point_ids)] = [self.model.point3D(n).xyz for n in self.point_ids.values()]
        return solved + self.origin


class _Beliefs:
    """Adds priors to a Ceres problem, weighted against ties that have this much noise."""

    def __init__(self, problem: pyceres.Problem, noise_mrad: float) -> None:
        self._problem, self._noise_mrad = problem, noise_mrad
        self._robust = pyceres.CauchyLoss(3 * noise_mrad)

    def hold(self, values: np.ndarray, mean: np.ndarray, *sigmas: float) -> None:
        if self._problem.has_parameter_block(values):
            cost = pyceres.factors.NormalPrior(mean, self._covariance(*sigmas))
            self._problem.add_residual_block(cost, None, [values])

    def hold_pose(self, frame: Any, prior: PosePrior) -> None:
        by_position = cost_functions.AbsolutePosePositionPriorCost(
            self._covariance(*prior.sigma_xyz), prior.position
        )
        by_tilt = cost_functions.AbsolutePosePriorCost(
            self._covariance(prior.tilt_sigma, prior.tilt_sigma, 1, FREE, FREE, FREE),
            _pose(prior.rotation, prior.position),
        )
        for cost in by_position, by_tilt:
            self._problem.add_residual_block(cost, self._robust, [frame.rig_from_world.params])

    def _covariance(self, *sigmas: float) -> np.ndarray:
        return np.diag(np.square(np.divide(sigmas, self._noise_mrad)))


def _pose(rotation: np.ndarray, position: np.ndarray) -> pycolmap.Rigid3d:
    return pycolmap.Rigid3d(pycolmap.Rotation3d(rotation.T), -rotation.T @ position)


def _solver_options(tolerance: float) -> pyceres.SolverOptions:
    options = pyceres.SolverOptions()
    options.linear_solver_type = pyceres.LinearSolverType.SPARSE_SCHUR
    options.logging_type = pyceres.LoggingType.SILENT
    options.max_num_iterations = 30
    options.function_tolerance = tolerance
    options.initial_trust_region_radius = 1e8  # the priors are weak, and damping would drown them
    options.num_threads = 1  # more would make the last digits differ from run to run
    return options
