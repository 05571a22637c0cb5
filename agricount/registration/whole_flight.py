"""Gives each photo of a flight its pose: chunk by chunk if it has links, and else by its tags."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agricount.geometry.camera import MAX_FOCAL_SIGMA
from agricount.geometry.graph import components, rows_by_label
from agricount.geometry.shots import Canopy, ControlPoint, Pose, Relief, Shot
from agricount.registration.chunks import Chunk, ChunkFit, cut_into_chunks, waves
from agricount.registration.link_graph import Links, edges_of, neighbours_of
from agricount.registration.map_error import position_sigmas_m
from agricount.registration.pairs import GPS_SLACK_M
from agricount.registration.placement import unmatched_scale_sigma
from agricount.registration.take_off import settle_heights

CHUNK_PHOTOS = 1000
OVERLAP_RINGS = 2  # of its finished neighbours' photos, which a chunk is fitted to
SAME_GROUND_IN_HEIGHTS = 4  # this near a matched photo, a lone one is over the same ground

Fitter = Callable[[list[Chunk]], Iterable[ChunkFit]]


def fit_here(chunks: list[Chunk]) -> Iterable[ChunkFit]:
    """A Fitter that uses no workers, and stores nothing."""
    return map(Chunk.fit, chunks)


@dataclass(frozen=True)
class Registration:
    """A flight to be registered. `shots` are in the order taken."""

    shots: Sequence[Shot]
    canopy: Canopy
    control_points: Sequence[ControlPoint] = ()
    chunk_photos: int = CHUNK_PHOTOS

    def place(self, links: Links, fit: Fitter = fit_here) -> list[Pose | None]:
        """Each shot's pose. None where it matches nothing, and its tags cannot place it."""
        placed, links = self._fit_chunks(links, fit)
        held = edges_of(pair for pair in links if pair[0] in placed and pair[1] in placed)
        labels = components(len(self.shots), held)
        sizes = np.bincount(labels).tolist()
        placed = {
            number: replace(pose, group=int(labels[number]), group_size=sizes[labels[number]])
            for number, pose in placed.items()
        }
        control_xy = self._control_xy_by_group(placed)
        shots, placed = settle_heights(self.shots, placed, set(control_xy), self.canopy)

        matched = np.array(sorted(placed), int)
        for number in set(range(len(shots))) - placed.keys():
            if pose := _from_tags(number, shots, matched, placed, self.canopy):
                placed[number] = replace(pose, group=int(labels[number]))
        placed = _with_position_errors(shots, placed, control_xy)
        return [placed.get(number) for number in range(len(shots))]

    def _control_xy_by_group(
        self, placed: Mapping[int, Pose]
    ) -> dict[int, list[tuple[float, float]]]:
        """The control points of each group that shows any."""
        by_group = defaultdict(list)
        for point in self.control_points:
            for group in {placed[number].group for number in point.pixels if number in placed}:
                by_group[group].append(point.xy)
        return dict(by_group)

    def _fit_chunks(self, links: Links, fit: Fitter) -> tuple[dict[int, Pose], Links]:
        """The poses of the linked photos, and the links that held."""
        xy, edges = np.array([shot.camera.position[:2] for shot in self.shots]), edges_of(links)
        chunk_of = cut_into_chunks(xy, edges, self.chunk_photos)
        photos_of, neighbours = rows_by_label(chunk_of), neighbours_of(links)
        controlled = {int(chunk_of[n]) for point in self.control_points for n in point.pixels}
        links, placed = dict(links), dict[int, Pose]()

        def chunk(number: int) -> Chunk:
            members = set(photos_of[number].tolist())
            for _ in range(OVERLAP_RINGS):
                members |= {other for n in members for other in neighbours[n] if other in placed}
            pairs = sorted((n, other) for n in members for other in neighbours[n] & members)
            return Chunk(
                number,
                {n: self.shots[n] for n in members},
                {pair: links[pair] for pair in pairs if pair in links},
                {n: placed[n] for n in members if n in placed},
                self.control_points,
                self.canopy,
            )

        for wave in waves(chunk_of, edges, controlled):
            for fitted in fit([chunk(number) for number in wave]):
                placed |= fitted.placed
                for pair in fitted.dropped:
                    links.pop(pair, None)  # two chunks may share fixed photos
        return placed, links


def _from_tags(
    number: int,
    shots: Sequence[Shot],
    matched: np.ndarray,
    placed: Mapping[int, Pose],
    canopy: Canopy,
) -> Pose | None:
    """The pose of a shot that matches nothing, or None if its tags do not give one.

    Its tags' errors are taken to be those of the matched photo nearest in time, if that is close.
    """
    shot = shots[number]
    camera, height_m = shot.camera, shot.height_m
    if len(matched):
        if not shot.has_attitude:  # it may well show the horizon
            return None
        other = matched[abs(matched - number).argmin()]
        known, tagged = placed[other], shots[other].camera.position
        near_m = GPS_SLACK_M + SAME_GROUND_IN_HEIGHTS * known.distance_m
        if np.linalg.norm(tagged - camera.position) < near_m and shot.has_steady_z:
            camera = replace(camera, position=camera.position + known.camera.position - tagged)
            height_m = camera.position[2] - known.relief.ground_z
            known_sigma_m = np.hypot(known.scale_sigma * known.height_m, shot.sigma_z_m)
            shot = replace(shot, height_sigma_m=min(shot.height_sigma_m, known_sigma_m))
    if not height_m or camera.lens.focal_sigma > MAX_FOCAL_SIGMA:
        return None
    distance_m = max(height_m - canopy.fruit_height_m, 0.1)
    relief = Relief.assumed(camera.position[2] - height_m, canopy)
    return Pose(camera, relief, unmatched_scale_sigma(shot, distance_m))


def _with_position_errors(
    shots: Sequence[Shot],
    placed: Mapping[int, Pose],
    control_xy: Mapping[int, list[tuple[float, float]]],
) -> dict[int, Pose]:
    numbers, result = np.array(list(placed), int), {}
    for rows in rows_by_label(np.array([pose.group for pose in placed.values()])):
        members = numbers[rows].tolist()
        poses = [placed[number] for number in members]
        controls = np.array(control_xy.get(poses[0].group, []))
        sigmas_m = position_sigmas_m([shots[number] for number in members], poses, controls)
        for number, sigma_m in zip(members, sigmas_m.tolist(), strict=True):
            result[number] = replace(placed[number], position_sigma_m=sigma_m)
    return result
