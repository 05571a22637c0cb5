"""A YOLO data set: a text file for each image, and the lists that name their class numbers."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from agricount.labels import yolo_text
from agricount.labels.folders import DataFolder, upright_size
from agricount.labels.labelled import Entry, LabelledImage, Labels
from agricount.labels.pixel_boxes import within
from agricount.labels.provenance import agree
from agricount.labels.yolo_config import Config
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file

log = logging.getLogger(__name__)

LABELIMG_LIST = "classes.txt"
CLASS_LISTS = LABELIMG_LIST, "obj.names", "_darknet.labels"
ClassLists = dict[Path, tuple[str, ...]]


def class_lists(folder: DataFolder, configs: Sequence[Config]) -> ClassLists:
    """Every list of class names in the data set, by its file."""
    paths = [path for path in folder.files if path.name.lower() in CLASS_LISTS]
    lists = {config.path: config.classes for config in configs}
    return lists | {path: yolo_text.read_class_names(path) for path in paths}


def label_files(folder: DataFolder) -> dict[Path, Path]:
    """The image of each label file."""
    images = {}
    for path in folder.with_suffix({".txt"}):
        if path.name.lower() in CLASS_LISTS:
            continue
        if image := folder.image_for(path):
            images[path] = image
        elif yolo_text.holds_boxes(path):
            folder.note_stray(path, path.stem)
    return images


def read_entries(
    images: Mapping[Path, Path], lists: ClassLists, proposed: Mapping[Path, Entry]
) -> Iterator[Entry]:
    """From `label_files` and `class_lists`. `proposed` is what a model first wrote, by image."""
    lists_for = cache(lambda folder: _lists_for(folder, lists))
    for path, image in images.items():
        current, *earlier = lists_for(path.parent)
        size = upright_size(image)
        boxes = within(yolo_text.read_boxes(path, size, len(current)), size)
        entry = Entry(path, current, LabelledImage(image, boxes))
        # A file that LabelImg has not saved again still has the numbers that we wrote.
        for classes in earlier if image in proposed else ():
            fits = boxes.label.max(initial=0) < len(classes)
            if fits and agree(replace(entry, classes=classes), proposed[image]):
                entry = replace(entry, classes=classes)
        yield entry


def listed_classes(lists: ClassLists, labels: Labels) -> tuple[str, ...]:
    """The data set's classes in its own order: those of its outermost list, then any others that
    are used. That leaves out the dogs and cats with which LabelImg starts a list."""
    outermost = min(lists, key=lambda path: (len(path.parts), path.name.lower() == LABELIMG_LIST))
    return *lists[outermost], *labels.used_classes()


def write_lists(root: Path, images: Sequence[Path], classes: Sequence[str]) -> None:
    """Writes what LabelImg and CVAT's "YOLO 1.1" need beside the labels of `images`."""
    for path in images[0].with_name(LABELIMG_LIST), root / "obj.names":
        yolo_text.write_class_names(path, classes)
    texts = {
        "train.txt": "".join(f"data/{image.relative_to(root).as_posix()}\n" for image in images),
        "obj.data": f"classes = {len(classes)}\ntrain = data/train.txt\nnames = data/obj.names\n",
    }
    for name, text in texts.items():
        with whole_file(root / name) as scratch:
            scratch.write_text(text, encoding="utf-8")


def _lists_for(folder: Path, lists: ClassLists) -> list[tuple[str, ...]]:
    """The class names for a folder of labels, and then those of any list that they replaced."""
    above = [path for path in lists if folder.is_relative_to(path.parent)] or list(lists)
    beside = [path for path in above if path.parent == folder]
    rewritten = next((path for path in beside if path.name.lower() == LABELIMG_LIST), None)
    if rewritten:
        stale = [path for path in above if not _compatible(lists[path], lists[rewritten])]
        if stale:
            log.warning(
                "%s and %s number the classes differently. Reading the labels by the first, which "
                "LabelImg rewrites whenever it saves one.",
                rewritten,
                stale[0],
            )
        fitting = [lists[path] for path in above if path not in stale]
        return [max(fitting, key=len), *(lists[path] for path in stale)]

    by_nearness = defaultdict(list)
    for path in above:
        by_nearness[len(set(path.parents) & {folder, *folder.parents})].append(path)
    longest, *others = sorted(by_nearness[max(by_nearness)], key=lambda path: -len(lists[path]))
    for path in others:
        if not _compatible(lists[longest], lists[path]):
            raise AgricountError(
                f"{longest} and {path} number the classes differently. Remove the one that the "
                f"labels in {folder} do not follow."
            )
    return [lists[longest]]


def _compatible(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lists give each number that they share the same class."""
    return all(a.casefold() == b.casefold() for a, b in zip(first, second, strict=False))
