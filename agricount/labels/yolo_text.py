"""YOLO text: a file per image with `class cx cy w h [confidence]`, and `classes.txt`.

A row may also be a polygon, `class x1 y1 x2 y2 x3 y3 ... [confidence]`, which is read as its box.
"""

import logging
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agricount.detection.cluster_nmf import overlapping_pairs
from agricount.geometry.boxes import Boxes
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text
from agricount.runtime.outputs import whole_file

log = logging.getLogger(__name__)

MAX_FILE_MB = 32
SAME_BOX_IOU = 0.95  # two fruit never overlap so much, but one box saved to fewer digits does
SAME_DETECTION_IOU = 0.8  # for boxes with a confidence, which two runs of a detector may append
ROW_START = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\.0+)?([ \t]+-?[01]?\.?\d[\d.eE+-]*){4}")
ROUNDING_SLACK = 0.02  # of the image's side: nearer than this, a stray coordinate is clipped


def read_class_names(path: Path) -> tuple[str, ...]:
    names = tuple(line.strip() for line in read_text(path, 1).strip().splitlines())
    if not names or not all(names):
        raise AgricountError(f"{path} must name one class on each line, with no empty lines.")
    return names


def read_boxes(path: Path, size: Sequence[int], class_count: int) -> Boxes:
    """A file's boxes, each once, in pixels of an image of `size` (width, height), unclipped."""
    rows = []
    for number, line in enumerate(read_text(path, MAX_FILE_MB).splitlines(), 1):
        if fields := line.split():
            try:
                rows.append(_parse(fields, class_count))
            except ValueError as error:
                raise AgricountError(f"{path}, line {number}: {error}.") from error
    table = np.array(rows).reshape(-1, 6)
    centres, sizes = table[:, 1:3].clip(0, 1) * size, table[:, 3:5] * size
    return without_repeats(Boxes.around(centres, sizes, table[:, 5], table[:, 0].astype(int)), path)


def holds_boxes(path: Path) -> bool:
    """Whether a text file starts as a label file does, and so is not a list or a README."""
    with path.open("rb") as stream:
        return bool(ROW_START.match(stream.read(1024)))


def without_repeats(boxes: Boxes, source: Path) -> Boxes:
    """The most confident of each set of boxes that are in one place, whatever their classes."""
    strongest_first = np.argsort(-boxes.confidence, kind="stable")
    # Exact copies go first, since a thousand of them would make half a million pairs.
    firsts = np.unique(boxes.xyxy[strongest_first], axis=0, return_index=True)[1]
    rows = np.sort(strongest_first[firsts])
    same_iou = SAME_DETECTION_IOU if (boxes.confidence < 1).any() else SAME_BOX_IOU
    rows = np.delete(rows, overlapping_pairs(boxes[rows], same_iou)[1])
    if len(rows) < len(boxes):
        log.warning("%s repeats %d boxes. Each counts once.", source, len(boxes) - len(rows))
    return boxes[rows]


def _parse(fields: list[str], class_count: int) -> list[float]:
    """The class, cx, cy, w, h and confidence of a row."""
    if len(fields) < 5:
        raise ValueError(f"expected `class cx cy w h [confidence]`, found {len(fields)} values")
    label, *values = map(float, fields)
    if not (label.is_integer() and 0 <= label < class_count):
        raise ValueError(f"class {fields[0]} is not one of the {class_count} named classes")
    is_box = len(values) < 6
    if not math.isfinite(sum(values)) or (is_box and min(values[2:4]) < 0):
        raise ValueError("a value is not finite, or a size is negative")
    if min(values) < -ROUNDING_SLACK or max(values) > 1 + ROUNDING_SLACK:
        raise ValueError("values must be shares from 0 to 1, not pixels or percentages")
    confidence = values.pop() if len(values) % 2 else 1.0
    if is_box:
        return [label, *values, confidence]
    x0, y0, x1, y1 = min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    return [label, (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, confidence]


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
