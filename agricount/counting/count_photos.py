"""For each photo: find the fruit that it may own, locate it, and keep what it does own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from agricount.counting.given_boxes import GivenBoxes
from agricount.detection.engines import DetectorSpec
from agricount.flight.intake import Photo
from agricount.geometry.boxes import Boxes
from agricount.geometry.depth import choose_partners, locate
from agricount.geometry.ownership import Neighbourhood, PosedFlight
from agricount.imagery import pixels
from agricount.runtime.files import fingerprint
from agricount.runtime.progress import progress
from agricount.runtime.store import Arrays, Store
from agricount.runtime.workers import Workers
from agricount.survey.sightings import CLOSE_UPS, Sightings, close_up

SPARE_ROWS = 32  # the last rows decoded lack the colour of those below them


@dataclass(frozen=True)
class PhotoTask:
    """Holds all that it needs but the photo itself, so that it can run on another machine."""

    path: Path
    around: Neighbourhood
    source: DetectorSpec | Boxes
    preview: np.ndarray
    partner_previews: dict[int, np.ndarray]
    wants_close_up: bool

    def __call__(self) -> Arrays:
        with pixels.naming(self.path):
            return self._count().pack()

    def _count(self) -> Sightings:
        around, (boxes, image, shrink) = self.around, self._find()
        possible, certain = around.chances(boxes.centres)
        boxes = boxes[possible]
        partners = {n: partial(_grey, data.tobytes()) for n, data in self.partner_previews.items()}
        xyz, measured = locate(
            boxes, ~certain[possible], around, _grey(self.preview.tobytes()), partners
        )
        owned = around.owns(xyz)
        picture = None
        if self.wants_close_up and owned.any():
            image = pixels.decode(self.path) if image is None else image
            picture = close_up(image, boxes.scaled(1 / shrink), owned)
        return Sightings(boxes, xyz, owned, measured, picture)

    def _find(self) -> tuple[Boxes, np.ndarray | None, int]:
        """The boxes; and the decoded image, if any, with the factor by which it is shrunk."""
        if isinstance(self.source, Boxes):
            return self.source, None, 1
        if not len(windows := self.around.windows()):
            return Boxes(), None, 1
        own = self.around.own
        scale = self.source.model.card.scale_for(own.camera.gsd_m(own.relief.fruit_z) * 1000)
        shrink = pixels.shrink_for(scale)
        # The preview has already shown the file to be whole.
        image = pixels.decode(self.path, shrink, rows=int(windows[:, 3].max()) + SPARE_ROWS)
        boxes = self.source.open().find(image, scale * shrink, windows / shrink)
        return boxes.scaled(shrink), image, shrink


@lru_cache(48)
def _grey(preview: bytes) -> np.ndarray:
    """Each preview serves several photos."""
    return pixels.decode_jpeg(preview, grey=True)


def count_photos(
    photos: list[Photo],
    flight: PosedFlight,
    source: DetectorSpec | GivenBoxes,
    run_key: str,
    workers: Workers,
    store: Store,
) -> Iterator[tuple[str, Sightings]]:
    files = source.files_for(photos) if isinstance(source, GivenBoxes) else {}
    illustrated = set(np.linspace(0, len(photos) - 1, 2 * CLOSE_UPS).astype(int).tolist())
    run_key = fingerprint(run_key, [photo.key for photo in photos])

    def task(number: int) -> Callable[[], Arrays]:
        photo, around = photos[number], flight.neighbourhood(number)
        flight.owned_frame(around)  # cheap now, while the plan is at hand
        return PhotoTask(
            photo.path,
            around,
            source.read(files[photo.name], photo) if isinstance(source, GivenBoxes) else source,
            store[photo.key]["preview"],
            {n: store[photos[around.numbers[n]].key]["preview"] for n in choose_partners(around)},
            number in illustrated,
        )

    results = store.run(workers, [f"{run_key} count {photo.key}" for photo in photos], task)
    for photo, result in zip(photos, progress(results, "Counting", len(photos)), strict=True):
        yield photo.name, Sightings.unpack(result)
