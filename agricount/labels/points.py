"""Point labels: `points.csv`, with `image, x, y, class`, and a review's `patches.csv` beside it."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from agricount.geometry.boxes import Boxes
from agricount.labels.folders import DataFolder, same_name, upright_size
from agricount.labels.labelled import UNSURE_CLASS, Entry, LabelledImage, Scale
from agricount.labels.pixel_boxes import are_inside
from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.sheets import Row, read_numbers, read_sheet

log = logging.getLogger(__name__)

POINTS_FILE, PATCHES_FILE, PROPOSED_FILE = "points.csv", "patches.csv", "proposed.csv"
MAX_FILE_MB = 64
COLUMNS = ["image", "x", "y", "class"]
YES, NO = {"1", "1.0", "true", "yes", "y", "x", "checked"}, {"", "0", "0.0", "false", "no", "n"}
FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # what `write_csv` puts before such a name


def read_points(path: Path) -> pd.DataFrame:
    """A row for each point, with COLUMNS and then any others of the file, as text.

    x and y are pixels of the upright image. A class that is typed in several letter cases takes
    its first spelling, and a point that is written twice is read once.
    """
    rows = [row for row in _rows(path, COLUMNS) if row.cells["x"] or row.cells["y"]]
    spellings = {UNSURE_CLASS: UNSURE_CLASS}
    classes = [_text(row, "class") for row in rows]
    columns: dict[str, object] = {
        "image": [image_name(row) for row in rows],
        "x": _coordinates(rows, "x"),
        "y": _coordinates(rows, "y"),
        "class": [spellings.setdefault(name.casefold(), name) for name in classes],
    }
    for name in rows[0].cells if rows else ():
        if name and name not in COLUMNS:
            columns[name] = [FORMULA_GUARD.sub("", row.cells[name]) for row in rows]
    points = pd.DataFrame(columns).astype({"image": object, "class": object})
    repeated = points.duplicated(["image", "x", "y"], keep="last")
    if repeated.any():
        log.warning("%s repeats %d points. Each counts once.", path, repeated.sum())
    return points[~repeated].reset_index(drop=True)


def write_points(path: Path, points: pd.DataFrame) -> None:
    """Writes COLUMNS first, with places to a hundredth of a pixel."""
    columns = list(dict.fromkeys([*COLUMNS, *points.columns]))
    write_csv(points.reindex(columns=columns).round({"x": 2, "y": 2}), path)


def checked_patches(path: Path) -> dict[str, Scale]:
    """The images that a patches.csv marks as checked, with their `gsd_mm` and `fruit_px`."""
    rows = _rows(path, ["image", "checked"])
    rows = [row for row in rows if is_checked(row.cells["checked"], row.place)]
    scales = map(Scale, optional_numbers(rows, "gsd_mm"), optional_numbers(rows, "fruit_px"))
    return dict(zip(map(image_name, rows), scales, strict=True))


def is_checked(text: str, place: str = PATCHES_FILE) -> bool:
    """Reads a `checked` cell. `place` is named in the error."""
    answer = text.strip().casefold()
    if answer not in YES | NO:
        raise AgricountError(f"{place}: checked is {text[:40]!r}. Write 1 or 0.")
    return answer in YES


def read_entries(folder: DataFolder) -> tuple[list[Entry], set[Path]]:
    """An entry for each image under a points.csv, and the review patches that are not checked."""
    entries: list[Entry] = []
    unchecked: set[Path] = set()
    sources = [path for path in folder.files if path.name.lower() == POINTS_FILE]
    for source in sources:
        images = [path for path in folder.images if _nearest(path, sources) == source]
        points, scales = read_points(source), dict.fromkeys(images, Scale())
        if (patches := source.with_name(PATCHES_FILE)).is_file():
            checked = checked_patches(patches)
            folded = {name.casefold() for name in checked}
            points = points[points["image"].map(str.casefold).isin(folded)]
            scales = {_image(folder, patches, name): scale for name, scale in checked.items()}
            unchecked |= set(images) - set(scales)
        paths = {name: _image(folder, source, name) for name in points["image"].unique()}
        by_image = dict(iter(points.groupby(points["image"].map(paths), sort=False)))
        for image in dict.fromkeys([*scales, *by_image]):
            own = by_image.get(image, points[:0])
            entries.append(checked_entry(source, image, own, scales.get(image, Scale())))
    return entries, unchecked


def checked_entry(source: Path, image: Path, points: pd.DataFrame, scale: Scale) -> Entry:
    """An image's points, as boxes of no size. They must lie inside it."""
    entry, size = _entry(source, image, points, scale), upright_size(image)
    boxes = entry.image.boxes
    if len(outside := boxes.centres[~are_inside(boxes.xyxy, size)]):
        raise AgricountError(
            f"{source} has a point at {outside[0].tolist()}, outside {image.name}, which is "
            f"{size[0]} by {size[1]} pixels when upright."
        )
    return replace(entry, image=replace(entry.image, boxes=boxes.clipped((0, 0, *size))))


