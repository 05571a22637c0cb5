"""Turns the sampler's draws into patches in the folder: each a picture, a row and its dots."""

import itertools
from collections.abc import Sequence

import numpy as np
import simplejpeg

from agricount.imagery.geotag import geotag
from agricount.review.folder import Mark, ReviewFolder
from agricount.review.ground import Ground
from agricount.review.patches import Patch
from agricount.review.sampling import Sampler
from agricount.runtime.outputs import whole_file
from agricount.runtime.progress import Progress

JPEG_QUALITY = 98  # with full colour, so that a patch looks to the network as its photo does


def draw_patches(ground: Ground, folder: ReviewFolder, count: int, on_progress: Progress) -> None:
    """Adds `count` patches, or as many as the ground still has room for.

    They are saved in batches that double, so the first ones can be checked while the rest are cut.
    """
    notes = folder.notes()
    sampler = Sampler(ground, notes.fruit_px)
    draws = itertools.islice(sampler.draws(notes.seed, ground.own_patches(folder.patches())), count)
    done = 0
    while batch := list(itertools.islice(draws, max(done, 1))):
        patches = [
            sampler.patch(draw, f"patches/{number:04d}.jpg")
            for number, draw in enumerate(batch, folder.next_number())
        ]
        _save_pictures(ground, folder, patches)
        folder.note(rasters=folder.notes().rasters | ground.frames())
        folder.add(patches, proposals(ground, patches))
        done += len(batch)
        on_progress(done / count)


def proposals(ground: Ground, patches: Sequence[Patch]) -> dict[str, list[Mark]]:
    """The detections on each patch, as the marks that a person starts from."""
    marks = {}
    for patch in patches:
        dots = ground.dots(patch.photo, patch.window)
        xy = (dots.xy - patch.window[:2]).round(2).tolist()
        marks[patch.image] = [Mark(x, y, name) for (x, y), name in zip(xy, dots.names, strict=True)]
    return marks


def _save_pictures(ground: Ground, folder: ReviewFolder, patches: Sequence[Patch]) -> None:
    for photo in dict.fromkeys(patch.photo for patch in patches):
        own = [patch for patch in patches if patch.photo == photo]
        for patch, rgb in zip(own, ground.cut(photo, [p.window for p in own]), strict=True):
            jpeg = simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), JPEG_QUALITY)
            _, lonlat = ground.whereabouts(photo, patch.centre)
            with whole_file(folder.path / patch.image) as draft:
                draft.write_bytes(geotag(jpeg, *lonlat) if lonlat else jpeg)
