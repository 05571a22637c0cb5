"""Runs a detector over plain image files, which have no geography."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agricount.detection.engines import DetectorSpec
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.runtime.errors import AgricountError
from agricount.runtime.progress import progress
from agricount.runtime.workers import start_workers

Size = tuple[int, int]


def find_in_images(
    paths: Sequence[Path], spec: DetectorSpec, gsd_mm: float | None, workers: int | None = None
) -> Iterator[tuple[Boxes, Size]]:
    """Each upright image's boxes and size. Without `gsd_mm`, images are taken to be at the scale
    of the model's training photos."""
    if gsd_mm and (fault := spec.model.card.too_coarse(gsd_mm)):
        raise AgricountError(f"The images are {fault}. Fly lower.")
    scale = spec.model.card.scale_for(gsd_mm)
    with start_workers(workers) as pool:
        spec = replace(spec, cores=pool.cores_each)
        yield from progress(
            pool.run(partial(_find, path, spec, scale) for path in paths), "Detecting", len(paths)
        )


def _find(path: Path, spec: DetectorSpec, scale: float) -> tuple[Boxes, Size]:
    with pixels.naming(path):
        with pixels.open_image(path) as image:
            size, orientation = image.size, pixels.orientation_of(image)
        shrink = pixels.shrink_for(scale)
        boxes = spec.open().find(pixels.decode(path, shrink), scale * shrink).scaled(shrink)
    return pixels.to_upright(boxes.clipped((0, 0, *size)), size, orientation), pixels.upright_size(
        size, orientation
    )
