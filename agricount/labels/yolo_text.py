"""YOLO text: a file per image with `class cx cy w h [confidence]`, and `classes.txt`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text
from agricount.runtime.outputs import whole_file

MAX_FILE_MB = 32
ROUNDING_SLACK = 0.02  # of the image's side: nearer than this, a stray coordinate is clipped


def read_class_names(path: Path) -> tuple[str, ...]:
    names = tuple(line.strip() for line in read_text(path, 1).strip().splitlines())
    if not names or not all(names):
        raise AgricountError(f"{path} must name one class on each line, with no empty lines.")
    return names


def read_boxes(path: Path, size: Sequence[int], class_count: int) -> Boxes:
    """In pixels of an image of `size` (width, height). Boxes are not clipped to it."""
    rows = []
    for number, line in enumerate(read_text(path, MAX_FILE_MB).splitlines(), 1):
        if fields := line.split():
            try:
                rows.append(_parse(fields, class_count))
            except ValueError as error:
                raise AgricountError(f"{path}, line {number}: {error}.") from error
    table = np.array(rows).reshape(-1, 6)
    centres, sizes = table[:, 1:3].clip(0, 1) * size, table[:, 3:5] * size
    return Boxes.around(centres, sizes, table[:, 5], table[:, 0].astype(int))


def _parse(fields: list[str], class_count: int) -> list[float]:
    if len(fields) not in (5, 6):
        raise ValueError(f"expected `class cx cy w h [confidence]`, found {len(fields)} values")
    label, x, y, width, height, confidence = [*map(float, fields), 1.0][:6]
    if not (label.is_integer() and 0 <= label < class_count):
        raise ValueError(f"class {fields[0]} is not one of the {class_count} named classes")
    values = [x, y, width, height, confidence]
    if not math.isfinite(sum(values)) or min(width, height) < 0:
        raise ValueError("a value is not finite, or a size is negative")
    if min(values) < -ROUNDING_SLACK or max(values) > 1 + ROUNDING_SLACK:
        raise ValueError("values must be shares from 0 to 1, not pixels or percentages")
    return [label, *values]


def write_boxes(
    path: Path, boxes: Boxes, size: Sequence[int], with_confidence: bool = True
) -> None:
    table = np.column_stack(
        [boxes.label, boxes.centres / size, boxes.sizes / size, boxes.confidence]
    )
    columns = 6 if with_confidence else 5
    with whole_file(path) as scratch:
        np.savetxt(scratch, table[:, :columns], "%d" + " %.6f" * (columns - 1))


def write_class_names(path: Path, classes: Sequence[str]) -> None:
    with whole_file(path) as scratch:
        scratch.write_text("\n".join(classes) + "\n", encoding="utf-8")
