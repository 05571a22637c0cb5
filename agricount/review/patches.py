"""patches.csv: where each patch was cut, its chance of being drawn, and whether it is checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from agricount.geometry.boxes import Window
from agricount.labels.points import FORMULA_GUARD, image_name, is_checked, optional_numbers
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row, read_sheet

GUESSED_FRUIT_PX = 24  # for a new crop, until the user says


@dataclass(frozen=True)
class Patch:
    """A row of patches.csv. Places are pixels of the photo. A number that is not known is 0.

    Only fruit in the cell counts. The image adds a rim, so that no such fruit is cut in half.
    A row that someone added by hand has no `drawn_from`, and serves for training alone.
    """

    image: str
    photo: str
    x0: int
    y0: int
    width: int
    height: int
    checked: bool
    block: str
    cell_x0: int
    cell_y0: int
    cell_x1: int
    cell_y1: int
    draw: int  # which draw picked the cell, from 1
    one_in: float  # one draw in so many picks this cell
    fruit_px: float  # the side of a typical fruit
    gsd_mm: float
    photo_key: str  # from the photo's content
    drawn_from: str  # the survey as it was then
    photos: int  # how many photos that survey had
    other_columns: dict[str, str] = field(default_factory=dict, hash=False)  # the user's own

    @property
    def side_px(self) -> float:
        """The side of a typical fruit, or a guess at it."""
        return self.fruit_px or GUESSED_FRUIT_PX

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x0 + self.width / 2, self.y0 + self.height / 2])

    def overlaps(self, other: "Patch") -> bool:
        """Whether the two cells share pixels, as those of two reviews of one flight can."""
        return self.photo_key == other.photo_key and windows_overlap(self.cell, other.cell)

    def shows(self, x: float, y: float) -> bool:
        """Whether a fruit whose middle is at that pixel of the patch can show on it."""
        slack = self.side_px
        return -slack <= x <= self.width + slack and -slack <= y <= self.height + slack

    @property
    def window(self) -> Window:
        return self.x0, self.y0, self.x0 + self.width, self.y0 + self.height

    @property
    def cell(self) -> Window:
        return self.cell_x0, self.cell_y0, self.cell_x1, self.cell_y1


COLUMN_TYPES = {item.name: item.type for item in fields(Patch) if item.name != "other_columns"}
NEVER_ZERO = "width", "height", "cell_x1", "cell_y1", "draw", "one_in", "photos"


def windows_overlap(a: Window, b: Window) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def read_patches(path: Path) -> list[Patch]:
    rows = read_sheet(path, ["image", "checked"])
    if missing := [name for name in COLUMN_TYPES if rows and name not in rows[0].cells]:
        raise AgricountError(
            f"{path} has lost its column {missing[0]}. Put it back: the estimate needs it."
        )
    columns = {name: _column(rows, name, kind) for name, kind in COLUMN_TYPES.items()}
    patches = []
    for number, row in enumerate(rows):
        others = {name: _cell_text(row, name) for name in row.cells if name and name not in columns}
        patch = Patch(**{k: values[number] for k, values in columns.items()}, other_columns=others)
        _require_sound(patch, row.place)
        patches.append(patch)
    if twins := [name for name, count in Counter(columns["image"]).items() if count > 1]:
        raise AgricountError(f"{path} has two rows for {twins[0]}. Remove one.")
    return patches


def write_patches(path: Path, patches: Sequence[Patch]) -> None:
    rows = [asdict(patch) for patch in patches]
    for row in rows:
        unknown = {name: None for name in ("gsd_mm", "fruit_px") if not row[name]}
        row |= row.pop("other_columns") | unknown | {"checked": int(row["checked"])}
    write_csv(pd.DataFrame(rows, columns=None if rows else list(COLUMN_TYPES)), path, digits=14)


def _column(rows: Sequence[Row], name: str, kind: Any) -> list[Any]:
    if name == "image":
        return [image_name(row) for row in rows]
    if kind is bool:
        return [is_checked(row.cells[name], row.place) for row in rows]
    if kind is str:
        return [_cell_text(row, name) for row in rows]
    return [kind(number or 0) for number in optional_numbers(rows, name)]


def _cell_text(row: Row, name: str) -> str:
    return FORMULA_GUARD.sub("", row.cells[name])


def _require_sound(patch: Patch, place: str) -> None:
    image = PurePosixPath(patch.image)
    if image.is_absolute() or ".." in image.parts or ":" in patch.image:
        raise AgricountError(f"{place}: the image must be a path inside the review's folder.")
    if patch.drawn_from and (blank := [name for name in NEVER_ZERO if not getattr(patch, name)]):
        raise AgricountError(f"{place}: {blank[0]} is missing, and the estimate needs it.")
