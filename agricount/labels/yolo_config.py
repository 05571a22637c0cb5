"""Ultralytics' data.yaml: the class names, and where each split's images are."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from agricount.labels.splits import TEST, TRAIN, VAL
from agricount.labels.yolo_text import MAX_FILE_MB
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text

log = logging.getLogger(__name__)

SUFFIXES = {".yaml", ".yml"}


@dataclass(frozen=True)
class Config:
    """`places` gives each split's folders and images. It is empty if the file names no splits."""

    path: Path
    classes: tuple[str, ...]
    places: dict[str, list[Path]]

    def folders(self) -> set[Path]:
        """Where the images are, and their labels: in `labels` in place of the last `images`."""
        places = (place for places in self.places.values() for place in places)
        folders = {place if place.is_dir() else place.parent for place in places}
        for folder in [folder for folder in folders if "images" in folder.parts]:
            before, _, after = f"{folder.as_posix()}/".rpartition("/images/")
            folders.add(Path(f"{before}/labels/{after}"))
        return set(filter(Path.is_dir, folders))


def read_config(path: Path) -> Config | None:
    """None if the file is some other YAML, with no `names`."""
    try:
        values = yaml.safe_load(read_text(path, 1))
        names = values["names"]
        if isinstance(names, dict):
            by_number = {int(number): name for number, name in names.items()}
            names = [by_number[number] for number in range(len(names))]
        classes = tuple(map(str, [names] if isinstance(names, str) else names))
    except yaml.YAMLError as error:
        raise AgricountError(f"{path} is not valid YAML: {error}") from error
    except (KeyError, TypeError, ValueError):
        return None
    if "kpt_shape" in values:
        raise AgricountError(f"{path} is for keypoints. Export the labels as boxes or polygons.")
    bases = [path.parent]
    if values.get("path") and (base := _locate(str(values["path"]), bases)):
        bases.insert(0, base)
    listed = {TRAIN: values.get(TRAIN), VAL: values.get(VAL) or values.get("valid")}
    listed[TEST] = values.get(TEST)
    places = {split: list(_places(path, split, listed[split], bases)) for split in listed}
    return Config(path, classes, {split: found for split, found in places.items() if found})


def _places(config: Path, split: str, listed: object, bases: list[Path]) -> Iterator[Path]:
    for name in map(str, filter(None, listed if isinstance(listed, list) else [listed])):
        place = _locate(name, bases)
        if place is None:
            # Roboflow names all three splits, even those that it leaves empty.
            level = logging.INFO if split == TEST else logging.WARNING
            log.log(level, "%s gives %s for %s, which is missing.", config, name, split)
        elif place.is_dir():
            yield place
        else:
            yield from _listed_images(place, bases)


def _listed_images(listing: Path, bases: list[Path]) -> Iterator[Path]:
    for line in filter(None, map(str.strip, read_text(listing, MAX_FILE_MB).splitlines())):
        if image := _locate(line, [listing.parent, *bases]):
            yield image
        else:
            log.warning("%s lists %s, which is missing.", listing, line)


def _locate(name: str, bases: list[Path]) -> Path | None:
    """A path as it is written or, in a set that has moved, the longest end of it that exists."""
    written = Path(name.replace("\\", "/"))
    ends = [Path(*written.parts[start:]) for start in range(1, len(written.parts))]
    # Roboflow writes `../train/images` for a folder that is beside the file.
    candidates = [*ends[:1], written, *ends[1:]] if name.startswith("..") else [written, *ends]
    paths = (Path(os.path.normpath(base / end)) for end in candidates for base in bases)
    return next(filter(os.path.exists, paths), None)
