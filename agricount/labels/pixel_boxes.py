"""Boxes that are given in pixels and by class name, as Pascal VOC and COCO give them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels.folders import stored_frame
from agricount.labels.labelled import Entry, LabelledImage
from agricount.labels.yolo_text import ROUNDING_SLACK, without_repeats
from agricount.runtime.errors import AgricountError


@dataclass(frozen=True)
class NamedBox:
    name: str
    xyxy: list[float]
    place: str  # where its file has it, for messages


def checked_entry(
    source: Path, image: Path, stated_size: tuple[int, int], named: Sequence[NamedBox]
) -> Entry:
    """The boxes on the upright image. A `stated_size` with a 0 in it is unknown."""
    stored, orientation = stored_frame(image)
    upright = pixels.upright_size(stored, orientation)
    size = stated_size if all(stated_size) else upright
    if size not in (upright, stored):
        raise AgricountError(f"{source} is for an image of {size}, but {image} is {upright}.")
    xyxy = np.array([box.xyxy for box in named]).reshape(-1, 4)
    fits = are_inside(xyxy, size) & (xyxy[:, :2] <= xyxy[:, 2:]).all(axis=1)
    for box, is_fit in zip(named, fits, strict=True):
        if not (box.name and is_fit):
            raise AgricountError(
                f"{source}, {box.place}: {box.name!r} at {box.xyxy} is no named box inside "
                "the image."
            )
    names = [box.name for box in named]
    entry = Entry.from_names(source, LabelledImage(image, Boxes()), names, xyxy)
    boxes = without_repeats(entry.image.boxes, source)
    if size != upright:  # the labelling tool ignored the EXIF turn
        boxes = pixels.to_upright(boxes, stored, orientation)
    return replace(entry, image=LabelledImage(image, within(boxes, upright)))


def are_inside(xyxy: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Whether each box lies in an image of `size`, give or take rounding."""
    shares = xyxy / np.tile(size, 2)
    return ((shares >= -ROUNDING_SLACK) & (shares <= 1 + ROUNDING_SLACK)).all(axis=1)


def within(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    """Boxes clipped to an image of `size`, without those that have no area there."""
    boxes = boxes.clipped((0, 0, *size))
    return boxes[boxes.sizes.min(axis=1) > 0]
