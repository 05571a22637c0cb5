"""How data sets say which images are for training, and which for val and test."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

TRAIN, VAL, TEST = "train", "val", "test"
UNLISTED = "unlisted"  # the data set lists its splits, and this image is in none
SPLIT_NAME = re.compile(
    r"(?:^|[_. -])(train|training|val|valid|validation|test|testing)"
    r"(?:[_-]?\d*|[_ -]?(?:data|set|images|annotations)(?:\.coco)?|\.coco)$",
    re.I,
)


def split_named(name: str) -> str | None:
    """The split that a folder's name or a file's stem stands for, as `instances_val2017` does."""
    found = SPLIT_NAME.search(name)
    if not found:
        return None
    return next(split for split in (TRAIN, VAL, TEST) if found[1].lower().startswith(split))


def split_of_folders(relative: Path) -> str | None:
    """The split of the innermost folder of a path that is named for one."""
    return next(filter(None, map(split_named, reversed(relative.parts[:-1]))), None)


def split_of_each(members: Mapping[str, Collection[Path]]) -> dict[Path, str]:
    """From each split's images to each image's split.

    An image in several goes to the smallest, as with `train: images` and `val: images/val`.
    Where train and val are the same images, there is no val.
    """
    weakest_first = [split for split in (TEST, VAL, TRAIN) if split in members]
    by_size = sorted(weakest_first, key=lambda split: -len(members[split]))
    return {image: split for split in by_size for image in members[split]}
