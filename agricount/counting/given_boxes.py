"""Another detector's boxes, from `detect --boxes`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

import numpy as np

from agricount.counting.request import Finder, Found
from agricount.detection.engines import DetectorSpec
from agricount.flight.photo import Photo, PosedPhoto, Skips
from agricount.flight.photo_names import match_names
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import yolo_text
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_hash, find_files, fingerprint
from agricount.runtime.workers import Workers

NO_FILE = "--boxes has no file for it; if it shows no fruit, add an empty one"
CLEARLY_BETTER = 1.5
RING = 0.8  # box sides from the centre, where the surroundings are sampled
CHANCE_BOXES = 8  # a likeness of this over the number of boxes can arise by chance


@dataclass
class GivenBoxes:
    """A BoxSource that reads a YOLO text file for each photo."""

    folder: Path
    classes: tuple[str, ...]
    files: list[Path]
    confidence: float | None
    model: None = None
    file_of_photo: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def open(cls, folder: Path, confidence: float | None) -> "GivenBoxes":
        if not (folder / "classes.txt").is_file():
            raise AgricountError(f"{folder} needs a classes.txt, with one class name on each line.")
        classes = yolo_text.read_class_names(folder / "classes.txt")
        return cls(folder, classes, find_files(folder, {".txt"}), confidence)

    @cached_property
    def key(self) -> str:
        contents = [(path.relative_to(self.folder), file_hash(path)) for path in self.files]
        return fingerprint(contents, self.confidence)

    def warm_up(self, workers: Workers) -> None:
        """Files need no preparation."""

    def lacking(self, photos: Sequence[Photo], skips: Skips) -> dict[str, str]:
        """Gives each photo its file. Where two files could be one photo's, the closer name wins."""
        stems = [str(PurePosixPath(photo.name).with_suffix("")) for photo in photos]
        files = {f.relative_to(self.folder).with_suffix("").as_posix(): f for f in self.files}
        matches = match_names(files, photos, skips, self.folder)
        claims = {name: number for name, number in matches.items() if number is not None}

        def closeness(name: str) -> tuple[bool, int]:
            return name == stems[claims[name]], -len(name)

        closest_last = sorted(claims, key=closeness)
        self.file_of_photo = {photos[claims[name]].name: files[name] for name in closest_last}
        return {photo.name: NO_FILE for photo in photos if photo.name not in self.file_of_photo}

    def finder(self, photo: Photo, workers: Workers) -> Finder:
        shares = yolo_text.read_boxes(self.file_of_photo[photo.name], (1, 1), len(self.classes))
        return partial(_in_stored_pixels, shares[shares.confidence >= (self.confidence or 0)])

    def raster_detector(self, workers: Workers) -> DetectorSpec:
        raise AgricountError("--boxes is for photos, not an orthomosaic.")


def _in_stored_pixels(shares: Boxes, photo: PosedPhoto, _windows: np.ndarray) -> Found:
    """Detectors differ on whether they apply EXIF's turn, and YOLO text does not say. The boxes
    are taken to be for the upright picture, unless they clearly fit the stored one better."""
    size, orientation = photo.tags.lens.size, photo.tags.orientation
    upright = shares.scaled(pixels.upright_size(size, orientation))
    turned, as_given = pixels.to_stored(upright, size, orientation), shares.scaled(size)
    if orientation == 1 or not len(shares):
        return Found(turned)
    rgb = pixels.decode(photo.path, 2)
    photo.require_unchanged()
    fit_turned, fit_as_given = (_likeness(rgb, boxes.scaled(1 / 2)) for boxes in (turned, as_given))
    return Found(as_given if fit_as_given > CLEARLY_BETTER * fit_turned else turned)


def _likeness(rgb: np.ndarray, boxes: Boxes) -> float:
    """How alike the boxes' centres stand out from their surroundings: near 0 if they miss."""
    ring = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])[:, None] * RING
    at = (boxes.centres + ring * boxes.sizes).clip(0, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    colours = rgb[at[..., 1], at[..., 0]].astype(float)
    contrast = colours[0] - colours[1:].mean(axis=0)
    whitened = np.linalg.solve(
        contrast.T @ contrast / len(boxes) + np.eye(3), contrast.mean(axis=0)
    )
    return float(contrast.mean(axis=0) @ whitened) + CHANCE_BOXES / len(boxes)
