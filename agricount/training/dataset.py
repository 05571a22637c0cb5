"""A data set's train, val and test splits."""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from agricount.labels.formats import read_labels
from agricount.labels.labelled import LabelledImage, Labels
from agricount.labels.splits import TEST, TRAIN, VAL

VAL_SHARE = 0.2
# Roboflow's copies of one photo, and tiles named for their place in it.
COPY_SUFFIX = re.compile(r"(_(jpe?g|png))?\.rf\.\w+$", re.I)
TILE_SUFFIX = re.compile(r"(_x\d+_y\d+|[_-]tile[_-]?\d+([_-]\d+)?)$", re.I)


@dataclass(frozen=True)
class Dataset:
    """Labels in which each image's `split` is set. `marked` says that the data came with a val."""

    name: str
    labels: Labels = field(repr=False)
    marked: bool = False

    @property
    def train(self) -> Labels:
        return self.part([TRAIN])

    @property
    def val(self) -> Labels:
        return self.part([VAL])

    def part(self, splits: Collection[str]) -> Labels:
        return replace(self.labels, images=[i for i in self.labels.images if i.split in splits])


def read_dataset(*paths: Path, class_map: Mapping[str, str] | None = None) -> Dataset:
    """From folders, or from files such as data.yaml at the top of them.

    Where a folder has no val split, a fifth of its photos becomes one. `class_map` gives some
    classes new names.
    """
    parts = [read_labels(path).renamed(class_map or {}) for path in dict.fromkeys(paths)]
    folders = (path if path.is_dir() else path.parent for path in paths)
    return Dataset(
        name=", ".join(folder.resolve().name for folder in folders),
        labels=Labels.join([_with_splits(labels) for labels in parts]),
        marked=all(map(_has_val, parts)),
    )


def _has_val(labels: Labels) -> bool:
    return any(image.split == VAL for image in labels.images)


def _with_splits(labels: Labels) -> Labels:
    """Without the images that the data set lists in no split."""
    for_training = [image for image in labels.images if image.split in (None, TRAIN)]
    held_out = set() if _has_val(labels) else _held_out_photos(for_training)
    images = [
        replace(image, split=VAL if _source_photo(image.path) in held_out else TRAIN)
        for image in for_training
    ]
    return replace(labels, images=images + [i for i in labels.images if i.split in (VAL, TEST)])


def _source_photo(path: Path) -> str:
    return TILE_SUFFIX.sub("", COPY_SUFFIX.sub("", path.stem))


def _held_out_photos(images: Sequence[LabelledImage]) -> set[str]:
    """A fifth of the photos with fruit, chosen by name. Pieces of one photo look alike, so they
    stay on one side of the split."""
    photos = {_source_photo(image.path) for image in images if len(image.fruit)}
    if len(photos) < 2:
        return set()
    shuffled = sorted(photos, key=lambda name: hashlib.sha256(name.encode()).digest())
    return set(shuffled[: max(1, round(len(photos) * VAL_SHARE))])
