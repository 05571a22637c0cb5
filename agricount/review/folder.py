"""A review's folder: its patches, the points on them, and a few notes.

The files are the only state. Each change reads them as they are now and writes them at once, so
a second tab, a second server or a script loses nothing.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import filelock
import pandas as pd
from pydantic import Field

from agricount.labels.points import (
    COLUMNS,
    PATCHES_FILE,
    POINTS_FILE,
    PROPOSED_FILE,
    read_points,
    write_points,
)
from agricount.review.patches import Patch, read_patches, write_patches
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import whole_file
from agricount.runtime.validation import Checked

ENDING = ".review"
NOTES_FILE = "review.json"
SAME_POINT_PX = 0.02  # points.csv keeps hundredths of a pixel


class Mark(NamedTuple):
    """A point on a patch, in the patch's pixels."""

    x: float
    y: float
    name: str  # its class


class RasterFrame(Checked):
    """Where an orthomosaic's pixels lie, so that the estimate does not need the raster."""

    size: tuple[int, int]
    transform: tuple[float, float, float, float, float, float]
    crs: str


class Notes(Checked):
    """What a review remembers beside its two tables."""

    format_version: Literal[1] = 1
    seed: int = 0
    proposed_from: str = ""  # the state of the detections that the untouched dots show
    rasters: dict[str, RasterFrame] = Field(default_factory=dict)  # by photo key
    # Plain photos have no survey to remember these:
    model: str | None = None  # from the folder, if it is inside it
    gsd_mm: float | None = None
    fruit_px: float | None = None
    classes: tuple[str, ...] = ()


def folder_for(input: Path) -> Path:
    """out.gpkg has out.review, and photos/ has photos.review."""
    named = input if input.name not in ("", "..") else input.resolve()
    return named.with_name((named.name if named.is_dir() else named.stem) + ENDING)


class ReviewFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = filelock.FileLock(path / ".lock")
        self._parsed: dict[str, tuple[bytes, Any]] = {}

    def patches(self) -> list[Patch]:
        return self._read(PATCHES_FILE, read_patches) or []

    def points(self) -> pd.DataFrame:
        points = self._read(POINTS_FILE, read_points)
        if points is None and any(patch.checked for patch in self.patches()):
            raise AgricountError(
                f"{self.path / POINTS_FILE} is missing, though patches are checked. Put it back."
            )
        return _table({}) if points is None else points

    def marks(self) -> dict[str, list[Mark]]:
        """The points of each image that has any."""
        return _by_image(self.points())

    def notes(self) -> Notes:
        return self._read(NOTES_FILE, lambda path: Notes.parse(path.read_text("utf-8"), path)) or (
            Notes()
        )

    def untouched(self) -> set[str]:
        """The images that are not checked, and still show just what the detector proposed."""
        marks, proposed = self.marks(), _by_image(self._proposed())
        return {
            patch.image
            for patch in self.patches()
            if not patch.checked
            and set(marks.get(patch.image, [])) == set(proposed.get(patch.image, []))
        }

    def next_number(self) -> int:
        """A number for a new image, which no file, patch or leftover point has had."""
        names = [*self.points()["image"].unique(), *(patch.image for patch in self.patches())]
        names += [path.name for path in self.path.glob("patches/*")]
        numbers = (re.search(r"(\d{1,9})\.jpg$", name) for name in names)
        return max((int(found[1]) for found in numbers if found), default=0) + 1

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds off other threads and servers. It may be nested."""
        self.path.mkdir(exist_ok=True)
        with self._lock:
            yield

    def note(self, **changes: Any) -> None:
        with self.locked():
            notes = Notes.parse(dict(self.notes()) | changes, self.path / NOTES_FILE)
            if notes != self.notes():
                with whole_file(self.path / NOTES_FILE) as draft:
                    draft.write_text(notes.model_dump_json(indent=2), "utf-8")

    def propose(self, marks: Mapping[str, Sequence[Mark]]) -> None:
        """Puts the detector's dots on those images, in place of any points."""
        with self.locked():
            for name, old in (POINTS_FILE, self.points()), (PROPOSED_FILE, self._proposed()):
                write_points(
                    self.path / name, pd.concat([old[~old["image"].isin(marks)], _table(marks)])
                )

    def write_patches(self, patches: Sequence[Patch]) -> None:
        write_patches(self.path / PATCHES_FILE, patches)

    def edit(
        self, image: str, add: Sequence[Mark], remove: Sequence[Mark], checked: bool | None
    ) -> None:
        """Changes one patch. Making the same change twice does no harm."""
        with self.locked():
            patches = self.patches()
            if image not in {patch.image for patch in patches}:
                raise AgricountError(f"{image} is no longer in {PATCHES_FILE}.")
            if add or remove:
                points = self.points()
                for mark in (*remove, *add):
                    gaps = (points["x"] - mark.x).abs() + (points["y"] - mark.y).abs()
                    points = points[(points["image"] != image) | (gaps > SAME_POINT_PX)]
                write_points(self.path / POINTS_FILE, pd.concat([points, _table({image: add})]))
            if checked is not None:
                self.write_patches(
                    [replace(p, checked=checked) if p.image == image else p for p in patches]
                )

    def _proposed(self) -> pd.DataFrame:
        points = self._read(PROPOSED_FILE, read_points)
        return _table({}) if points is None else points

    def _read(self, name: str, parse: Callable[[Path], Any]) -> Any:
        """The parsed file, or None if there is none. It is parsed again only when it changes."""
        path = self.path / name
        if not path.exists():
            return None
        content = path.read_bytes()
        known = self._parsed.get(name)
        if known is None or known[0] != content:
            known = self._parsed[name] = content, parse(path)
        return known[1]


def _table(marks: Mapping[str, Sequence[Mark]]) -> pd.DataFrame:
    rows = [(image, *mark) for image, some in marks.items() for mark in some]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"x": float, "y": float})


def _by_image(points: pd.DataFrame) -> dict[str, list[Mark]]:
    marks: dict[str, list[Mark]] = {}
    for image, x, y, name in zip(*(points[column].tolist() for column in COLUMNS), strict=True):
        marks.setdefault(image, []).append(Mark(x, y, name))
    return marks
