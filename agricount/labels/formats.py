"""Reads a data set in any of the formats, or in a mix of them."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import coco, points, voc, yolo, yolo_config, yolo_text
from agricount.labels.folders import DataFolder
from agricount.labels.labelled import Entry, LabelledImage, Labels
from agricount.labels.provenance import agree, are_untouched
from agricount.labels.splits import (
    TRAIN,
    UNLISTED,
    split_named,
    split_of_each,
    split_of_folders,
)
from agricount.labels.yolo_config import Config
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files, read_text

log = logging.getLogger(__name__)


def read_labels(data: Path) -> Labels:
    """The images of a folder, or of a file such as data.yaml at the top of it.

    Each has the split that the data set gives it. One that has no labels is background.
    """
    root, folder, configs = _open(data)
    point_entries, unchecked = points.read_entries(folder)
    proposed = points.read_proposed(folder)
    entries = [*point_entries, *voc.read_entries(folder), *coco.read_entries(folder)]
    lists, label_files = yolo.class_lists(folder, configs), yolo.label_files(folder)
    if lists:
        entries += yolo.read_entries(label_files, lists, proposed)
    elif set(label_files.values()) - {entry.image.path for entry in entries}:
        raise AgricountError(
            f"{root} has YOLO labels, but neither a classes.txt nor a data.yaml with `names`."
        )
    by_image = _one_for_each_image(entries)
    if not entries and unchecked:
        raise AgricountError(f"{root} has no checked patches. Check some in `agricount review`.")
    if not entries:
        stray = f" {folder.strays[0]}" if folder.strays else ""
        raise AgricountError(
            f"{root} holds no points.csv, YOLO, Pascal VOC or COCO labels for its images.{stray}"
        )

    paths = [path for path in folder.images if path not in unchecked]
    splits = _splits(root, folder, configs, entries, paths)
    _account_for(folder, [p for p in paths if p not in by_image], splits)
    background = Entry(root, (), LabelledImage(root, Boxes()))
    chosen = {path: by_image.get(path, background) for path in paths}
    parts = [
        Labels(entry.classes, [replace(entry.image, path=path, split=splits[path])])
        for path, entry in chosen.items()
    ]
    labels = Labels.join(parts)
    listed = yolo.listed_classes(lists, labels) if lists else sorted(labels.used_classes())
    return replace(labels.with_classes(listed), untouched=_untouched(labels, proposed))


def fruitless(root: Path) -> Labels:
    """A folder of images that show no fruit."""
    images = find_files(root, pixels.IMAGE_SUFFIXES)
    return Labels((), [LabelledImage(path, Boxes()) for path in images])


def _open(data: Path) -> tuple[Path, DataFolder, list[Config]]:
    """The data set's top folder, its files, and its data.yaml files."""
    if not data.exists():
        raise AgricountError(f"{data} does not exist.")
    data = Path(os.path.abspath(data))  # a data.yaml may give absolute paths
    root = data if data.is_dir() else data.parent
    if data.suffix.lower() == ".json" and root.name.lower() == "annotations":
        root = root.parent
    if data.suffix.lower() in yolo_config.SUFFIXES and data.is_file():
        configs = list(filter(None, [yolo_config.read_config(data)]))
        folder = None
    else:
        folder = DataFolder([root])
        configs = _configs(folder.with_suffix(yolo_config.SUFFIXES))
    named = {place for config in configs for place in config.folders()}
    elsewhere = sorted(place for place in named if not place.is_relative_to(root))
    if folder is None or elsewhere:
        all_elsewhere = named and len(elsewhere) == len(named)
        folder = DataFolder(elsewhere if all_elsewhere else [root, *elsewhere])
    if not folder.images:
        raise AgricountError(f"{root} holds no images.")
    return root, folder, configs


def _configs(paths: Iterable[Path]) -> list[Config]:
    """The one data.yaml of each folder that has any."""
    chosen: dict[Path, Config] = {}
    by_name = sorted(paths, key=lambda path: path.stem != "data")
    for config in filter(None, map(yolo_config.read_config, by_name)):
        first = chosen.setdefault(config.path.parent, config)
        if first.path.stem != "data" and replace(config, path=first.path) != first:
            raise AgricountError(
                f"{first.path} and {config.path} differ. Give one of them in place of the folder."
            )
    return list(chosen.values())


