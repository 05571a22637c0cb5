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
MIN_PARALLAX = 0.02  # radians: below this a point's depth needs a prior
FREE = 1e4  # a standard deviation that constrains nothing

pycolmap.logging.minloglevel = pyceres.logging.minloglevel = 3  # retried steps are no news
reclaim_sigterm()


@dataclass(frozen=True)
class Tracks:
    """Sightings: which photo saw which point, and at what flat point of its tags' lens."""

    photo: np.ndarray
    point: np.ndarray
    flat: np.ndarray

    @classmethod
    def chain(cls, links: Mapping[tuple[int, int], Link]) -> "Tracks":
        ends = np.vstack([np.multiply(pair, FEATURE_IDS) + k.ids for pair, k in links.items()])
        features, first, edges = np.unique(ends.ravel(), return_index=True, return_inverse=True)
        flat = np.concatenate([link.flat for link in links.values()]).reshape(-1, 2)[first]
        photo, point = features // FEATURE_IDS, components(len(features), edges.reshape(-1, 2))
        key = point.astype(np.int64) * (photo.max() + 1) + photo
        _, inverse, sightings = np.unique(key, return_inverse=True, return_counts=True)
        return cls(photo, point, flat.astype(float)).only(sightings[inverse] == 1)

    def only(self, kept: np.ndarray) -> "Tracks":
        """Those sightings, less the points that one photo alone still sees."""
        seen = np.bincount(self.point[kept], minlength=self.point.max(initial=0) + 1)
        kept = kept & (seen[self.point] > 1)
        return Tracks(self.photo[kept], self.point[kept], self.flat[kept])


@dataclass(frozen=True)
class PosePrior:
    position: np.ndarray
    sigma_xyz: tuple[float, float, float]
    rotation: np.ndarray
    tilt_sigma: float


