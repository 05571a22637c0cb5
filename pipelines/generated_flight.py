"""Flights of true cameras, faulty tags and tie points, with no pictures: for registration alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from agricount.flight.tags import AIRFRAME_SIGMA, GIMBAL_SIGMA
from agricount.geometry.camera import STRAIGHT_DOWN, Camera, Lens, turn
from agricount.geometry.shots import Canopy, Pose, Shot
from agricount.registration.layout import Pair
from agricount.registration.matching import Link, verified_link
from agricount.registration.pairs import find_links
from agricount.registration.untagged_tilt import with_measured_tilt
from agricount.registration.whole_flight import Registration

WIDE = Lens((5472, 3078), (3666.67, 3666.67), (2736, 1539))
TELE = Lens((4000, 3000), (18_650, 18_650), (2000, 1500), focal_sigma=0.03)
CANOPY = Canopy(0.85)
TIES_PER_M2, NOISE_SHARE, FALSE_SHARE = 7, 0.0003, 0.02  # noise is a share of the frame's width
GPS_OFFSET_M, GPS_WANDER_M, GPS_MEMORY, GPS_NOISE_M = 1.2, 0.4, 0.97, 0.08


def lines(count: int, per_line: int, height_m: float = 5) -> np.ndarray:
    """Rows of east, north, height above the ground and heading, for lines flown to and fro."""
    line, step = np.divmod(np.arange(count * per_line), per_line)
    north = 1.05 * np.where(line % 2, per_line - 1 - step, step)
    return np.column_stack([2.6 * line, north, np.full(len(line), height_m), 180 * (line % 2)])


def bursts(count: int, photos: int = 5, step_m: float = 1.45, height_m: float = 5) -> np.ndarray:
    """The same for short bursts, 60 m apart."""
    burst, step = np.divmod(np.arange(count * photos), photos)
    return np.column_stack([60 * burst, step_m * step, np.full(len(step), height_m), 0 * step])


@dataclass(frozen=True)
class GeneratedFlight:
    """The ground is z = slope * (east, north). `take_off_z` is one value, or one for each photo."""

    stations: np.ndarray
    seed: int = 0
    lens: Lens = WIDE
    rtk: bool = False
    take_off_z: float | np.ndarray = 0.0
    slope: tuple[float, float] = (0.0, 0.0)
    untagged_tilt_deg: tuple[float, float] | None = None  # forwards and sideways

    def _rng(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, purpose])

    @cached_property
    def cameras(self) -> list[Camera]:
        rng, count = self._rng(0), len(self.stations)
        positions = self.stations[:, :3] + rng.normal(0, 0.08, (count, 3))
        positions[:, 2] += positions[:, :2] @ self.slope
        mount = np.append(rng.normal(self.untagged_tilt_deg or 0, 0.8, 2), 0)
        leans = Rotation.from_rotvec(rng.normal(mount, (0.6, 0.6, 1.5), (count, 3)), degrees=True)
        return [
            Camera(self.lens, position, _level(heading) @ lean)
            for position, heading, lean in zip(
                positions, self.stations[:, 3], leans.as_matrix(), strict=True
            )
        ]

    @cached_property
    def shots(self) -> list[Shot]:
        rng, true = self._rng(1), np.array([camera.position for camera in self.cameras])
        wander = np.zeros_like(true)
        for number in range(1, len(true)):
            step = rng.normal(0, GPS_WANDER_M * np.sqrt(1 - GPS_MEMORY**2), 3) * [1, 1, 0.4]
            wander[number] = GPS_MEMORY * wander[number - 1] + step
        offset = rng.normal(0, (GPS_OFFSET_M, GPS_OFFSET_M, 0.3))
        tagged = true + offset + wander + rng.normal(0, GPS_NOISE_M, true.shape) * [1, 1, 0]
        take_off_z = np.broadcast_to(self.take_off_z, len(true))
        tagged[:, 2] -= take_off_z
        heights_m, sigmas_m = tagged[:, 2], (1.5, 0.4)
        if self.rtk:
            tagged, sigmas_m = true + rng.normal(0, 0.015, true.shape), (0.03, 0.03)
        sorties = np.unique(take_off_z, return_inverse=True)[1].tolist()
        has_attitude, compass_deg = self.untagged_tilt_deg is None, rng.normal(0, 4)
        tilt_sigma = GIMBAL_SIGMA if has_attitude else AIRFRAME_SIGMA / 2
        return [
            Shot(
                Camera(self.lens, tagged[n], _level(heading + compass_deg)),
                *sigmas_m,
                tilt_sigma,
                has_attitude,
                has_heading=True,
                stated_height_m=heights_m[n],
                height_sigma_m=0.5,
                sortie=sorties[n],
            )
            for n, heading in enumerate(self.stations[:, 3])
        ]

    @cached_property
    def _views(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each photo, the numbers of the points that it shows, and where it shows them."""
        rng, low, high = self._rng(2), self.stations.min(axis=0), self.stations.max(axis=0)
        low, high = low[:2] - 6, high[:2] + 6
        xy = rng.uniform(low, high, (int(np.prod(high - low) * TIES_PER_M2), 2))
        on_plants = rng.choice([0, 1], len(xy)) * rng.uniform(0.6, 1.2, len(xy))
        points = np.column_stack([xy, xy @ self.slope + on_plants])
        width, views = self.lens.size[0] / self.lens.focal_px[0], []
        nearby = KDTree(xy).query_ball_point(self.stations[:, :2], 6.5, return_sorted=True)
        for camera, near in zip(self.cameras, nearby, strict=True):
            pixels, framed = camera.project(points[near])
            seen_at = rng.normal(self.lens.normalised(pixels[framed]), NOISE_SHARE * width)
            is_false = rng.random((len(seen_at), 1)) < FALSE_SHARE
            seen_at += is_false * rng.normal(0, 0.02 * width, seen_at.shape)
            views.append((np.array(near)[framed], seen_at))
        return views

    def match(self, pairs: list[Pair], shots: list[Shot]) -> list[Link | None]:
        links = []
        for first, second in pairs:
            (first_ids, first_at), (second_ids, second_at) = self._views[first], self._views[second]
            _, *rows = np.intersect1d(first_ids, second_ids, return_indices=True)
            ends = np.stack([first_at[rows[0]], second_at[rows[1]]], axis=1)
            links.append(verified_link(np.column_stack(rows), ends, (shots[first], shots[second])))
        return links

    def register(self, **options) -> list[Pose | None]:
        shots = with_measured_tilt(self.shots, CANOPY, lambda pairs: self.match(pairs, self.shots))
        links = find_links(shots, lambda pairs: self.match(pairs, shots))
        return Registration(shots, CANOPY, **options).place(links)

    def scale_errors(self, poses: list[Pose | None]) -> np.ndarray:
        """For each photo, the share by which lengths on its ground are too long."""
        solved = [
            pose.height_m / pose.camera.lens.refinement[0] if pose else np.nan for pose in poses
        ]
        true = [camera.position[2] - camera.position[:2] @ self.slope for camera in self.cameras]
        return np.divide(solved, true) - 1

    def map_errors_m(self, poses: list[Pose]) -> np.ndarray:
        """For each photo, how far east and north of its true place the middle of its frame lies."""
        middle = np.array([self.lens.centre_px])
        return np.vstack(
            [
                pose.camera.at_height(middle, pose.relief.ground_z)
                - true.at_height(middle, true.position[:2] @ self.slope)
                for pose, true in zip(poses, self.cameras, strict=True)
            ]
        )[:, :2]


def _level(heading_deg: float) -> np.ndarray:
    return turn(-np.radians(heading_deg)) @ STRAIGHT_DOWN
