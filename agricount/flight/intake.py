"""Finds a flight's photos, reads their tags, and sets aside those that the tags rule out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from agricount.fields import site
from agricount.flight.photo import Photo, Skips, lonlats
from agricount.flight.side_files import with_fixes
from agricount.flight.tags import Tags, read_tags
from agricount.geometry.camera import tilt_of
from agricount.imagery.pixels import JPEG_SUFFIXES
from agricount.runtime.errors import AgricountError, UnusablePhotoError
from agricount.runtime.files import file_hash, find_files
from agricount.runtime.progress import progress
from agricount.runtime.workers import Workers

PHOTO_SUFFIXES = JPEG_SUFFIXES | {".tif", ".tiff", ".png"}
RASTER_SUFFIXES = {".tif", ".tiff", ".vrt"}
MAX_PHOTOS = 100_000
MAX_TILT_DEG = 25
MAX_SITE_KM = 25
MIN_SIDE_PX = 1000
TAGS_A_BATCH = 64


def is_orthomosaic(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in RASTER_SUFFIXES


def find_photos(folder: Path) -> list[Path]:
    if not folder.exists():
        raise AgricountError(f"{folder} does not exist.")
    paths = find_files(folder, PHOTO_SUFFIXES) if folder.is_dir() else [folder]
    paths = [path for path in paths if not path.name.endswith(".yield.tif")]  # our own output
    if not paths:
        raise AgricountError(f"{folder} holds no photos. Copy the drone's JPEG files into it.")
    if len(paths) > MAX_PHOTOS:
        raise AgricountError(f"{folder} holds more than {MAX_PHOTOS:,} photos. Split it by field.")
    return paths


def photo_name(path: Path, folder: Path) -> str:
    name = path.name if path == folder else path.relative_to(folder).as_posix()
    return name.encode(errors="replace").decode()


def take_in(
    paths: Sequence[Path],
    skips: Skips,
    geo: Path | None = None,
    workers: Workers | None = None,
    digests: Mapping[Path, str] | None = None,
) -> list[Photo]:
    """The photos that their tags do not rule out, in the order taken. `skips` gets the rest."""
    photos = []
    tasks = (partial(_tags_or_problem, path.absolute()) for path in paths)
    results = workers.run(tasks, batch=TAGS_A_BATCH) if workers else (task() for task in tasks)
    for path, tags in zip(paths, progress(results, "Reading tags", len(paths)), strict=True):
        name = photo_name(path, skips.folder)
        if isinstance(tags, UnusablePhotoError):
            skips.reasons[name] = str(tags)
        else:
            photos.append(
                Photo(path.absolute(), name, tags, digest=digests[path] if digests else "")
            )
    photos.sort(key=lambda photo: (photo.tags.taken or datetime.max, photo.name))
    skips.originals = _originals(photos)
    copies = {name: f"a copy of {original}" for name, original in skips.originals.items()}
    photos = skips.apply(photos, copies)
    if geo:
        photos = with_fixes(photos, skips, geo)
    photos = skips.apply(photos, {photo.name: _unfit(photo.tags) for photo in photos})
    photos = skips.apply(photos, _strays(photos))
    return skips.apply(photos, _companions(photos))


def _tags_or_problem(path: Path) -> Tags | UnusablePhotoError:
    try:
        return read_tags(path)
    except UnusablePhotoError as error:
        return error


def _unfit(tags: Tags) -> str | None:
    if tags.lonlat is None:
        return "no usable GPS position in its tags; use the drone's original files, or give --geo"
    if max(tags.lens.size) < MIN_SIDE_PX:
        return "a thumbnail or thermal frame, too small to use"
    return None if tags.attitude is None else too_tilted(tags.attitude)


def too_tilted(rotation: np.ndarray) -> str | None:
    """The reason to skip a photo whose camera was turned so, if there is one."""
    if (tilt := np.degrees(tilt_of(rotation))) > MAX_TILT_DEG:
        return f"the camera looks {tilt:.0f} degrees from straight down; {MAX_TILT_DEG} is the most"
    return None


def _originals(photos: list[Photo]) -> dict[str, str]:
    """For each photo with the same bytes as one of a shorter name, the name of that original."""
    alike = defaultdict(list)
    for photo in photos:
        alike[photo.tags.taken, photo.tags.lonlat, photo.path.stat().st_size].append(photo)
    original_of = {}
    for twins in filter(lambda twins: len(twins) > 1, alike.values()):
        originals: dict[str, Photo] = {}
        for photo in sorted(twins, key=lambda twin: (len(twin.name), twin.name)):
            original = originals.setdefault(photo.digest or file_hash(photo.path), photo)
            if original is not photo:
                original_of[photo.name] = original.name
    return original_of


def _strays(photos: list[Photo]) -> dict[str, str]:
    """Photos from another site."""
    lon, lat = lonlats(photos)
    centre = (np.full(len(photos), value) for value in site.central_point(lon, lat))
    distances = site.EARTH.inv(*(v.tolist() for v in (lon, lat, *centre)))[2]
    return {
        photo.name: f"taken {metres / 1000:.0f} km from the rest; survey each site on its own"
        for photo, metres in zip(photos, distances, strict=True)
        if metres > MAX_SITE_KM * 1000
    }


def _companions(photos: list[Photo]) -> dict[str, str]:
    """Photos from a second camera that fired with the first. The largest frame is kept."""

    def moment(tags: Tags) -> tuple[object, ...]:
        return tags.taken, *(round(value, 6) for value in tags.lonlat or ())

    largest = {moment(p.tags): p for p in sorted(photos, key=lambda p: max(p.tags.lens.size))}
    reasons = {}
    for photo in photos:
        main = largest[moment(photo.tags)]
        if main.tags.lens != photo.tags.lens:
            reasons[photo.name] = f"a companion of {main.name}, from another camera"
    return reasons
