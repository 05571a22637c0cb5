"""Reads YOLO, Pascal VOC and COCO labels, as LabelImg, CVAT and Roboflow lay them out."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import yaml

from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import yolo_text
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files, fingerprint, read_text

MAX_COCO_MB = 512
CLASS_LISTS = "classes.txt", "obj.names", "_darknet.labels"
NamedBox = tuple[str, list[float], str]  # class, xyxy, and where it is written


@dataclass(frozen=True)
class LabelledImage:
    """Boxes are in pixels of the upright image, and index the data set's classes."""

    path: Path
    boxes: Boxes


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    images: list[LabelledImage]

    def fingerprint(self) -> str:
        return fingerprint(
            [(image.path.name, image.boxes.xyxy.round(1).tolist()) for image in self.images]
        )

    def renumbered(self, classes: Sequence[str]) -> list[LabelledImage]:
        numbers = np.array([classes.index(name) for name in self.classes], int)
        return [
            replace(image, boxes=replace(image.boxes, label=numbers[image.boxes.label]))
            for image in self.images
        ]


def read_labels(root: Path) -> Labels:
    """Every image under `root`. One that has no labels is background."""
    images = find_files(root, pixels.IMAGE_SUFFIXES)
    if not images:
        raise AgricountError(f"{root} holds no images.")
    index = _ImageIndex(images)
    named = [*_voc_files(root, index), *_coco_files(root, index)]
    labels = _from_named(named) if named else _from_yolo(root, index)
    found: dict[Path, Boxes] = {}
    for image in labels.images:
        if found.setdefault(image.path, image.boxes) is not image.boxes:
            raise AgricountError(f"{image.path} is labelled in two files. Keep one of them.")
    if not any(map(len, found.values())):
        raise AgricountError(f"{root} holds no YOLO, Pascal VOC or COCO boxes for its images.")
    return Labels(
        labels.classes, [LabelledImage(path, found.get(path, Boxes())) for path in images]
    )


def fruitless(root: Path) -> Labels:
    images = find_files(root, pixels.IMAGE_SUFFIXES)
    return Labels((), [LabelledImage(path, Boxes()) for path in images])


class _ImageIndex:
    def __init__(self, images: list[Path]) -> None:
        self.by_stem = defaultdict(list)
        for path in images:
            self.by_stem[path.stem.casefold()].append(path)

    def find(self, label_path: Path) -> Path | None:
        """The image of that stem whose folders are most like the label's."""
        namesakes = self.by_stem.get(label_path.stem.casefold(), [])
        likeness = [len(set(path.parts[:-1]) & set(label_path.parts)) for path in namesakes]
        if likeness.count(max(likeness, default=0)) > 1:
            raise AgricountError(f"{label_path} could belong to {namesakes[0]} or {namesakes[1]}.")
        return namesakes[int(np.argmax(likeness))] if namesakes else None

    def require(self, label_path: Path, source: Path) -> Path:
        if image := self.find(label_path):
            return image
        raise AgricountError(f"{source} labels the image {label_path.stem}, which is missing.")


def _frame(path: Path) -> tuple[tuple[int, int], int]:
    with pixels.naming(path), pixels.open_image(path) as image:
        return image.size, pixels.orientation_of(image)


def _tidy(boxes: Boxes, size: tuple[int, int]) -> Boxes:
    boxes = boxes.clipped((0, 0, *size))
    return boxes[boxes.sizes.min(axis=1) > 0]


def _from_yolo(root: Path, index: _ImageIndex) -> Labels:
    classes, images = _yolo_classes(root), []
    for path in find_files(root, {".txt"}):
        if image := index.find(path):
            size = pixels.upright_size(*_frame(image))
            boxes = yolo_text.read_boxes(path, size, len(classes))
            images.append(LabelledImage(image, _tidy(boxes, size)))
    return Labels(classes, images)


