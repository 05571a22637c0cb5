"""What one photo, or one window of a raster, found."""

from dataclasses import dataclass

import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.runtime.store import Arrays
from agricount.survey.pictures import CloseUp


@dataclass(frozen=True)
class Sightings:
    """The fruit to be counted: its boxes in a file's pixels, and its (n, 3) positions."""

    boxes: Boxes
    xyz: np.ndarray
    close_up: CloseUp | None = None

    def pack(self) -> Arrays:
        arrays = {**vars(self.boxes), "xyz": self.xyz}
        if self.close_up:
            shown = self.close_up.boxes
            arrays |= {"jpeg": self.close_up.jpeg, "shown": shown.xyxy, "shown_label": shown.label}
        return arrays

    @classmethod
    def unpack(cls, arrays: Arrays) -> "Sightings":
        picture = None
        if "jpeg" in arrays:
            shown = Boxes(arrays["shown"], np.ones(len(arrays["shown"])), arrays["shown_label"])
            picture = CloseUp(arrays["jpeg"], shown)
        boxes = Boxes(arrays["xyxy"], arrays["confidence"], arrays["label"])
        return cls(boxes, arrays["xyz"], picture)
