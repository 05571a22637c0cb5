"""COCO: one JSON file for a data set, or one for each of its splits."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from agricount.labels.folders import DataFolder
from agricount.labels.labelled import UNSURE_CLASS, Entry
from agricount.labels.pixel_boxes import NamedBox, checked_entry
from agricount.labels.splits import split_named
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text

log = logging.getLogger(__name__)

MAX_FILE_MB = 512


def read_entries(folder: DataFolder) -> Iterator[Entry]:
    """An entry's image has the split that its file is named for."""
    for path in folder.with_suffix({".json"}):
        try:
            data = json.loads(read_text(path, MAX_FILE_MB))
            _refuse_other_tools(data, path)
            is_coco = isinstance(data, dict) and "annotations" in data
            if is_coco and not path.name.startswith("captions_"):
                yield from _entries(data, path, folder)
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise AgricountError(f"{path} is not valid COCO: {error!r}.") from error


def _refuse_other_tools(data: Any, path: Path) -> None:
    """To pass over such a file would make its image background."""
    first = data[0] if isinstance(data, list) and data else None
    if isinstance(first, dict) and {"image", "annotations"} <= set(first):
        raise AgricountError(f"{path} is in CreateML's format. Save it as YOLO or Pascal VOC.")
    if isinstance(data, dict) and {"shapes", "imagePath"} <= set(data):
        raise AgricountError(f"{path} is in LabelMe's format. Export it as YOLO, VOC or COCO.")


def _entries(data: dict[str, Any], path: Path, folder: DataFolder) -> Iterator[Entry]:
    # Some tools write an id as a number in one place and as text in another.
    names = {str(item["id"]): str(item["name"]) for item in data["categories"]}
    boxes: dict[str, list[NamedBox]] = {str(item["id"]): [] for item in data["images"]}
    crowds = 0
    for item in data["annotations"]:
        is_crowd = int(item.get("iscrowd") or 0)
        name = UNSURE_CLASS if is_crowd else names[str(item["category_id"])]
        box = NamedBox(name, _corners(item), f"annotation {item.get('id')}")
        boxes[str(item["image_id"])].append(box)
        crowds += is_crowd
    if crowds:
        log.warning("%s has %d `iscrowd` regions, which are left out as unsure.", path, crowds)

    likely_folder = path.parent / path.stem.removeprefix("instances_")
    for item in data["images"]:
        name = item["file_name"].replace("\\", "/").lstrip("/")
        if image := folder.image_for(likely_folder / name):
            size = int(float(item.get("width") or 0)), int(float(item.get("height") or 0))
            entry = checked_entry(path, image, size, boxes[str(item["id"])])
            yield replace(entry, image=replace(entry.image, split=split_named(path.stem)))
        else:
            folder.note_stray(path, name)


def _corners(annotation: dict[str, Any]) -> list[float]:
    """The annotation's box as xyxy or, if it has none, the box round its polygons."""
    if annotation.get("bbox"):
        x, y, width, height = map(float, annotation["bbox"])
        return [x, y, x + width, y + height]
    outline = np.array([v for ring in annotation["segmentation"] for v in ring], float)
    outline = outline.reshape(-1, 2)
    return [*outline.min(axis=0).tolist(), *outline.max(axis=0).tolist()]