def triangulate(
    cameras: Sequence[Camera], tracks: Tracks, guess_z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each point, and the parallax behind it. With none, it lies at its photos' `guess_z`."""
    slopes = np.empty_like(tracks.flat)
    for rows in rows_by_label(tracks.photo):
        camera = cameras[tracks.photo[rows[0]]]
        slopes[rows] = camera.slopes(tracks.flat[rows] / camera.lens.refinement[0])
    centres = np.array([camera.position for camera in cameras])[tracks.photo]
    at_zero = centres[:, :2] + slopes * centres[:, 2:]
    counts = np.bincount(tracks.point).clip(1)[:, None]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.column_stack([np.bincount(tracks.point, column) for column in values.T]) / counts

    slope_miss = slopes - mean(slopes)[tracks.point]
    parallax_squared = mean(slope_miss**2).sum(axis=1)
    pull = mean(slope_miss * (at_zero - mean(at_zero)[tracks.point])).sum(axis=1)
    guess, camera_z = mean(np.column_stack([guess_z[tracks.photo], centres[:, 2]])).T
    z = (pull + MIN_PARALLAX**2 * guess) / (parallax_squared + MIN_PARALLAX**2)
    z = z.clip(guess - (camera_z - guess), (guess + camera_z) / 2)
    xy = mean(at_zero) - mean(slopes) * z[:, None]
    return np.column_stack([xy, z]), np.sqrt(parallax_squared)


def residuals_mrad(cameras: Sequence[Camera], tracks: Tracks, points: np.ndarray) -> np.ndarray:
    misses = np.empty(len(tracks.photo))
    for rows in rows_by_label(tracks.photo):
        camera = cameras[tracks.photo[rows[0]]]
        unit = Lens(camera.lens.size, (1, 1), (0, 0), refinement=camera.lens.refinement)
        local = (points[tracks.point[rows]] - camera.position) @ camera.rotation
        flat = unit.pixels((local[:, :2] / local[:, 2:].clip(1e-3)).clip(-5, 5))
        misses[rows] = np.hypot(*(flat - tracks.flat[rows]).T) * MRAD
    return misses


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
    """A camera with no prior stays fixed. `point_sigmas` holds some points near where they are."""
    origin = np.mean([camera.position for camera in cameras], axis=0)
    model = pycolmap.Reconstruction()
    config = pycolmap.BundleAdjustmentConfig()
    lenses = {lens: n for n, lens in enumerate(dict.fromkeys(c.lens for c in cameras))}
    for lens, number in lenses.items():
        gain, k1, k2 = lens.refinement
        values = [gain * MRAD, 0, 0, k1, k2]
        model.add_camera_with_trivial_rig(
            pycolmap.Camera(model="RADIAL", width=1, height=1, params=values, camera_id=number)
        )
    slot, seen_by = np.empty(len(tracks.photo), int), dict[int, Any]()
    for rows in rows_by_label(tracks.photo):
        number = int(tracks.photo[rows[0]])
        camera, slot[rows] = cameras[number], np.arange(len(rows))
        image = pycolmap.Image(str(number), tracks.flat[rows] * MRAD, lenses[camera.lens], number)
        model.add_image_with_trivial_frame(image, _pose(camera.rotation, camera.position - origin))
        config.add_image(number)
        seen_by[number] = model.frame(model.image(number).frame_id)
        if priors[number] is None:
            config.set_constant_rig_from_world_pose(seen_by[number].frame_id)
    sightings = list(map(pycolmap.TrackElement, tracks.photo.tolist(), slot.tolist()))
    ids, local = {}, points - origin
    for rows in rows_by_label(tracks.point):
        point = int(tracks.point[rows[0]])
        ids[point] = model.add_point3D(local[point], pycolmap.Track([sightings[r] for r in rows]))

    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=refine_lenses, refine_extra_params=refine_lenses, print_summary=False
    )
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 2 * noise_mrad
    adjuster = pycolmap.create_default_ceres_bundle_adjuster(options, config, model)
    problem, robust = adjuster.problem, pyceres.CauchyLoss(3 * noise_mrad)

    def covariance(*sigmas: float) -> np.ndarray:
        return np.diag(np.square(np.divide(sigmas, noise_mrad)))

    def hold(values: np.ndarray, mean: np.ndarray, *sigmas: float) -> None:
        if problem.has_parameter_block(values):
            cost = pyceres.factors.NormalPrior(mean, covariance(*sigmas))
            problem.add_residual_block(cost, None, [values])

    for number, frame in seen_by.items():
        if prior := priors[number]:
            position, tilt = prior.position - origin, prior.tilt_sigma
            for cost in (
                cost_functions.AbsolutePosePositionPriorCost(
                    covariance(*prior.sigma_xyz), position
                ),
                cost_functions.AbsolutePosePriorCost(
                    covariance(tilt, tilt, 1, FREE, FREE, FREE), _pose(prior.rotation, position)
                ),
            ):
                problem.add_residual_block(cost, robust, [frame.rig_from_world.params])
    for point in point_sigmas.keys() & ids.keys():
        hold(model.point3D(ids[point]).xyz, local[point], *point_sigmas[point])
    for lens, number in lenses.items():
        nominal = np.array([MRAD, 0, 0, 0, 0])
        hold(model.camera(number).params, nominal, lens.focal_sigma * MRAD, 1, 1, 0.03, 0.02)
    pyceres.solve(_solver_options(tolerance), problem, pyceres.SolverSummary())

    refined = {}
    for lens, number in lenses.items():
        focal, _, _, k1, k2 = model.camera(number).params.tolist()
        refined[lens] = replace(lens, refinement=(focal / MRAD, k1, k2))
    solved = list(cameras)
    for number, frame in seen_by.items():
        pose = frame.rig_from_world.inverse()
        lens = refined[cameras[number].lens]
        solved[number] = Camera(lens, pose.translation + origin, pose.rotation.matrix())
    local[list(ids)] = [model.point3D(number).xyz for number in ids.values()]
    return solved, local + origin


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
