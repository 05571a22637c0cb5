"""Previews each photo, matches the pairs, and registers the flight, all resumably."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pyproj

from agricount.flight.intake import Intake, Photo, control_points, shots_of
from agricount.geometry.shots import Canopy, Pose, Shot
from agricount.imagery import pixels
from agricount.registration.correlation import link_by_correlation, worth_correlating
from agricount.registration.layout import Pair
from agricount.registration.matching import (
    COARSE_SIDE_PX,
    Features,
    Link,
    find_features,
    link_photos,
)
from agricount.registration.whole_flight import ChunkFit, Registration
from agricount.runtime.errors import AgricountError, UnusablePhotoError
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store, pack_text, unpack_text
from agricount.runtime.workers import Workers

PREVIEW_SIDE_PX = 900  # at least
BLURRED = 0.4  # of the sharpness of the photos around it
NO_POSE = (
    "it matches no other photo, and its tags lack a height above the ground, a view angle or a "
    "focal length; fly with overlap, or give --height"
)


def preview_photos(intake: Intake, workers: Workers, store: Store) -> None:
    """Stores each photo's features and a reduced copy; skips the damaged and the blurred."""
    photos = intake.photos
    results = store.run(
        workers,
        [photo.key for photo in photos],
        lambda n: partial(_preview, photos[n].path, photos[n].tags.lens.size),
    )
    problems, sharpness = [], []
    for result in progress(results, "Finding features", len(photos)):
        problems.append(unpack_text(result["problem"]) if "problem" in result else None)
        sharpness.append(result.get("sharpness", np.nan))
    sharp = np.array(sharpness)[intake.skip(problems)]
    usual = [np.percentile(sharp[max(n - 10, 0) : n + 11], 70) for n in range(len(sharp))]
    intake.skip("blurred" if blurred else None for blurred in sharp < BLURRED * np.array(usual))


def register_photos(
    intake: Intake,
    crs: pyproj.CRS,
    canopy: Canopy,
    height_m: float | None,
    gcps: Path | None,
    run_key: str,
    workers: Workers,
    store: Store,
) -> list[Pose]:
    """A pose for each photo that is still in `intake` afterwards."""
    photos = intake.photos
    shots = shots_of(photos, crs, height_m)
    marks = control_points(gcps, photos, crs) if gcps else []
    registration = Registration(shots, canopy, marks)
    run_key = fingerprint(run_key, [photo.key for photo in photos])

    def match(pairs: list[Pair]) -> Iterable[Link | None]:
        def task(n: int) -> Callable[[], Arrays]:
            first, second = pairs[n]
            looks = _looks(store, photos[first]), _looks(store, photos[second])
            return partial(_link, looks, (shots[first], shots[second]))

        results = store.run(workers, [f"{run_key} link {pair}" for pair in pairs], task)
        for found in progress(results, "Matching", len(pairs)):
            yield (
                Link(found["ids"], found["flat"], found["motion"] @ [1, 1j], int(found["support"]))
                if found
                else None
            )

    def checkpoint(number: int, fit_chunk: Callable[[], ChunkFit]) -> ChunkFit:
        key = f"{run_key} chunk {number}"
        if store.get(key) is None:
            fit = fit_chunk()
            poses = [(n, pose.to_json()) for n, pose in fit.placed.items()]
            store.put(key, {"json": pack_text(json.dumps([poses, fit.dropped]))})
        poses, dropped = json.loads(unpack_text(store[key]["json"]))
        return ChunkFit(
            {n: Pose.from_json(pose) for n, pose in poses}, [(a, b) for a, b in dropped]
        )

    placed = registration.place(registration.find_links(match), checkpoint)
    if marks and not any((p := placed[n]) and p.matched for mark in marks for n in mark.pixels):
        raise AgricountError(f"{gcps}: no photo with a control point could be matched to another.")
    intake.skip(None if pose else NO_POSE for pose in placed)
    return [pose for pose in placed if pose]


def _looks(store: Store, photo: Photo) -> tuple[Features, np.ndarray]:
    stored = store[photo.key]
    return Features(stored["pixels"], stored["descriptors"]), stored["coarse"]


def _preview(path: Path, size: tuple[int, int]) -> Arrays:
    shrink = max(n for n in (1, 2, 4, 8) if n == 1 or max(size) / n >= PREVIEW_SIDE_PX)
    try:
        rgb = pixels.decode(path, shrink)
    except UnusablePhotoError as error:
        return {"problem": pack_text(str(error))}
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if grey[::8, ::8].std() < 1.5:
        return {"problem": pack_text("blank: it shows nothing")}
    if np.ptp(rgb[::16, ::16], axis=2).max() <= 3:
        return {"problem": pack_text("grey: a thermal or multispectral band, not a colour photo")}
    coarser = round(max(grey.shape) / COARSE_SIDE_PX)
    coarse = cv2.resize(grey, None, fx=1 / coarser, fy=1 / coarser, interpolation=cv2.INTER_AREA)
    features = find_features(coarse, shrink * coarser)
    return {
        "preview": pixels.encode_jpeg(rgb, 88),
        "sharpness": np.array(_sharpness(grey)),
        "coarse": coarse,
        "pixels": features.pixels,
        "descriptors": features.descriptors,
    }


def _sharpness(grey: np.ndarray) -> float:
    """Fine detail over coarser detail, in the direction that has least. 0 is wholly smooth."""
    height, width = grey.shape

    def energy(dx: int, dy: int) -> float:
        moved = grey[3 + dy : height - 3 + dy : 3, 3 + dx : width - 3 + dx]
        return cv2.norm(grey[3:-3:3, 3:-3], moved, cv2.NORM_L2SQR) + 1

    directions = (1, 0), (0, 1), (1, 1), (1, -1)
    return max(min(energy(x, y) / energy(3 * x, 3 * y) for x, y in directions) - 1 / 9, 0)


def _link(looks: tuple[tuple[Features, np.ndarray], ...], shots: tuple[Shot, Shot]) -> Arrays:
    (first, first_grey), (second, second_grey) = looks
    link = link_photos((first, second), shots)
    if link is None and worth_correlating(shots):
        link = link_by_correlation((first_grey, second_grey), shots)
    if link is None:
        return {}
    motion = link.motion.view(float).reshape(2, 2)
    return {"ids": link.ids, "flat": link.flat, "motion": motion, "support": np.array(link.support)}