def read_proposed(folder: DataFolder) -> dict[Path, Entry]:
    """What a model first marked in each image, where `predict` or `review` has kept that."""
    entries = (
        entry
        for source in folder.files
        if source.name == PROPOSED_FILE
        for entry in _proposed_entries(folder, source)
    )
    return {entry.image.path: entry for entry in entries}


def write_proposed(folder: Path, boxes: Mapping[Path, Boxes], classes: Sequence[str]) -> None:
    """Keeps the centres of what a model marked in each image, to tell later what was corrected."""
    rows = [
        (image.relative_to(folder).as_posix(), x, y, classes[label])
        for image, own in boxes.items()
        for (x, y), label in zip(own.centres, own.label, strict=True)
    ]
    write_points(folder / PROPOSED_FILE, pd.DataFrame(rows, columns=COLUMNS))


def _proposed_entries(folder: DataFolder, source: Path) -> Iterator[Entry]:
    for name, own in read_points(source).groupby("image"):
        if image := folder.image_for(source.parent / str(name)):
            yield _entry(source, image, own, Scale())


def _entry(source: Path, image: Path, points: pd.DataFrame, scale: Scale) -> Entry:
    bare = LabelledImage(image, Boxes(), points=True, scale=scale)
    xyxy = np.tile(points[["x", "y"]].to_numpy(float), 2)
    return Entry.from_names(source, bare, points["class"].tolist(), xyxy)


def _nearest(image: Path, sources: Sequence[Path]) -> Path | None:
    above = [source for source in sources if image.is_relative_to(source.parent)]
    return max(above, key=lambda source: len(source.parts), default=None)


def _image(folder: DataFolder, source: Path, name: str) -> Path:
    """The image that a row names. A namesake in another folder is not it."""
    image = folder.image_for(source.parent / name)
    if image and ("/" not in name or same_name(image.parent.name, Path(name).parent.name)):
        return image
    raise AgricountError(f"{source} names the image {name}, which is missing.")


def _rows(path: Path, columns: Sequence[str]) -> list[Row]:
    rows = read_sheet(path, columns, MAX_FILE_MB) if path.stat().st_size else []
    if missing := [name for name in columns if rows and name not in rows[0].cells]:
        raise AgricountError(f"{path} has no column {missing[0]}. It needs {', '.join(columns)}.")
    return rows


def optional_numbers(rows: Sequence[Row], column: str) -> list[float | None]:
    """A column's numbers, with None where a cell is empty or 0, or the column is missing."""
    filled = [row for row in rows if row.cells.get(column)]
    numbers = iter(read_numbers(filled, column, whole=False) if filled else [])
    return [(next(numbers) or None) if row.cells.get(column) else None for row in rows]


def _text(row: Row, column: str) -> str:
    if not row.cells[column]:
        raise AgricountError(f"{row.place}: the {column} is missing.")
    return FORMULA_GUARD.sub("", row.cells[column])


def image_name(row: Row) -> str:
    """A row's `image`, with forward slashes."""
    return _text(row, "image").replace("\\", "/").removeprefix("./")


def _coordinates(rows: Sequence[Row], column: str) -> np.ndarray:
    """A click can land just outside the image, so a coordinate may be negative."""
    if not rows:
        return np.empty(0)
    signs = [-1 if row.cells[column].startswith("-") else 1 for row in rows]
    unsigned = [replace(row, cells={column: row.cells[column].removeprefix("-")}) for row in rows]
    return np.multiply(signs, read_numbers(unsigned, column, whole=False))
