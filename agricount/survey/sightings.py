"""What one photo, or one window of a raster, found."""

from dataclasses import dataclass

import cv2
import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.imagery.pixels import encode_jpeg
from agricount.runtime.store import Arrays

CLOSE_UPS = 6
CLOSE_UP_BOXES = 16  # its side, in box sides
CLOSE_UP_PX = 400


@dataclass(frozen=True)
class CloseUp:
    jpeg: np.ndarray
    boxes: Boxes  # in its own pixels


@dataclass(frozen=True)
class Sightings:
    """Only the `owned` boxes are counted. `measured` ones have a depth of their own."""

    boxes: Boxes
    xyz: np.ndarray
    owned: np.ndarray
    measured: np.ndarray
    close_up: CloseUp | None = None

    def pack(self) -> Arrays:
        arrays = {
            **vars(self.boxes),
            "xyz": self.xyz,
            "owned": self.owned,
            "measured": self.measured,
        }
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
        return cls(boxes, arrays["xyz"], arrays["owned"], arrays["measured"], picture)


def close_up(rgb: np.ndarray, boxes: Boxes, owned: np.ndarray) -> CloseUp:
    """Round the most central counted fruit, which is no choice of a flattering one."""
    centres, size = boxes.centres[owned], np.array(rgb.shape[1::-1])
    centre = centres[np.hypot(*(centres - np.median(centres, axis=0)).T).argmin()]
    side = int(np.clip(CLOSE_UP_BOXES * np.median(boxes.sizes), 1, size.min()))
    x, y = (centre - side / 2).clip(0, size - side).astype(int)
    crop = cv2.resize(
        rgb[y : y + side, x : x + side], (CLOSE_UP_PX,) * 2, interpolation=cv2.INTER_CUBIC
    )
    shown = boxes.centred_in((x, y, x + side, y + side)).moved((-x, -y))
    return CloseUp(encode_jpeg(crop, 85), shown.scaled(CLOSE_UP_PX / side))
