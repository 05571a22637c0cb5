"""Splits labelled images into train and val, and holds them at the network's scale."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agricount.detection.detector import resample
from agricount.imagery.pixels import read_upright
from agricount.labels.formats import LabelledImage, Labels, read_labels
from agricount.runtime.outputs import whole_file
from agricount.training.augment import Example

VAL_SHARE = 0.2
SPLIT_FOLDER = re.compile(r"(?:^|[_.-])(train|val|valid|validation|test)(?:\d*|_data)$", re.I)
# Roboflow's copies of one photo, and tiles named for their place in it.
COPY_SUFFIX = re.compile(r"(_(jpe?g|png))?\.rf\.\w+$", re.I)
TILE_SUFFIX = re.compile(r"(_x\d+_y\d+|[_-]tile[_-]?\d+([_-]\d+)?)$", re.I)


@dataclass(frozen=True)
class Dataset:
    """`marked` says that the data came with its own val split."""

    train: Labels
    val: Labels
    marked: bool


def read_dataset(path: Path) -> Dataset:
    """From a folder, or from a file such as data.yaml at the top of it."""
    root = path if path.is_dir() else path.parent
    labels, listed = read_labels(root), _voc_image_sets(root)
    splits = [_split_of(image.path.relative_to(root), listed) for image in labels.images]
    marked = "val" in splits
    if not marked:
        held_out = _held_out_photos(labels.images)
        splits = ["val" if _source_photo(i.path) in held_out else "train" for i in labels.images]
    train, val = (
        Labels(labels.classes, [i for i, s in zip(labels.images, splits, strict=True) if s == name])
        for name in ("train", "val")
    )
    return Dataset(train, val, marked)


def _split_of(relative: Path, listed: dict[str, str]) -> str:
    names = [found[1] for part in relative.parts[:-1] if (found := SPLIT_FOLDER.search(part))]
    name = (names[-1] if names else listed.get(relative.stem, "train")).lower()
    return "val" if name.startswith("val") else name


def _voc_image_sets(root: Path) -> dict[str, str]:
    return {
        Path(line.strip()).name: path.stem
        for path in sorted(root.glob("ImageSets/Main/*.txt"))
        if SPLIT_FOLDER.fullmatch(path.stem)
        for line in path.read_text(encoding="utf-8-sig").splitlines()
    }


def _source_photo(path: Path) -> str:
    return TILE_SUFFIX.sub("", COPY_SUFFIX.sub("", path.stem))


def _held_out_photos(images: list[LabelledImage]) -> set[str]:
    """Pieces of one photo look alike, so they stay on one side of the split."""
    photos = {_source_photo(image.path) for image in images if len(image.boxes)}
    shuffled = sorted(photos, key=lambda name: hashlib.sha256(name.encode()).digest())
    return set(shuffled[: min(max(1, round(len(photos) * VAL_SHARE)), len(photos) - 1)])


def load_example(image: LabelledImage, scale: float, cache: Path) -> Example:
    """Pixels are mapped from `cache`, so whole frames need not fit in memory."""
    if not cache.exists():
        with whole_file(cache) as scratch:
            np.save(scratch, resample(read_upright(image.path), scale))
    pixels = np.load(cache, mmap_mode="r")
    return Example(pixels, image.boxes.scaled(scale), pixels.shape[0] * pixels.shape[1])
