"""Labelled images in memory, whatever format they were read from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.runtime.files import fingerprint

UNSURE_CLASS = "unsure"
UNSURE = -1  # the label of what is neither fruit nor background, which losses and scores leave out


@dataclass(frozen=True)
class Scale:
    """What is known of an image's scale: millimetres per pixel, and a fruit's side in pixels."""

    gsd_mm: float | None = None
    fruit_px: float | None = None


@dataclass(frozen=True)
class LabelledImage:
    """`boxes` are in pixels of the upright image, and their labels index the set's classes.

    Where `points` is true, only their centres were labelled.
    """

    path: Path
    boxes: Boxes
    points: bool = False
    scale: Scale = Scale()
    split: str | None = None  # train, val, test or unlisted, where the data set says

    @property
    def fruit(self) -> Boxes:
        return sure(self.boxes)


@dataclass(frozen=True)
class Labels:
    """A set of images. `untouched` says that its labels are still those that a model wrote."""

    classes: tuple[str, ...]
    images: list[LabelledImage]
    untouched: bool = False

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> "Labels":
        classes = distinct_classes(name for part in parts for name in part.classes)
        images = [image for part in parts for image in part.renumbered(classes)]
        return cls(classes, images, any(part.untouched for part in parts))

    def with_classes(self, names: Iterable[str]) -> "Labels":
        """The same labels under a list of classes that has every one in use."""
        classes = distinct_classes(names)
        return replace(self, classes=classes, images=self.renumbered(classes))

    def used_classes(self) -> tuple[str, ...]:
        """The classes that have a label."""
        used = np.unique(Boxes.join(image.fruit for image in self.images).label)
        return tuple(self.classes[label] for label in used)

    def renamed(self, class_map: Mapping[str, str]) -> "Labels":
        """With new names for some classes. Those that get one name become one class."""
        mapped = replace(self, classes=mapped_classes(self.classes, class_map))
        return mapped.with_classes(mapped.classes)

    def has_points(self) -> bool:
        return any(image.points for image in self.images)

    def details(self) -> list[object]:
        """All that training takes from the labels, as plain values."""
        boxes = [(i.boxes.xyxy.tolist(), i.boxes.label.tolist(), i.scale) for i in self.images]
        return [self.classes, boxes]

    def fingerprint(self) -> str:
        """A card's `trained_on`. Old models have no other record, so it must stay as it is."""
        return fingerprint(
            [(image.path.name, image.boxes.xyxy.round(1).tolist()) for image in self.images]
        )

    def renumbered(self, classes: Sequence[str]) -> list[LabelledImage]:
        """The images, with labels that index `classes`. Letter case does not matter."""
        numbers = {name.casefold(): number for number, name in enumerate(classes)}
        numbers[UNSURE_CLASS] = UNSURE
        for name in self.used_classes():
            if name.casefold() not in numbers:
                raise ValueError(f"The class {name} is not among {classes}.")
        # UNSURE is -1, so it looks up the last entry, which is itself.
        lookup = np.array([*(numbers.get(n.casefold(), UNSURE) for n in self.classes), UNSURE])
        return [
            replace(image, boxes=replace(image.boxes, label=lookup[image.boxes.label]))
            for image in self.images
        ]


@dataclass(frozen=True)
class Entry:
    """What one file, the `source`, says of one image. Its labels index its own `classes`."""

    source: Path
    classes: tuple[str, ...]
    image: LabelledImage

    @classmethod
    def from_names(
        cls, source: Path, image: LabelledImage, names: Sequence[str], xyxy: np.ndarray
    ) -> "Entry":
        classes, labels = np.unique(np.array(names, str), return_inverse=True)
        boxes = Boxes(xyxy, np.ones(len(xyxy)), labels)
        return cls(source, tuple(classes.tolist()), replace(image, boxes=boxes))

    def names(self) -> list[str]:
        """The class of each box, in lower case."""
        return [self.classes[label].casefold() for label in self.image.boxes.label]


def sure(boxes: Boxes) -> Boxes:
    """The boxes that are not UNSURE."""
    return boxes[boxes.label != UNSURE]


def distinct_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Each class once, as it was first spelt. `unsure` is not a class."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(name.casefold(), name)
    return tuple(name for key, name in spellings.items() if key != UNSURE_CLASS)


def mapped_classes(names: Iterable[str], class_map: Mapping[str, str]) -> tuple[str, ...]:
    """Each name's entry in `class_map`, whatever its letter case, or else the name itself."""
    folded = {old.casefold(): new for old, new in class_map.items()}
    return tuple(folded.get(name.casefold(), name) for name in names)
