"""A review's folder: its patches, the points on them, and a few notes.

The files are the only state. Each change reads them as they are now and writes them at once, so
a second tab, a second server or a script loses nothing.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import pandas as pd

from agricount.labels.points import (
    COLUMNS,
    PATCHES_FILE,
    POINTS_FILE,
    PROPOSED_FILE,
    read_points,
    write_points,
)
from agricount.review.notes import Notes
from agricount.review.patches import Patch, read_patches, write_patches
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text
from agricount.runtime.outputs import whole_file

ENDING = ".review"
NOTES_FILE = "review.json"
SAME_POINT_PX = 0.02  # points.csv keeps hundredths of a pixel


class Mark(NamedTuple):
    """A point on a patch, in the patch's pixels."""

    x: float
    y: float
    name: str  # its class


def folder_for(input: Path) -> Path:
    """out.gpkg has out.review, and photos/ has photos.review."""
    named = input if input.name not in ("", "..") else input.resolve()
    return named.with_name((named.name if named.is_dir() else named.stem) + ENDING)


class ReviewFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = filelock.FileLock(path / ".lock")
        self._drawing_lock = filelock.FileLock(path / ".drawing.lock")
        self._parsed: dict[str, tuple[bytes, Any]] = {}

    def patches(self) -> list[Patch]:
        return self._read(PATCHES_FILE, read_patches) or []

    def patch(self, image: str) -> Patch:
        for patch in self.patches():
            if patch.image == image:
                return patch
        raise AgricountError(f"{image} is not in {self.path / PATCHES_FILE}.")

    def points(self) -> pd.DataFrame:
        points = self._read(POINTS_FILE, read_points)
        if points is None and any(patch.checked for patch in self.patches()):
            raise AgricountError(
                f"{self.path / POINTS_FILE} is missing, though patches are checked. Put it back."
            )
        if points is None:
            return _table({})
        spellings = {patch.image.casefold(): patch.image for patch in self.patches()}
        return points.assign(image=[spellings.get(i.casefold(), i) for i in points["image"]])

    def marks(self) -> dict[str, list[Mark]]:
        """The points of each image that has any."""
        return _by_image(self.points())

    def notes(self) -> Notes:
        stored = self._read(NOTES_FILE, lambda path: Notes.parse(read_text(path, 8), path))
        return stored or Notes()

    def notes_with(self, **changes: Any) -> Notes:
        """The notes as they would be after those changes, which are checked."""
        return Notes.parse(dict(self.notes()) | changes, "The review's settings")

    def as_proposed(self) -> set[str]:
        """The images whose points are just what the detector proposed."""
        marks, proposed = self.marks(), _by_image(self._proposed())
        images = (patch.image for patch in self.patches())
        return {i for i in images if set(marks.get(i, [])) == set(proposed.get(i, []))}

    def untouched(self) -> set[str]:
        """The images that hold none of a person's work."""
        return self.as_proposed() - {patch.image for patch in self.patches() if patch.checked}

    def next_number(self) -> int:
        """A number for a new image, which no file, patch or leftover point has had."""
        names = [*self.points()["image"].unique(), *(patch.image for patch in self.patches())]
        names += [path.name for path in self.path.glob("patches/*")]
        return max(map(image_number, names), default=0) + 1

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Holds off other threads and servers. It may be nested."""
        self.path.mkdir(exist_ok=True)
        with self._lock:
            yield

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Holds off others who would draw patches. Edits go on meanwhile."""
        self.path.mkdir(exist_ok=True)
        with self._drawing_lock:
            yield

    def note(self, **changes: Any) -> None:
        with self.locked():
            notes = self.notes_with(**changes)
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

    def add(self, patches: Sequence[Patch], marks: Mapping[str, Sequence[Mark]]) -> None:
        """Adds patches whose pictures are saved. The rows come last, so each is complete."""
        with self.locked():
            self.propose(marks)
            self.write_patches([*self.patches(), *patches])

    def write_patches(self, patches: Sequence[Patch]) -> None:
        write_patches(self.path / PATCHES_FILE, patches)

    def edit(
        self,
        image: str,
        add: Sequence[Mark] = (),
        remove: Sequence[Mark] = (),
        checked: bool | None = None,
    ) -> None:
        """Changes one patch. Making the same change twice does no harm."""
        with self.locked():
            patch = self.patch(image)
            if add or remove:
                points = self.points()
                for mark in (*remove, *add):
                    gaps = (points["x"] - mark.x).abs() + (points["y"] - mark.y).abs()
                    points = points[(points["image"] != image) | (gaps > SAME_POINT_PX)]
                write_points(self.path / POINTS_FILE, pd.concat([points, _table({image: add})]))
            if checked is not None:
                changed = replace(patch, checked=checked)
                self.write_patches([changed if p.image == image else p for p in self.patches()])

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


def image_number(image: str) -> int:
    """12 for patches/0012.jpg, and 0 for a name that we did not give."""
    found = re.search(r"(\d{1,9})\.jpg$", image)
    return int(found[1]) if found else 0


def _table(marks: Mapping[str, Sequence[Mark]]) -> pd.DataFrame:
    rows = [(image, *mark) for image, some in marks.items() for mark in some]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"x": float, "y": float})


def _by_image(points: pd.DataFrame) -> dict[str, list[Mark]]:
    marks: dict[str, list[Mark]] = {}
    for image, x, y, name in zip(*(points[column].tolist() for column in COLUMNS), strict=True):
        marks.setdefault(image, []).append(Mark(x, y, name))
    return marks
