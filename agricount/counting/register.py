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
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.flight.side_files import control_points
from agricount.flight.tagged_shots import shots_of
from agricount.geometry.shots import Pose, Shot
from agricount.registration.correlation import link_by_correlation, worth_correlating
from agricount.registration.layout import Pair
from agricount.registration.matching import Features, Link, link_photos
from agricount.registration.untagged_tilt import with_measured_tilt
from agricount.registration.whole_flight import ChunkFit, Registration
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store, Task, pack_text, unpack_text
from agricount.survey.stored_pose import pose_from_json, pose_to_json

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
    return [photos[number].with_pose(pose) for number, pose in poses.items()]


def _register(
    photos: Sequence[Photo], skips: Skips, crs: pyproj.CRS, placing: Placing, key: str, store: Store
) -> dict[int, Pose]:
    shots = shots_of(photos, crs, placing.height_m)
    controls = control_points(placing.gcps, photos, skips, crs) if placing.gcps else []
    probing = _Steps(photos, shots, f"{key} probe", store)
    shots = with_measured_tilt(shots, placing.canopy, probing.match)
    registration = Registration(shots, placing.canopy, controls)
    steps = _Steps(photos, shots, key, store)
    placed = registration.place(registration.find_links(steps.match), steps.fit_chunk)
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
        def task(n: int) -> Task:
            looks = [features_and_grey(self.store, self.photos[number]) for number in pairs[n]]
            return partial(_link, looks, (self.shots[pairs[n][0]], self.shots[pairs[n][1]]))

        keys = [f"{self.key} link {pair}" for pair in pairs]
        results = self.store.run(keys, task, self.store.workers.sharing(len(keys)))
        return map(_unpack_link, progress(results, "Matching", len(pairs)))

    def fit_chunk(self, number: int, fit: Callable[[], ChunkFit]) -> ChunkFit:
        key = f"{self.key} chunk {number}"
        if key not in self.store:
            fitted = fit()
            dropped = np.array(fitted.dropped, int)
            self.store.put(key, _pack_poses(fitted.placed) | {"dropped": dropped})
        stored = self.store[key]
        return ChunkFit(_unpack_poses(stored), [(a, b) for a, b in stored["dropped"].tolist()])


def _link(looks: Sequence[tuple[Features, np.ndarray]], shots: tuple[Shot, Shot]) -> Arrays:
    (first, first_grey), (second, second_grey) = looks
    link = link_photos((first, second), shots)
    if link is None and worth_correlating(shots):
        link = link_by_correlation((first_grey, second_grey), shots)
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
