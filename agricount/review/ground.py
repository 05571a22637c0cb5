"""What a review looks at: a flight, an orthomosaic or plain photos, behind one interface.

A photo is known by its name, and places on it are its pixels. An orthomosaic is one photo.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from agricount.detection.model_file import ModelCard
from agricount.geometry.boxes import Boxes, Window
from agricount.review.estimator import Tally
from agricount.review.notes import RasterFrame
from agricount.review.patches import Patch

SAME_PHOTOS = 0.9  # a review holds while this share of its survey's photos is unchanged


@dataclass(frozen=True)
class Dots:
    """Detections as they appear in one photo. Those that another photo counts are not `owned`."""

    xy: np.ndarray
    names: np.ndarray  # of their classes
    owned: np.ndarray
    side_px: np.ndarray  # NaN where the photo has no box for it
    z_m: np.ndarray  # NaN where it is not known

    @classmethod
    def of(cls, boxes: Boxes, classes: Sequence[str]) -> "Dots":
        """A model's boxes, all of them owned, at unknown heights."""
        names, count = np.array(classes, object)[boxes.label], len(boxes)
        sides = boxes.sizes.max(axis=1)
        return cls(boxes.centres, names, np.ones(count, bool), sides, np.full(count, np.nan))

    def __getitem__(self, rows: np.ndarray) -> "Dots":
        return Dots(*(values[rows] for values in vars(self).values()))

    def within(self, window: Sequence[float]) -> "Dots":
        return self[is_within(self.xy, window)]


@dataclass(frozen=True)
class Sheets:
    """The ground in parts, each a photo or a window of an orthomosaic, as parallel arrays.

    `areas` and `detections` steer the draw and may be rough, but every area is above 0.
    """

    photos: list[str]
    windows: np.ndarray | None  # (n, 4) xyxy, or None for whole photos
    areas: np.ndarray
    detections: np.ndarray
    blocks: np.ndarray  # a number for each block, and -1 outside them


class Ground(ABC):
    """The defaults suit imagery that is on no map, and in which no photo overlaps another."""

    key: str  # equal keys mean the very same photos
    state: str  # changes whenever the detections may have
    crop: str  # its name, which is empty for a new crop
    classes: tuple[str, ...]
    card: ModelCard | None  # of the model that made the detections
    model_path: Path | None  # where that model was
    photo_keys: dict[str, str]  # from each photo's content; empty where that was not recorded

    @abstractmethod
    def sheets(self) -> Sheets: ...

    @abstractmethod
    def size(self, photo: str) -> tuple[int, int]: ...

    @abstractmethod
    def dots(self, photo: str, window: Window) -> Dots: ...

    @abstractmethod
    def cut(self, photo: str, windows: Sequence[Window]) -> Iterator[np.ndarray]:
        """RGB, at the photo's own pixels."""

    @abstractmethod
    def count_detections(self) -> dict[str, int]:
        """By class, on all the ground."""

    @abstractmethod
    def gsd_mm(self, photo: str) -> float | None: ...

    def photo_key(self, photo: str) -> str:
        return self.photo_keys[photo]

    def frames(self) -> dict[str, RasterFrame]:
        """What to remember of a raster, so that the estimate can do without it."""
        return {}

    def owned_areas(self, photo: str, cells: np.ndarray) -> np.ndarray:
        """Roughly what share of each (n, 4) cell the photo owns; 0 only if it owns none."""
        return np.ones(len(cells))

    def owned_chances(self, photo: str, xy: np.ndarray, nearby: Dots) -> np.ndarray:
        """The chance that a fruit at each pixel, which no photo detected, is this photo's."""
        return np.ones(len(xy))

    def whereabouts(self, photo: str, xy: np.ndarray) -> tuple[str, tuple[float, float] | None]:
        """The block at one pixel, and its longitude and latitude."""
        return "", None

    def expected_fruit_px(self, photo: str) -> float | None:
        """The side of a fruit as the model knows it."""
        return self.card.fruit_px / self.scale_for(self.card, photo) if self.card else None

    def scale_for(self, card: ModelCard, photo: str) -> float:
        """The factor by which a photo is resized for that model."""
        return card.scale_for(self.gsd_mm(photo))

    @cached_property
    def detected(self) -> dict[str, int]:
        return self.count_detections()

    @cached_property
    def tallies(self) -> dict[Hashable, Tally]:
        """Those made so far, by patch and marks: the page wants an estimate after every patch."""
        return {}

    def own_patches(self, patches: Sequence[Patch]) -> list[Patch]:
        """The patches that are a sample of this ground, each with its photo's present name.

        A folder can also hold patches of other flights, which were detected to the same file.
        """
        names = {key: name for name, key in self.photo_keys.items() if key}
        by_survey = defaultdict(list)
        for patch in patches:
            by_survey[patch.drawn_from].append(patch)
        holding = {key for key, drawn in by_survey.items() if key and self._holds(drawn, names)}
        own = []
        for patch in patches:
            if patch.drawn_from in holding and patch.photo_key in names:
                own.append(replace(patch, photo=names[patch.photo_key]))
            elif patch.drawn_from == self.key and patch.photo in self.photo_keys:
                own.append(patch)
        return own

    def _holds(self, drawn: Sequence[Patch], names: dict[str, str]) -> bool:
        """Whether patches that were drawn together came from (nearly) the photos here now."""
        fewer, more = sorted([drawn[0].photos, len(self.photo_keys)])
        still_here = np.mean([patch.photo_key in names for patch in drawn])
        return min(fewer / more, float(still_here)) >= SAME_PHOTOS


def is_within(xy: np.ndarray, window: Sequence[float]) -> np.ndarray:
    """Which of the (n, 2) points lie in an xyxy window."""
    (x0, y0, x1, y1), (x, y) = window, xy.T
    return (x >= x0) & (x < x1) & (y >= y0) & (y < y1)


def split_evenly(window: Sequence[int], longest_px: float) -> np.ndarray:
    """A window in equal parts with no side over `longest_px`, as (n, 4) xyxy, row by row."""
    x0, y0, x1, y1 = window
    xs, ys = (
        np.linspace(low, high, int(np.ceil((high - low) / longest_px)) + 1).round().astype(int)
        for low, high in ((x0, x1), (y0, y1))
    )
    corners = *np.meshgrid(xs[:-1], ys[:-1]), *np.meshgrid(xs[1:], ys[1:])
    return np.stack(corners, axis=-1).reshape(-1, 4)
