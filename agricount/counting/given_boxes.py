"""Another detector's boxes, from `detect --boxes`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from agricount.flight.intake import Photo, match_names
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import yolo_text
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files

NO_FILE = "--boxes has no file for it; if it shows no fruit, add an empty one"


@dataclass(frozen=True)
class GivenBoxes:
    folder: Path
    classes: tuple[str, ...]
    files: list[Path]
    confidence: float

    @classmethod
    def open(cls, folder: Path, confidence: float | None) -> "GivenBoxes":
        if not (folder / "classes.txt").is_file():
            raise AgricountError(f"{folder} needs a classes.txt, with one class name on each line.")
        classes = yolo_text.read_class_names(folder / "classes.txt")
        return cls(folder, classes, find_files(folder, {".txt"}), confidence or 0)

    def files_for(self, photos: Sequence[Photo]) -> dict[str, Path]:
        """By photo name. Where two files could be one photo's, the closer name wins."""
        stems = [replace(p, name=str(PurePosixPath(p.name).with_suffix(""))) for p in photos]
        files = {f.relative_to(self.folder).with_suffix("").as_posix(): f for f in self.files}
        claims = match_names(files, stems, self.folder)

        def likeness(name: str) -> tuple[bool, int]:
            return name == stems[claims[name]].name, -len(name)

        return {photos[claims[name]].name: files[name] for name in sorted(claims, key=likeness)}

    def read(self, path: Path, photo: Photo) -> Boxes:
        """In pixels of the photo as stored."""
        size, orientation = photo.tags.lens.size, photo.tags.orientation
        shares = yolo_text.read_boxes(path, (1, 1), len(self.classes))
        shares = shares[shares.confidence >= self.confidence]
        upright = shares.scaled(pixels.upright_size(size, orientation))
        readings = [pixels.to_stored(upright, size, orientation), shares.scaled(size)]
        if orientation == 1 or not len(shares):
            return readings[0]
        # Detectors differ on whether they apply EXIF's turn, and YOLO text does not say.
        preview = pixels.decode(photo.path, 2)
        contrasts = [_likeness(preview, boxes.scaled(1 / 2)) for boxes in readings]
        return readings[int(contrasts[1] > 1.5 * contrasts[0])]


def _likeness(rgb: np.ndarray, boxes: Boxes) -> float:
    """How alike the boxes' centres stand out from their surroundings: near 0 if they miss."""
    ring = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])[:, None] * 0.8
    at = (boxes.centres + ring * boxes.sizes).clip(0, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    colours = rgb[at[..., 1], at[..., 0]].astype(float)
    contrast = colours[0] - colours[1:].mean(axis=0)
    whitened = np.linalg.solve(
        contrast.T @ contrast / len(boxes) + np.eye(3), contrast.mean(axis=0)
    )
    return float(contrast.mean(axis=0) @ whitened) + 8 / len(boxes)