def _one_for_each_image(entries: Sequence[Entry]) -> dict[Path, Entry]:
    """Converters leave the same labels in several files, which is harmless while they agree."""
    by_image: dict[Path, Entry] = {}
    for entry in entries:
        first = by_image.setdefault(entry.image.path, entry)
        if first is not entry and not agree(first, entry):
            raise AgricountError(
                f"{first.source} and {entry.source} label {entry.image.path.name} differently. "
                "Keep one of them."
            )
    return by_image


def _splits(
    root: Path,
    folder: DataFolder,
    configs: Sequence[Config],
    entries: Sequence[Entry],
    paths: Sequence[Path],
) -> dict[Path, str | None]:
    """Each image's split: by data.yaml, or else by COCO's files, by lists, or by its folders."""
    by_config: dict[str, set[Path]] = defaultdict(set)
    for split, places in (item for config in configs for item in config.places.items()):
        wanted = set(places)
        by_config[split] |= {p for p in paths if p in wanted or wanted.intersection(p.parents)}
    by_coco = defaultdict(set)
    for entry in entries:
        if entry.image.split:
            by_coco[entry.image.split].add(entry.image.path)
    stated = split_of_each(by_config or by_coco or _listed_splits(folder))

    labelled = {entry.image.path for entry in entries}
    governed = [config.path.parent for config in configs if TRAIN in config.places]
    splits: dict[Path, str | None] = {}
    for path in paths:
        by_folder = split_of_folders(path.relative_to(root) if path.is_relative_to(root) else path)
        passed_over = any(map(path.is_relative_to, governed)) and by_folder in (None, *by_config)
        passed_over |= TRAIN in by_coco and path not in labelled
        splits[path] = stated.get(path, UNLISTED if passed_over else by_folder)
    return splits


def _listed_splits(folder: DataFolder) -> dict[str, set[Path]]:
    """From files such as train.txt, in which Pascal VOC and Darknet list a split's images."""
    members: dict[str, set[Path]] = defaultdict(set)
    for listing in folder.with_suffix({".txt"}):
        split = split_named(listing.stem)
        # VOC also lists every image for each class, as `plum_val.txt`, and for other tasks.
        for_other_task = listing.parent.name in ("Segmentation", "Layout", "Action")
        if split and listing.stem.isalpha() and not for_other_task:
            for line in read_text(listing, yolo_text.MAX_FILE_MB).splitlines():
                named = listing.parent / line.strip().replace("\\", "/")
                if line.strip() and (image := folder.image_for(named)):
                    members[split].add(image)
    return members


def _account_for(
    folder: DataFolder, unlabelled: Sequence[Path], splits: dict[Path, str | None]
) -> None:
    """Says what is left out or taken as background, and refuses where that may be a mistake."""
    background = [path for path in unlabelled if splits[path] != UNLISTED]
    if folder.strays and background:
        raise AgricountError(
            f"{folder.strays[0]} If that is {background[0].name} or another image with no "
            "labels, make their names match. If not, remove the label."
        )
    if folder.strays:
        log.warning("%s Labels left out for this reason: %d.", folder.strays[0], len(folder.strays))
    if background:
        log.warning(
            "Images with no label file count as showing no fruit: %d, such as %s.",
            len(background),
            background[0],
        )
    if unlisted := [path for path, split in splits.items() if split == UNLISTED]:
        log.warning(
            "Images that no split lists are left out: %d, such as %s.", len(unlisted), unlisted[0]
        )


def _untouched(labels: Labels, proposed: dict[Path, Entry]) -> bool:
    """Whether the labels are still those that a model wrote."""
    boxes = [image.boxes for image in labels.images]
    every = Boxes.join(boxes).confidence
    if len(every) and (every < 1).all():  # only a detector gives its boxes a confidence
        return True
    first = [proposed[i.path].image.boxes if i.path in proposed else Boxes() for i in labels.images]
    return bool(proposed) and are_untouched(boxes, first)
