"""The work on one photo: find the fruit that it may own, locate it, and keep what it does own."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache, partial

import numpy as np

from agricount.counting.previews import PREVIEW_SIDE_PX
from agricount.counting.request import Finder, Found
from agricount.flight.photo import PosedPhoto
from agricount.geometry import depth
from agricount.geometry.bare_ground import BareGround, find_bare_ground
from agricount.geometry.boxes import Boxes
from agricount.geometry.orthophoto import Canvas, PictureTile, patch_of
from agricount.geometry.ownership import Neighbourhood, frame_round
from agricount.geometry.patch_search import View
from agricount.imagery import pixels
from agricount.runtime.store import Arrays
from agricount.survey.pictures import CloseUp, close_up
from agricount.survey.sightings import Sightings

RECENT_PREVIEWS = 48  # kept decoded, since each serves several photos
PATCH_FIELDS = "corner", "rgb", "framed", "owned"


class OnBareGround(StrEnum):
    """What a task does about ground on which nothing stands."""

    SEARCH = auto()
    SEARCH_AND_TALLY = auto()
    SKIP = auto()


@dataclass(frozen=True)
class PhotoResult:
    """The fruit that a photo owns, its typical height, and the photo's patch of the overview.

    `on_bare_ground` is how much of that fruit lay there, if it was tallied.
    """

    sightings: Sightings
    fruit_z: float
    on_bare_ground: int
    patch: PictureTile | None

    def pack(self) -> Arrays:
        figures = {"fruit_z": np.array(self.fruit_z), "bare": np.array(self.on_bare_ground)}
        return self.sightings.pack() | figures | (vars(self.patch) if self.patch else {})

    @classmethod
    def unpack(cls, arrays: Arrays) -> "PhotoResult":
        patch = PictureTile(*(arrays[name] for name in PATCH_FIELDS)) if "rgb" in arrays else None
        return cls(Sightings.unpack(arrays), float(arrays["fruit_z"]), int(arrays["bare"]), patch)


@dataclass(frozen=True)
class PhotoTask:
    """Holds all that it needs but the photo's own file, so that it can run on another machine.

    `windows` are the parts of the frame that it may own. The previews are JPEG, and the partners'
    are keyed by their place in `around.rivals`.
    """

    photo: PosedPhoto
    around: Neighbourhood
    windows: np.ndarray
    finder: Finder
    on_bare_ground: OnBareGround
    preview: np.ndarray
    partner_previews: dict[int, np.ndarray]
    overview: Canvas
    wants_close_up: bool

    def __call__(self) -> Arrays:
        """A packed PhotoResult."""
        with pixels.naming(self.photo.path):
            bare = self._bare_ground()
            found = self._find(bare)
            boxes, located = self._locate(found.boxes)
            owned = self.around.owns(located.xyz)
            picture = self._close_up(found, boxes, owned)
        sightings = Sightings(boxes[owned], located.xyz[owned], picture)
        on_bare = int(bare.holds(sightings.boxes.centres).sum()) if bare else 0
        return PhotoResult(sightings, located.fruit_z, on_bare, self._patch()).pack()

    def _bare_ground(self) -> BareGround | None:
        if self.on_bare_ground == OnBareGround.SEARCH or not self.partner_previews:
            return None
        nearest = min(self.partner_previews)
        partner = View(self.around.rivals[nearest], _grey(self.partner_previews[nearest]))
        return find_bare_ground(View(self.photo.pose, _grey(self.preview)), partner, self.windows)

    def _find(self, bare: BareGround | None) -> Found:
        windows = self.windows
        if bare and self.on_bare_ground == OnBareGround.SKIP:
            windows = windows[~bare.holds((windows[:, :2] + windows[:, 2:]) / 2)]
        return self.finder(self.photo, windows)

    def _locate(self, boxes: Boxes) -> tuple[Boxes, depth.Located]:
        """The boxes that the photo would own at some depth, and where they are."""
        possible, certain = self.around.chances(boxes.centres)
        boxes, at_seam = boxes[possible], ~certain[possible]
        partners = {n: partial(_grey, jpeg) for n, jpeg in self.partner_previews.items()}
        return boxes, depth.locate(boxes, at_seam, self.around, _grey(self.preview), partners)

    def _close_up(self, found: Found, boxes: Boxes, owned: np.ndarray) -> CloseUp | None:
        if not (self.wants_close_up and owned.any()):
            return None
        rgb = pixels.decode(self.photo.path) if found.rgb is None else found.rgb
        return close_up(rgb, boxes.scaled(1 / found.shrink), owned)

    def _patch(self) -> PictureTile | None:
        pose = self.photo.pose
        frame_px = max(pose.camera.lens.size) * pose.gsd_mm / 1000 / self.overview.pixel_m
        shrink = pixels.shrink_for(frame_px / PREVIEW_SIDE_PX)
        load = partial(pixels.decode_jpeg, self.preview, shrink)
        return patch_of(self.around, frame_round(self.windows), self.overview, load)


def _grey(jpeg: np.ndarray) -> np.ndarray:
    return _decoded(jpeg.tobytes())


@lru_cache(RECENT_PREVIEWS)
def _decoded(jpeg: bytes) -> np.ndarray:
    return pixels.decode_jpeg(jpeg, grey=True)
