"""Where labels and images came from, so that a model never vouches for itself."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import Entry
from agricount.labels.matching import match_points
from agricount.runtime.files import file_hash

DIGEST_DIGITS = 16
ROUNDING_PX = 1.0  # how far a label moves when it is saved in whole pixels
CONVERSION_PX = 2.0  # and when it also passes between formats that count pixels from 0 and from 1
UNTOUCHED_SHARE = 0.97
FEWEST_LABELS = 10  # with fewer, a model may simply be right about them all
OWN_LABELS_WARNING = (
    "These labels look like a model's own detections, untouched. Scores against them flatter "
    "that model and those trained from it, and training on them repeats its mistakes. Correct "
    "them first."
)


def image_digest(path: Path) -> str:
    """Names an image by its content, as a model's card lists it."""
    return file_hash(path)[:DIGEST_DIGITS]


def agree(first: Entry, second: Entry) -> bool:
    """Whether two files put the same classes in the same places of an image."""
    ours, theirs = first.image.boxes, second.image.boxes
    rows, other_rows = match_points(ours.centres, theirs.centres, CONVERSION_PX)
    if not len(rows) == len(ours) == len(theirs):
        return False
    return bool((np.array(first.names())[rows] == np.array(second.names())[other_rows]).all())


def are_untouched(labels: Sequence[Boxes], found: Sequence[Boxes], confidence: float = 0) -> bool:
    """Whether each image's labels are just what a model found there at `confidence`.

    No person marks fruit within a pixel of where a model does, time after time. `found` may go
    below `confidence`, since engines differ a little on the boxes near it.
    """
    pairs = zip(labels, found, strict=True)
    same = sum(len(match_points(a.centres, b.centres, ROUNDING_PX)[0]) for a, b in pairs)
    counted = sum(int((boxes.confidence >= confidence).sum()) for boxes in found)
    return same >= max(FEWEST_LABELS, UNTOUCHED_SHARE * max(sum(map(len, labels)), counted))
