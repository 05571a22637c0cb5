"""Matches the pairs of photos and registers the flight, resumably. No model has a part in it."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyproj

from agricount import __version__
from agricount.counting.previews import features_and_grey
from agricount.counting.request import Placing
from agricount.flight.intake import too_tilted
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.flight.side_files import control_points
from agricount.flight.tagged_shots import shots_of
from agricount.geometry.shots import Pose, Shot
from agricount.registration.chunks import Chunk, ChunkFit
from agricount.registration.correlation import link_by_correlation
from agricount.registration.layout import Pair
from agricount.registration.matching import Features, Link, link_photos
from agricount.registration.pairs import find_links
from agricount.registration.untagged_tilt import with_measured_tilt
from agricount.registration.whole_flight import Registration
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store, Task, pack_text, unpack_text
from agricount.survey.stored_pose import pose_from_json, pose_to_json

Look = tuple[Features, np.ndarray]  # a photo's features, and its coarse grey picture
NO_POSE = (
    "it matches no other photo, and its tags lack a height above the ground, a view angle or a "
    "focal length; fly with overlap, or give --height"
)


def register_photos(
    photos: Sequence[Photo], skips: Skips, crs: pyproj.CRS, placing: Placing, store: Store
) -> list[PosedPhoto]:
    """The photos that could be placed, each with its pose."""
    key = fingerprint(__version__, placing.key, crs, [(p.name, p.digest) for p in photos])
    if f"{key} poses" not in store:
        poses = _register(photos, skips, crs, placing, key, store)
        store.put(f"{key} poses", _pack_poses(poses))
    poses = _unpack_poses(store[f"{key} poses"])
    skips.apply(photos, {photo.name: NO_POSE for n, photo in enumerate(photos) if n not in poses})
    posed = [photos[number].with_pose(pose) for number, pose in poses.items()]
    untagged = [photo for photo in posed if photo.tags.attitude is None]
    return skips.apply(posed, {p.name: too_tilted(p.pose.camera.rotation) for p in untagged})


def _register(
    photos: Sequence[Photo], skips: Skips, crs: pyproj.CRS, placing: Placing, key: str, store: Store
) -> dict[int, Pose]:
    shots = shots_of(photos, crs, placing.height_m)
    controls = control_points(placing.gcps, photos, skips, crs) if placing.gcps else []
    probing = _Steps(photos, shots, f"{key} probe", store)
    shots = with_measured_tilt(shots, placing.canopy, probing.match)
    registration = Registration(shots, placing.canopy, controls)
    steps = _Steps(photos, shots, key, store)
    links = find_links(shots, steps.match, steps.correlate, store.workers.run)
    placed = registration.place(links, steps.fit)
    poses = {number: pose for number, pose in enumerate(placed) if pose}
    showing = [poses[n] for point in controls for n in point.pixels if n in poses]
    if controls and not any(pose.matched for pose in showing):
        raise AgricountError(
            f"{placing.gcps}: no photo with a control point could be matched to another."
        )
    return poses


@dataclass(frozen=True)
class _Steps:
    """The registration's slow steps, each of which is stored when it is done."""

    photos: Sequence[Photo]
    shots: Sequence[Shot]
    key: str
    store: Store

    def match(self, pairs: list[Pair]) -> Iterator[Link | None]:
        return self._links(pairs, _by_features)

    def correlate(self, pairs: list[Pair]) -> Iterator[Link | None]:
        return self._links(pairs, _by_correlation)

    def fit(self, chunks: list[Chunk]) -> Iterator[ChunkFit]:
        # On one machine they take turns, as several large adjustments could fill its memory.
        for together in [chunks] if self.store.workers.remote else ([chunk] for chunk in chunks):
            keys = [f"{self.key} chunk {chunk.number}" for chunk in together]
            tasks = [partial(_fit, chunk) for chunk in together]
            for stored in self.store.run(keys, tasks.__getitem__):
                dropped = [(a, b) for a, b in stored["dropped"].tolist()]
                yield ChunkFit(_unpack_poses(stored), dropped)

    def _links(self, pairs: list[Pair], way: Callable[..., Arrays]) -> Iterator[Link | None]:
        def task(n: int) -> Task:
            looks = [features_and_grey(self.store, self.photos[number]) for number in pairs[n]]
            return partial(way, looks, (self.shots[pairs[n][0]], self.shots[pairs[n][1]]))

        keys = [f"{self.key} {way.__name__} {pair}" for pair in pairs]
        results = self.store.run(keys, task, self.store.workers.sharing(len(keys)))
        return map(_unpack_link, progress(results, "Matching", len(pairs)))


def _by_features(looks: Sequence[Look], shots: tuple[Shot, Shot]) -> Arrays:
    (first, _), (second, _) = looks
    return _pack_link(link_photos((first, second), shots))


def _by_correlation(looks: Sequence[Look], shots: tuple[Shot, Shot]) -> Arrays:
    (_, first), (_, second) = looks
    return _pack_link(link_by_correlation((first, second), shots))


def _fit(chunk: Chunk) -> Arrays:
    fitted = chunk.fit()
    return _pack_poses(fitted.placed) | {"dropped": np.array(fitted.dropped, int)}


def _pack_link(link: Link | None) -> Arrays:
    if link is None:
        return {}
    motion = link.motion.view(float)
    support = np.array(link.support)
    return {"ids": link.ids, "normalised": link.normalised, "motion": motion, "support": support}


def _unpack_link(arrays: Arrays) -> Link | None:
    if not arrays:
        return None
    return Link(
        arrays["ids"], arrays["normalised"], arrays["motion"].view(complex), int(arrays["support"])
    )


def _pack_poses(poses: Mapping[int, Pose]) -> Arrays:
    return {"poses": pack_text(json.dumps([(n, pose_to_json(pose)) for n, pose in poses.items()]))}


def _unpack_poses(arrays: Arrays) -> dict[int, Pose]:
    return {n: pose_from_json(text) for n, text in json.loads(unpack_text(arrays["poses"]))}
