"""The `pictures` table: an overview and some close-ups, so that the report needs no photos."""

import base64
import json
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from agricount.geometry.boxes import Boxes
from agricount.geometry.orthophoto import Canvas
from agricount.imagery.pixels import encode_jpeg

CLOSE_UPS = 6
CLOSE_UP_BOXES = 16  # its side, in box sides
CLOSE_UP_PX = 400
OVERVIEW_PX = 1400
UNSEEN_GREY = 238


@dataclass(frozen=True)
class CloseUp:
    jpeg: np.ndarray
    boxes: Boxes  # in its own pixels


class CloseUps:
    """Keeps an evenly spread few of the close-ups that it is offered, however many those are."""

    def __init__(self) -> None:
        self.kept: list[tuple[str, CloseUp]] = []
        self.offered, self.every = 0, 1

    def offer(self, photo: str, picture: CloseUp) -> None:
        if self.offered % self.every == 0:
            self.kept.append((photo, picture))
        self.offered += 1
        if len(self.kept) > 2 * CLOSE_UPS:
            self.kept, self.every = self.kept[::2], 2 * self.every

    def chosen(self) -> list[tuple[str, CloseUp]]:
        places = np.linspace(0, len(self.kept) - 1, min(len(self.kept), CLOSE_UPS))
        return [self.kept[int(place)] for place in places]


def close_up(rgb: np.ndarray, boxes: Boxes, owned: np.ndarray) -> CloseUp:
    """A picture round the most central counted fruit, so that no flattering one is chosen."""
    centres, size = boxes.centres[owned], np.array(rgb.shape[1::-1])
    centre = centres[np.hypot(*(centres - np.median(centres, axis=0)).T).argmin()]
    side = int(np.clip(CLOSE_UP_BOXES * np.median(boxes.sizes), 1, size.min()))
    x, y = (centre - side / 2).clip(0, size - side).astype(int)
    crop = cv2.resize(
        rgb[y : y + side, x : x + side], (CLOSE_UP_PX,) * 2, interpolation=cv2.INTER_CUBIC
    )
    shown = boxes.centred_in((x, y, x + side, y + side)).moved((-x, -y))
    return CloseUp(encode_jpeg(crop, 85), shown.scaled(CLOSE_UP_PX / side))


def overview_canvas(bounds: tuple[float, float, float, float]) -> Canvas:
    west, south, east, north = bounds
    return Canvas.over(bounds, max(east - west, north - south) / OVERVIEW_PX)


def pictures_table(canvas: Canvas, overview_rgba: np.ndarray, close_ups: CloseUps) -> pd.DataFrame:
    """`layout` is the overview's bounds on the map, or a close-up's rows of class and box."""
    overview = np.where(overview_rgba[..., 3:] > 0, overview_rgba[..., :3], np.uint8(UNSEEN_GREY))
    rows = [("overview", "", encode_jpeg(overview, 80), list(canvas.bounds))]
    for photo, picture in close_ups.chosen():
        boxes = np.column_stack([picture.boxes.label, picture.boxes.xyxy]).round(1)
        rows.append(("close_up", photo, picture.jpeg, boxes.tolist()))
    return pd.DataFrame(
        [
            (kind, photo, base64.b64encode(jpeg.data).decode(), json.dumps(layout))
            for kind, photo, jpeg, layout in rows
        ],
        columns=["kind", "photo", "jpeg_base64", "layout"],
    )
