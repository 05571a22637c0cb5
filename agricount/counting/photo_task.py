"""The work on one photo: find the fruit that it may own, locate it, and keep what it does own."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from agricount.counting.request import Finder, Found
from agricount.flight.photo import PosedPhoto
from agricount.geometry import depth
from agricount.geometry.boxes import Boxes
from agricount.geometry.ownership import Neighbourhood
from agricount.imagery import pixels
from agricount.runtime.store import Arrays
from agricount.survey.pictures import CloseUp, close_up
from agricount.survey.sightings import Sightings

RECENT_PREVIEWS = 48  # kept decoded, since each serves several photos


@dataclass(frozen=True)
class PhotoTask:
    """Holds all that it needs but the photo's own file, so that it can run on another machine.

    `windows` are the parts of the frame that it may own. The previews are JPEG, and the partners'
    are keyed by their place in `around.rivals`.
    """

    photo: PosedPhoto
    around: Neighbourhood
    windows: np.ndarray
    find: Finder
    preview: np.ndarray
    partner_previews: dict[int, np.ndarray]
    wants_close_up: bool

    def __call__(self) -> Arrays:
        """The packed Sightings, and the typical height of the fruit as `fruit_z`."""
        with pixels.naming(self.photo.path):
            found = self.find(self.photo, self.windows)
            boxes, located = self._locate(found.boxes)
            owned = self.around.owns(located.xyz)
            picture = self._close_up(found, boxes, owned)
        sightings = Sightings(boxes[owned], located.xyz[owned], picture)
        return sightings.pack() | {"fruit_z": np.array(located.fruit_z)}

    def _locate(self, boxes: Boxes) -> tuple[Boxes, depth.Located]:
        """The boxes that the photo would own at some depth, and where they are."""
        possible, certain = self.around.chances(boxes.centres)
        boxes, at_seam = boxes[possible], ~certain[possible]
        partners = {n: partial(_grey, jpeg.tobytes()) for n, jpeg in self.partner_previews.items()}
        own = _grey(self.preview.tobytes())
        return boxes, depth.locate(boxes, at_seam, self.around, own, partners)

    def _close_up(self, found: Found, boxes: Boxes, owned: np.ndarray) -> CloseUp | None:
        if not (self.wants_close_up and owned.any()):
            return None
        rgb = pixels.decode(self.photo.path) if found.rgb is None else found.rgb
        return close_up(rgb, boxes.scaled(1 / found.shrink), owned)


@lru_cache(RECENT_PREVIEWS)
def _grey(jpeg: bytes) -> np.ndarray:
    return pixels.decode_jpeg(jpeg, grey=True)
