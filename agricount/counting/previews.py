"""The first look at each photo: a reduced copy, its features, and whether it is fit to use."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np

from agricount import __version__
from agricount.flight.photo import Photo, Skips
from agricount.imagery import pixels
from agricount.registration.matching import COARSE_SIDE_PX, Features, find_features
from agricount.runtime.errors import UnusablePhotoError
from agricount.runtime.progress import progress
from agricount.runtime.store import PROBLEM, Arrays, Store, pack_text, unpack_text

PREVIEW_SIDE_PX = 900  # at least
PREVIEW_QUALITY = 88
BLURRED = 0.4  # of the sharpness of the photos around it
PHOTOS_AROUND = 10  # on each side, in the order taken
BLANK_SPREAD, GREY_SPREAD = 1.5, 3  # grey levels


def preview_photos(photos: Sequence[Photo], skips: Skips, store: Store) -> list[Photo]:
    """Stores each photo's preview. Returns the photos that are neither damaged nor blurred."""
    keys, batch = [_key(photo) for photo in photos], store.workers.sharing(len(photos))
    results = store.run(keys, lambda n: partial(_preview, photos[n]), batch)
    problems, sharpness = {}, {}
    for photo, result in zip(
        photos, progress(results, "Finding features", len(photos)), strict=True
    ):
        if PROBLEM in result:
            problems[photo.name] = unpack_text(result[PROBLEM])
        else:
            sharpness[photo.name] = float(result["sharpness"])
    return skips.apply(photos, problems | _blurred(sharpness))


def preview_jpeg(store: Store, photo: Photo) -> np.ndarray:
    return store[_key(photo)]["preview"]


def features_and_grey(store: Store, photo: Photo) -> tuple[Features, np.ndarray]:
    """What matching needs: the features, and the coarse picture in which they were found."""
    stored = store[_key(photo)]
    return Features(stored["pixels"], stored["descriptors"]), stored["coarse"]


def _key(photo: Photo) -> str:
    return f"{__version__} preview {photo.digest}"


def _blurred(sharpness: dict[str, float]) -> dict[str, str]:
    values, reasons = list(sharpness.values()), {}
    for n, name in enumerate(sharpness):
        around = sorted(values[max(n - PHOTOS_AROUND, 0) : n + PHOTOS_AROUND + 1])
        if values[n] < BLURRED * around[round(0.7 * (len(around) - 1))]:
            reasons[name] = "blurred"
    return reasons


def _preview(photo: Photo) -> Arrays:
    side_px = max(photo.tags.lens.size)
    shrink = max(n for n in (1, 2, 4, 8) if n == 1 or side_px / n >= PREVIEW_SIDE_PX)
    try:
        rgb = pixels.decode(photo.path, shrink)
    except UnusablePhotoError as error:
        return {PROBLEM: pack_text(str(error))}
    photo.require_unchanged()
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if grey[::8, ::8].std() < BLANK_SPREAD:
        return {PROBLEM: pack_text("blank: it shows nothing")}
    if np.ptp(rgb[::16, ::16], axis=2).max() <= GREY_SPREAD:
        return {PROBLEM: pack_text("grey: a thermal or multispectral band, not a colour photo")}
    coarser = round(max(grey.shape) / COARSE_SIDE_PX)
    coarse = cv2.resize(grey, None, fx=1 / coarser, fy=1 / coarser, interpolation=cv2.INTER_AREA)
    features = find_features(coarse, shrink * coarser)
    return {
        "preview": pixels.encode_jpeg(rgb, PREVIEW_QUALITY),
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
    smooth = 1 / 9  # on a ramp, a step three times as long has nine times the energy
    return max(min(energy(x, y) / energy(3 * x, 3 * y) for x, y in directions) - smooth, 0)
