"""Plain photos, which are on no map. The model runs on each photo when it is first needed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import Model, ModelCard
from agricount.geometry.boxes import Boxes, Window
from agricount.imagery import pixels
from agricount.review.folder import ENDING
from agricount.review.ground import Dots, Ground, Sheets
from agricount.review.notes import Notes
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import file_stamp, find_files, fingerprint
from agricount.runtime.outputs import whole_file
from agricount.runtime.progress import progress
from agricount.runtime.workers import start_workers

MAX_PHOTOS = 20_000
NEW_CLASS = "fruit"  # of a new crop, until the user names it


class PlainGround(Ground):
    """`model` is None for a new crop. Its boxes are kept in `cache`, so each photo is run once."""

    def __init__(self, photos: Path, model: Model | None, notes: Notes, cache: Path) -> None:
        self.photos, self.model, self._cache = photos, model, cache
        self.card, self._gsd_mm = model.card if model else None, notes.gsd_mm
        self.classes = model.card.classes if model else notes.classes or (NEW_CLASS,)
        self.crop, self.model_path = notes.crop, model.path if model else None
        self._fruit_px = notes.fruit_px

        names = _photo_names(photos)
        self._sizes = {name: _upright_size(photos / name) for name in names}
        self.photo_keys = {name: _quick_key(photos, name) for name in names}
        self.key = f"s{fingerprint(self.photo_keys)[:12]}"
        self._detector_key = model and fingerprint(
            model.sha256, self.scale_for(model.card, names[0])
        )
        self.state = fingerprint(self.key, self._detector_key)

    def sheets(self) -> Sheets:
        """Photos are drawn by their area alone, so that the first patch waits for only one."""
        areas = np.prod(list(self._sizes.values()), axis=1).astype(float)
        detections = areas if self.model else np.zeros(len(areas))
        return Sheets(list(self._sizes), None, areas, detections, np.full(len(areas), -1))

    def size(self, photo: str) -> tuple[int, int]:
        return self._sizes[photo]

    def dots(self, photo: str, window: Window) -> Dots:
        return Dots.of(self._boxes_in(photo), self.classes).within(window)

    def cut(self, photo: str, windows: Sequence[Window]) -> Iterator[np.ndarray]:
        rgb = pixels.read_upright(self.photos / photo)
        return (rgb[y0:y1, x0:x1] for x0, y0, x1, y1 in windows)

    def count_detections(self) -> dict[str, int]:
        counts = Counter[int]()
        with start_workers() as pool:
            tasks = (partial(self._boxes_in, photo, pool.cores_each) for photo in self._sizes)
            for boxes in progress(pool.run(tasks), "Counting the photos", len(self._sizes)):
                counts.update(boxes.label.tolist())
        return {name: counts[label] for label, name in enumerate(self.classes)}

    def gsd_mm(self, photo: str) -> float | None:
        return self._gsd_mm

    def scale_for(self, card: ModelCard, photo: str) -> float:
        return card.fruit_px / self._fruit_px if self._fruit_px else super().scale_for(card, photo)

    def _boxes_in(self, photo: str, cores: int = 1) -> Boxes:
        if self.model is None:
            return Boxes()
        path = self._cache / f"{fingerprint(self.photo_keys[photo], self._detector_key)}.npz"
        if not path.is_file():
            detector = DetectorSpec(self.model, cores=cores).open()
            rgb = pixels.read_upright(self.photos / photo)
            boxes = detector.find(rgb, self.scale_for(self.model.card, photo))
            with whole_file(path) as draft:
                np.savez(draft, **vars(boxes))
        with np.load(path) as stored:
            return Boxes(**stored)


def _photo_names(photos: Path) -> list[str]:
    """Paths from the folder. The patches of any review inside it are not photos."""
    names = [path.relative_to(photos) for path in find_files(photos, pixels.IMAGE_SUFFIXES)]
    names = [name for name in names if all(folder.suffix != ENDING for folder in name.parents)]
    if not names:
        raise AgricountError(f"{photos} holds no photos.")
    if len(names) > MAX_PHOTOS:
        raise AgricountError(f"{photos} holds more than the limit of {MAX_PHOTOS:,} plain photos.")
    return [name.as_posix() for name in names]


def _upright_size(path: Path) -> tuple[int, int]:
    with pixels.naming(path), pixels.open_image(path) as image:
        return pixels.upright_size(image.size, pixels.orientation_of(image))


def _quick_key(photos: Path, name: str) -> str:
    """From the name, the size and the first bytes: reading every photo whole would take long."""
    size, _, head = file_stamp(photos / name)
    return f"p{fingerprint(name, size, head)}"