def _yolo_classes(root: Path) -> tuple[str, ...]:
    for path in find_files(root, {".yaml", ".yml"}):
        try:
            names = yaml.safe_load(read_text(path, 1))["names"]
            if isinstance(names, dict):
                names = [names[number] for number in range(len(names))]
            return tuple(map(str, [names] if isinstance(names, str) else names))
        except yaml.YAMLError as error:
            raise AgricountError(f"{path} is not valid YAML: {error}") from error
        except (KeyError, TypeError):
            continue
    for path in find_files(root, {os.path.splitext(name)[1] for name in CLASS_LISTS}):
        if path.name.lower() in CLASS_LISTS:
            return yolo_text.read_class_names(path)
    raise AgricountError(
        f"{root} has no Pascal VOC or COCO labels, and neither a classes.txt nor a data.yaml "
        "with `names` for YOLO labels."
    )


@dataclass(frozen=True)
class _NamedLabels:
    image: Path
    source: Path
    stated_size: tuple[int, int]
    boxes: list[NamedBox]


def _voc_files(root: Path, index: _ImageIndex) -> Iterator[_NamedLabels]:
    for path in find_files(root, {".xml"}):
        try:
            tree = ElementTree.fromstring(read_text(path, yolo_text.MAX_FILE_MB))
            if tree.tag != "annotation":
                continue
            width, height = (
                int(float(tree.findtext(f"size/{k}") or 0)) for k in ("width", "height")
            )
            corners = "xmin", "ymin", "xmax", "ymax"
            boxes = [
                (
                    (item.findtext("name") or "").strip(),
                    [float(item.findtext(f"bndbox/{key}") or "nan") for key in corners],
                    f"object {number}",
                )
                for number, item in enumerate(tree.iterfind("object"), 1)
            ]
        except (ElementTree.ParseError, ValueError, OverflowError) as error:
            raise AgricountError(f"{path} is not valid Pascal VOC: {error}.") from error
        yield _NamedLabels(index.require(path, path), path, (width, height), boxes)


def _coco_files(root: Path, index: _ImageIndex) -> Iterator[_NamedLabels]:
    for path in find_files(root, {".json"}):
        try:
            data = json.loads(read_text(path, MAX_COCO_MB))
            if not isinstance(data, dict) or "annotations" not in data:
                continue
            names = {item["id"]: str(item["name"]) for item in data["categories"]}
            boxes: dict[int, list[NamedBox]] = {image["id"]: [] for image in data["images"]}
            for item in data["annotations"]:
                x, y, width, height = map(float, item["bbox"])
                box = [x, y, x + width, y + height]
                place = f"annotation {item.get('id')}"
                boxes[item["image_id"]].append((names[item["category_id"]], box, place))
            split = path.stem.removeprefix("instances_")
            for image in data["images"]:
                hint = path.parent / split / image["file_name"].replace("\\", "/")
                size = int(image.get("width", 0)), int(image.get("height", 0))
                yield _NamedLabels(index.require(hint, path), path, size, boxes[image["id"]])
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise AgricountError(f"{path} is not valid COCO: {error!r}.") from error


def _from_named(files: list[_NamedLabels]) -> Labels:
    classes = sorted({name for labels in files for name, _, _ in labels.boxes})
    images = []
    for labels in files:
        stored, orientation = _frame(labels.image)
        upright = pixels.upright_size(stored, orientation)
        size = labels.stated_size if all(labels.stated_size) else upright
        if size not in (upright, stored):
            raise AgricountError(
                f"{labels.source} is for an image of {size}, but {labels.image} is {upright}."
            )
        slack = np.tile(size, 2) * yolo_text.ROUNDING_SLACK
        for name, xyxy, place in labels.boxes:
            inside = ((-slack <= xyxy) & (xyxy <= np.tile(size, 2) + slack)).all()
            if not (name and inside and xyxy[0] <= xyxy[2] and xyxy[1] <= xyxy[3]):
                raise AgricountError(
                    f"{labels.source}, {place}: {name!r} at {xyxy} is no named box inside "
                    "the image."
                )
        boxes = Boxes(
            np.array([xyxy for _, xyxy, _ in labels.boxes]).reshape(-1, 4),
            np.ones(len(labels.boxes)),
            np.array([classes.index(name) for name, _, _ in labels.boxes], int),
        )
        if size != upright:  # the labelling tool ignored the EXIF turn
            boxes = pixels.to_upright(boxes, stored, orientation)
        images.append(LabelledImage(labels.image, _tidy(boxes, upright)))
    return Labels(tuple(classes), images)
