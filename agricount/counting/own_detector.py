"""Our own detector, as a source of boxes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from agricount.counting.request import Finder, Found
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import Model
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.runtime.files import fingerprint
from agricount.runtime.workers import Workers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnDetector:
    """A BoxSource. The device is no part of its key, since every device finds the same fruit."""

    spec: DetectorSpec

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.card.classes

    @property
    def model(self) -> Model:
        return self.spec.model

    @property
    def confidence(self) -> float:
        return self.spec.confidence or self.model.card.confidence

    @property
    def key(self) -> str:
        return fingerprint(self.model.sha256, self.confidence)

    def warm_up(self, workers: Workers) -> None:
        if not self.model.card.gsd_mm:
            log.warning(
                "The model was trained without --gsd-mm, so it suits only that flight height."
            )
        workers.submit(self._spec_for(workers).warm_up)

    def lacking(self, photos: Sequence[Photo], skips: Skips) -> dict[str, str]:
        return {}

    def finder(self, photo: Photo, workers: Workers) -> Finder:
        return partial(_find, self._spec_for(workers))

    def raster_detector(self, workers: Workers) -> DetectorSpec:
        return self._spec_for(workers)

    def _spec_for(self, workers: Workers) -> DetectorSpec:
        return replace(self.spec, cores=workers.cores_each)


def _find(spec: DetectorSpec, photo: PosedPhoto, windows: np.ndarray) -> Found:
    if not len(windows):
        return Found(Boxes())
    scale = spec.model.card.scale_for(photo.pose.gsd_mm)
    shrink = pixels.shrink_for(scale)
    # The preview has already shown the file to be whole.
    rgb = pixels.decode(photo.path, shrink, rows=int(windows[:, 3].max()) + pixels.SPARE_ROWS)
    photo.require_unchanged()
    boxes = spec.open().find(rgb, scale * shrink, windows / shrink)
    return Found(boxes.scaled(shrink), rgb, shrink)
