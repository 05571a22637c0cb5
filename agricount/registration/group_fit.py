"""Registers one connected group of photos: lay out, adjust, place on the map, adjust again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agricount.geometry.camera import Camera, as_complex, with_spin
from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Canopy, ControlPoint, Pose, Relief, Shot, widest_view_share
from agricount.registration import bundle
from agricount.registration.bundle import FREE, MRAD, Tracks
from agricount.registration.layout import Pair, lay_out
from agricount.registration.matching import Link
from agricount.registration.placement import (
    MAX_SCALE_SIGMA,
    Placement,
    place_by_control_points,
    place_by_tags,
)
from agricount.registration.priors import layout_priors, tag_priors
from agricount.registration.take_off import doming_sigma
from agricount.runtime.errors import AgricountError

# Angles are for a wide-angle lens, and shrink with the field of view.
FIRST_NOISE_MRAD, LEAST_NOISE_MRAD = 6.0, 0.4
OUTLIER_MRAD = 12.0  # or more in wind
GROUND_BELOW_LAYOUT = 1.1  # the layout's plane runs through the plants, above the ground
SHALLOW_DEPTH_SIGMA = 0.2  # of the distance, for a point with too little parallax
SWAY_PER_RESIDUAL = 2.6  # from the 90th percentile of residuals to 3 sigma between two photos
ASSUMED_SWAY_M = 0.04  # where no tie lies on a plant
MIN_SURVIVING_TIES = 8
HELD_CONTROL_POINT = 0.01, 0.01, FREE  # metres east, north and up: its height is not used
CONTROL_ERROR_OF_HEIGHT, CONTROL_ERROR_OF_EXTENT = 0.05, 0.02  # the most that is accepted


@dataclass(frozen=True)
class Group:
    """Shots in the order taken, numbered from 0. `fixed` ones were placed by an earlier chunk."""

    shots: Sequence[Shot]
    links: Mapping[Pair, Link]
    fixed: Mapping[int, Pose]
    control_points: Sequence[ControlPoint]
    canopy: Canopy

    @property
    def view_share(self) -> float:
        return widest_view_share(self.shots)


@dataclass(frozen=True)
class _Model:
    """The cameras and tie points as they stand, and what the next adjustment must know."""

    cameras: list[Camera]
    tracks: Tracks
    points: np.ndarray
    point_sigmas: Mapping[int, tuple[float, float, float]]
    noise_mrad: float
    scale_sigma: float = MAX_SCALE_SIGMA

    @property
    def residuals_mrad(self) -> np.ndarray:
        return bundle.residuals_mrad(self.cameras, self.tracks, self.points)

    def without_outliers(self, limit_mrad: float) -> "_Model":
        return replace(self, tracks=self.tracks.only(self.residuals_mrad < limit_mrad))

    def reliefs(self, canopy: Canopy) -> list[Relief]:
        return [
            Relief.measured(self.points[self.tracks.point[rows]], camera, canopy)
            for camera, rows in zip(self.cameras, rows_by_label(self.tracks.photo), strict=True)
        ]


def fit_group(group: Group) -> tuple[list[Pose], list[Pair]]:
    """The placed photos; or none, and the links to drop before trying again."""
    cameras, scene_z, false = first_guess(group.shots, group.links)
    if false or not cameras:
        return [], false or list(group.links)
    outlier_mrad = OUTLIER_MRAD * group.view_share

    model = _adjust_shape(group, cameras, scene_z)
    model = model.without_outliers(max(2 * outlier_mrad, 8 * model.noise_mrad))
    if broken := _broken_links(group.links, model.tracks):
        return [], broken

    model = _adjust_to_the_map(group, _place(group, model))
    model = model.without_outliers(max(outlier_mrad, 6 * model.noise_mrad))
    if broken := _broken_links(group.links, model.tracks):
        return [], broken
    return _poses(_place(group, model), group.canopy), []


def first_guess(
    shots: Sequence[Shot], links: Mapping[Pair, Link]
) -> tuple[list[Camera], float, list[Pair]]:
    """Cameras from the flat layout, the height of its plane, and the links that are false.

    There are no cameras if nothing gives the group a scale.
    """
    centre, gain, false = lay_out(len(shots), links, widest_view_share(shots))
    cameras = [
        Camera(
            shot.camera.lens,
            np.array([at.real, at.imag, abs(scale)]),
            with_spin(shot.camera.rotation, np.angle(scale)),
        )
        for shot, at, scale in zip(shots, centre, gain, strict=True)
    ]
    placement = place_by_tags(shots, cameras, abs(gain) * GROUND_BELOW_LAYOUT)
    if placement is None:
        return [], 0.0, false
    return [placement.camera(camera) for camera in cameras], placement.shift[2], false


def rough_shape(group: Group) -> tuple[list[Camera], np.ndarray] | None:
    """The cameras and the (n, 3) sound tie points after one adjustment, or None if it fails."""
    cameras, scene_z, _ = first_guess(group.shots, group.links)
    if not cameras:
        return None
    model = _adjust_shape(group, cameras, scene_z)
    tracks = model.without_outliers(OUTLIER_MRAD * group.view_share).tracks
    if len(tracks.point) < len(model.tracks.point) / 2:
        return None
    return model.cameras, model.points[np.unique(tracks.point)]


def _adjust_shape(group: Group, cameras: list[Camera], scene_z: float) -> _Model:
    """The first adjustment, which trusts the tags little and leaves the lenses alone."""
    tracks = Tracks.chain(group.links)
    cameras, scene_z = _meet_fixed(group, cameras, scene_z)
    points, shallow = bundle.triangulate(cameras, tracks, np.full(len(cameras), scene_z))
    distance_m = float(np.median([camera.position[2] for camera in cameras]) - scene_z)
    loose = FREE, FREE, SHALLOW_DEPTH_SIGMA * distance_m * group.view_share
    held = dict.fromkeys(np.flatnonzero(shallow).tolist(), loose)
    priors = layout_priors(group.shots, cameras, group.fixed)
    noise_mrad = FIRST_NOISE_MRAD * group.view_share
    cameras, points = bundle.adjust(
        cameras, priors, tracks, points, held, noise_mrad, refine_lenses=False, tolerance=1e-3
    )
    noise_mrad = float(np.median(bundle.residuals_mrad(cameras, tracks, points)))
    noise_mrad = max(noise_mrad, LEAST_NOISE_MRAD * group.view_share)
    return _Model(cameras, tracks, points, held, noise_mrad)


def _adjust_to_the_map(group: Group, model: _Model) -> _Model:
    """The second adjustment, which is held by the control points, or else by the tags."""
    tracks, points = _with_control_points(group, model)
    controls = dict.fromkeys(range(len(model.points), len(points)), HELD_CONTROL_POINT)
    make_priors = layout_priors if controls else tag_priors
    cameras, points = bundle.adjust(
        model.cameras,
        make_priors(group.shots, model.cameras, group.fixed),
        tracks,
        points,
        {**model.point_sigmas, **controls},
        model.noise_mrad,
        refine_lenses=not group.fixed,
        tolerance=3e-5,
    )
    return replace(model, cameras=cameras, points=points)


def _poses(model: _Model, canopy: Canopy) -> list[Pose]:
    """Each photo's pose. Its plants sway by their ties' residuals, and no less than is usual."""
    residuals, tracks = model.residuals_mrad, model.tracks
    poses = []
    for camera, relief, rows in zip(
        model.cameras, model.reliefs(canopy), rows_by_label(tracks.photo), strict=True
    ):
        on_plants = model.points[tracks.point[rows], 2] > (relief.ground_z + relief.fruit_z) / 2
        sway_mrad = 0.0
        if on_plants.sum() >= MIN_SURVIVING_TIES:
            sway_mrad = SWAY_PER_RESIDUAL * float(np.percentile(residuals[rows][on_plants], 90))
        residual_mrad = float(np.median(residuals[rows]))
        poses.append(Pose(camera, relief, model.scale_sigma, len(rows), residual_mrad, sway_mrad))
    measured = [pose.sway_mrad for pose in poses if pose.sway_mrad]
    assumed = [ASSUMED_SWAY_M / pose.height_m * MRAD for pose in poses]
    usual_mrad = float(np.median(measured or assumed))
    return [replace(pose, sway_mrad=max(pose.sway_mrad, usual_mrad)) for pose in poses]


def _meet_fixed(group: Group, cameras: list[Camera], scene_z: float) -> tuple[list[Camera], float]:
    """Shifts the layout onto the photos that an earlier chunk placed, and takes their lenses."""
    if not group.fixed:
        return cameras, scene_z
    known = {number: pose.camera for number, pose in group.fixed.items()}
    shift = np.median([known[n].position - cameras[n].position for n in known], axis=0)
    lenses = {cameras[number].lens: camera.lens for number, camera in known.items()}
    moved = [Camera(lenses.get(c.lens, c.lens), c.position + shift, c.rotation) for c in cameras]
    return [known.get(number, camera) for number, camera in enumerate(moved)], scene_z + shift[2]


def _broken_links(links: Mapping[Pair, Link], tracks: Tracks) -> list[Pair]:
    """The links whose two photos no longer share enough points."""
    seen = {
        int(tracks.photo[rows[0]]): set(tracks.point[rows].tolist())
        for rows in rows_by_label(tracks.photo)
    }
    return [
        (first, second)
        for first, second in links
        if len(seen.get(first, set()) & seen.get(second, set())) < MIN_SURVIVING_TIES
    ]


def _place(group: Group, model: _Model) -> _Model:
    """Moves the group as a whole to where its tags or its control points put it."""
    if group.fixed:
        return replace(model, scale_sigma=max(pose.scale_sigma for pose in group.fixed.values()))
    positions = np.array([camera.position for camera in model.cameras])
    ground_z = np.array([relief.ground_z for relief in model.reliefs(group.canopy)])
    heights = positions[:, 2] - ground_z
    placement = place_by_tags(group.shots, model.cameras, heights)
    placement = placement or Placement(1, np.zeros(3), MAX_SCALE_SIGMA)
    if group.control_points:
        found = bundle.triangulate(model.cameras, _control_tracks(group), ground_z)[0]
        placement = _checked_control(group.control_points, found, placement, np.median(heights))
        scale_sigma = placement.scale_sigma
    else:
        scale_sigma = np.hypot(placement.scale_sigma, doming_sigma(positions, np.median(heights)))
    cameras = [placement.camera(camera) for camera in model.cameras]
    points = placement.points(model.points)
    return replace(model, cameras=cameras, points=points, scale_sigma=float(scale_sigma))


def _checked_control(
    control_points: Sequence[ControlPoint], found: np.ndarray, tags: Placement, height_m: float
) -> Placement:
    """The placement by control points, which the photos put at `found`. Refuses one that strays."""
    true = np.array([point.xy for point in control_points])
    placement = place_by_control_points(found[:, :2], true, tags)
    errors_m = abs(as_complex(placement.points(found)) - as_complex(true))
    extent_m = abs(as_complex(true) - as_complex(true).mean()).max()
    if errors_m.max() > CONTROL_ERROR_OF_HEIGHT * height_m + CONTROL_ERROR_OF_EXTENT * extent_m:
        raise AgricountError(
            f"Control point {control_points[errors_m.argmax()].name} lies {errors_m.max():.2f} m "
            "from where the photos and the other points put it. Check its coordinates and pixels."
        )
    return placement


def _control_tracks(group: Group) -> Tracks:
    rows = [
        (photo, number, group.shots[photo].camera.lens.normalised(np.array([pixel]))[0])
        for number, point in enumerate(group.control_points)
        for photo, pixel in point.pixels.items()
    ]
    return Tracks(*map(np.array, zip(*rows, strict=True)))


def _with_control_points(group: Group, model: _Model) -> tuple[Tracks, np.ndarray]:
    """The tracks and points, followed by the control points at their surveyed positions."""
    tracks, points = model.tracks, model.points
    if not group.control_points:
        return tracks, points
    controls = _control_tracks(group)
    ground_z = np.full(len(model.cameras), np.percentile(points[tracks.point, 2], 10))
    found = bundle.triangulate(model.cameras, controls, ground_z)[0]
    found[:, :2] = [point.xy for point in group.control_points]
    joined = Tracks(
        np.append(tracks.photo, controls.photo),
        np.append(tracks.point, controls.point + len(points)),
        np.vstack([tracks.normalised, controls.normalised]),
    )
    return joined.only(np.ones(len(joined.photo), bool)), np.vstack([points, found])
