"""Registers one connected group of photos: lay out, adjust, place on the map, adjust again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from agricount.geometry.camera import Camera, as_complex, spin_of, tilt_of, with_spin
from agricount.geometry.graph import rows_by_label
from agricount.geometry.shots import Canopy, ControlPoint, Pose, Relief, Shot
from agricount.registration import bundle
from agricount.registration.bundle import FREE, MRAD, PosePrior, Tracks
from agricount.registration.layout import Pair, lay_out
from agricount.registration.matching import Link
from agricount.registration.placement import Placement, place_by_marks, place_by_tags, without_jumps
from agricount.runtime.errors import AgricountError

FIRST_NOISE_MRAD = 6.0
LEAST_NOISE_MRAD = 0.4
OUTLIER_MRAD = 12.0  # or more in wind
SWAY_PER_MISS = 2.6  # from the 90th percentile of residuals to 3 sigma between two photos
FEWEST_FOR_GIMBAL, STEADIEST_GIMBAL = 8, np.radians(0.25)
DOME_TILT = np.radians(0.6)  # the assumed error of each photo's tilt
ASSUMED_SWAY_M = 0.04  # where no tie lies on a plant
MIN_SURVIVING_TIES = 8
MARK_SIGMA_M = 0.01
MAX_MARK_MISS = 0.05  # of the distance to the ground


@dataclass(frozen=True)
class Group:
    """Shots in the order taken, numbered from 0. `fixed` ones were placed by an earlier chunk."""

    shots: Sequence[Shot]
    links: Mapping[Pair, Link]
    fixed: Mapping[int, Pose]
    marks: Sequence[ControlPoint]
    canopy: Canopy


def first_guess(group: Group) -> tuple[list[Camera], np.ndarray, list[Pair]]:
    """Cameras, the height of the scene under each, and the links that are false.

    There are no cameras if nothing gives the group a scale.
    """
    centre, gain, false = lay_out(len(group.shots), group.links)
    cameras = [
        Camera(
            shot.camera.lens,
            np.array([at.real, at.imag, abs(scale)]),
            with_spin(shot.camera.rotation, np.angle(scale)),
        )
        for shot, at, scale in zip(group.shots, centre, gain, strict=True)
    ]
    placement = place_by_tags(group.shots, cameras, abs(gain) * 1.1)
    if placement is None:
        return [], np.empty(0), false
    cameras = [placement.camera(camera) for camera in cameras]
    return cameras, np.full(len(cameras), placement.shift[2]), false


def fit_group(group: Group) -> tuple[list[Pose], list[Pair]]:
    """The placed photos; or none, and the links to drop before trying again."""
    cameras, scene_z, false = first_guess(group)
    if false or not cameras:
        return [], false or list(group.links)
    tracks = Tracks.chain(group.links)
    cameras, scene_z = _meet_fixed(group, cameras, scene_z)
    points, parallax = bundle.triangulate(cameras, tracks, scene_z)
    distance_m = float(np.median([camera.position[2] for camera in cameras] - scene_z))
    loose = (FREE, FREE, 0.2 * distance_m)
    held = dict.fromkeys(np.flatnonzero(parallax < bundle.MIN_PARALLAX).tolist(), loose)
    priors = _priors(group, cameras, trust_tags=False)
    cameras, points = bundle.adjust(
        cameras, priors, tracks, points, held, FIRST_NOISE_MRAD, refine_lenses=False, tolerance=1e-3
    )

    misses = bundle.residuals_mrad(cameras, tracks, points)
    noise_mrad = max(LEAST_NOISE_MRAD, float(np.median(misses)))
    tracks = tracks.only(misses < max(2 * OUTLIER_MRAD, 8 * noise_mrad))
    if broken := _broken_links(group.links, tracks):
        return [], broken
    cameras, points, _ = _place(group, cameras, tracks, points)
    marked, marks = _with_marks(group, cameras, tracks, points)
    mark_sigmas = dict.fromkeys(range(len(points), len(marks)), (MARK_SIGMA_M, MARK_SIGMA_M, FREE))
    priors = _priors(group, cameras, trust_tags=not mark_sigmas)
    cameras, points = bundle.adjust(
        cameras,
        priors,
        marked,
        marks,
        held | mark_sigmas,
        noise_mrad,
        refine_lenses=not group.fixed,
        tolerance=3e-5,
    )

    misses = bundle.residuals_mrad(cameras, tracks, points)
    tracks = tracks.only(misses < max(OUTLIER_MRAD, 6 * noise_mrad))
    if broken := _broken_links(group.links, tracks):
        return [], broken
    cameras, points, scale_sigma = _place(group, cameras, tracks, points)
    misses = bundle.residuals_mrad(cameras, tracks, points)
    placed, sways = [], []
    for camera, rows in zip(cameras, rows_by_label(tracks.photo), strict=True):
        ties = points[tracks.point[rows]]
        relief = Relief.measured(ties, camera, group.canopy)
        on_plants = misses[rows][ties[:, 2] > (relief.ground_z + relief.fruit_z) / 2]
        enough = len(on_plants) >= MIN_SURVIVING_TIES
        sways.append(SWAY_PER_MISS * float(np.percentile(on_plants, 90)) if enough else 0)
        residual_mrad = float(np.median(misses[rows]))
        placed.append(Pose(camera, relief, scale_sigma, len(rows), residual_mrad))
    usual = float(np.median([sway for sway in sways if sway] or ASSUMED_SWAY_M / distance_m * MRAD))
    return [replace(p, sway_mrad=max(s, usual)) for p, s in zip(placed, sways, strict=True)], []


def _meet_fixed(
    group: Group, cameras: list[Camera], scene_z: np.ndarray
) -> tuple[list[Camera], np.ndarray]:
    if not group.fixed:
        return cameras, scene_z
    known = {number: placed.camera for number, placed in group.fixed.items()}
    shift = np.median([known[n].position - cameras[n].position for n in known], axis=0)
    lenses = {cameras[number].lens: camera.lens for number, camera in known.items()}
    moved = [Camera(lenses.get(c.lens, c.lens), c.position + shift, c.rotation) for c in cameras]
    return [known.get(number, camera) for number, camera in enumerate(moved)], scene_z + shift[2]


def _priors(group: Group, cameras: list[Camera], trust_tags: bool) -> list[PosePrior | None]:
    """Until the shape is known, jumps in the tags cannot be found, so the layout stands in."""
    track = solved = np.array([camera.position for camera in cameras])
    if trust_tags:
        track = without_jumps(np.array([shot.camera.position for shot in group.shots]), solved)
        anchors = list(group.fixed) or slice(None)
        track += np.median((solved - track)[anchors], axis=0)
    mounting, scatter = _gimbal_error(group.shots, cameras) if trust_tags else (np.eye(3), np.inf)
    priors: list[PosePrior | None] = []
    for number, (shot, camera) in enumerate(zip(group.shots, cameras, strict=True)):
        tagged, spin = shot.camera.rotation, spin_of(camera.rotation)
        # If the pixels were turned, the camera may lean another way than its tags say.
        turned = shot.has_heading and np.cos(spin - spin_of(tagged)) < 0.7
        tilt_sigma = min(shot.tilt_sigma, scatter) + (2 * tilt_of(tagged) if turned else 0)
        sigma_xy, sigma_z = max(shot.sigma_xy_m, 1.0), max(shot.sigma_z_m, 1.0)
        position = track[number]
        if trust_tags:
            sigma_xy, sigma_z = shot.sigma_xy_m, shot.sigma_z_m
            position = shot.camera.position if shot.survey_grade else position
        prior = PosePrior(
            position, (sigma_xy, sigma_xy, sigma_z), with_spin(tagged, spin) @ mounting, tilt_sigma
        )
        priors.append(None if number in group.fixed else prior)
    return priors


def _gimbal_error(shots: Sequence[Shot], cameras: list[Camera]) -> tuple[np.ndarray, float]:
    """The tilt that all photos share, as a rotation in the camera's axes, and the scatter about it.

    A gimbal is far steadier than it is true, and that steadiness keeps the map from doming.
    """
    if len(shots) < FEWEST_FOR_GIMBAL:
        return np.eye(3), np.inf
    errors = [
        with_spin(shot.camera.rotation, spin_of(camera.rotation)).T @ camera.rotation
        for shot, camera in zip(shots, cameras, strict=True)
    ]
    tilts = Rotation.from_matrix(errors).as_rotvec() * [1, 1, 0]
    shared = np.median(tilts, axis=0)
    scatter = float(np.median(np.linalg.norm(tilts - shared, axis=1))) / 1.18
    return Rotation.from_rotvec(shared).as_matrix(), max(scatter, STEADIEST_GIMBAL)


def _broken_links(links: Mapping[Pair, Link], tracks: Tracks) -> list[Pair]:
    """Those whose two photos no longer share enough points."""
    seen = {
        int(tracks.photo[r[0]]): set(tracks.point[r].tolist()) for r in rows_by_label(tracks.photo)
    }
    return [
        (first, second)
        for first, second in links
        if len(seen.get(first, set()) & seen.get(second, set())) < MIN_SURVIVING_TIES
    ]


def _place(
    group: Group, cameras: list[Camera], tracks: Tracks, points: np.ndarray
) -> tuple[list[Camera], np.ndarray, float]:
    """Moves the group as a whole to where tags or marks put it. Also gives the scale's error."""
    if group.fixed:
        return cameras, points, max(placed.scale_sigma for placed in group.fixed.values())
    ground_z = np.array(
        [
            Relief.measured(points[tracks.point[rows]], camera, group.canopy).ground_z
            for camera, rows in zip(cameras, rows_by_label(tracks.photo), strict=True)
        ]
    )
    heights = [camera.position[2] for camera in cameras] - ground_z
    placement = place_by_tags(group.shots, cameras, heights) or Placement(1, np.zeros(3), 0.5)
    if group.marks:
        found = bundle.triangulate(cameras, _mark_tracks(group), ground_z)[0]
        true = np.array([mark.xy for mark in group.marks])
        placement = place_by_marks(found[:, :2], true, placement)
        misses = abs(as_complex(placement.points(found)) - as_complex(true))
        extent_m = abs(as_complex(true) - as_complex(true).mean()).max()
        if misses.max() > MAX_MARK_MISS * np.median(heights) + 0.02 * extent_m:
            raise AgricountError(
                f"Control point {group.marks[misses.argmax()].name} lies {misses.max():.2f} m from "
                "where the photos and the other points put it. Check its coordinates and pixels."
            )
    # Distortion can pass for a dome, which scales the ground against the cameras.
    spread = np.std([camera.position[:2] for camera in cameras], axis=0) * np.sqrt(len(cameras))
    doming = (
        0
        if group.marks
        else DOME_TILT * np.median(heights) / np.hypot(np.hypot(*spread), np.median(heights))
    )
    scale_sigma = float(np.hypot(placement.scale_sigma, doming))
    return [placement.camera(c) for c in cameras], placement.points(points), scale_sigma


def _mark_tracks(group: Group) -> Tracks:
    rows = [
        (photo, number, group.shots[photo].camera.lens.flat(np.array([pixel]))[0])
        for number, mark in enumerate(group.marks)
        for photo, pixel in mark.pixels.items()
    ]
    return Tracks(*map(np.array, zip(*rows, strict=True)))


def _with_marks(
    group: Group, cameras: list[Camera], tracks: Tracks, points: np.ndarray
) -> tuple[Tracks, np.ndarray]:
    """The marks join the tie points, at their surveyed positions."""
    if not group.marks:
        return tracks, points
    marks = _mark_tracks(group)
    ground_z = np.full(len(cameras), np.percentile(points[tracks.point, 2], 10))
    found = bundle.triangulate(cameras, marks, ground_z)[0]
    found[:, :2] = [mark.xy for mark in group.marks]
    joined = Tracks(
        np.append(tracks.photo, marks.photo),
        np.append(tracks.point, marks.point + len(points)),
        np.vstack([tracks.flat, marks.flat]),
    )
    return joined.only(np.ones(len(joined.photo), bool)), np.vstack([points, found])
