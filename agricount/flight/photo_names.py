"""Works out which photo a name in another file means, such as a line of a geo file."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from agricount.flight.photo import Photo, Skips
from agricount.runtime.errors import AgricountError

Parts = tuple[str, ...]


@dataclass(frozen=True)
class _File:
    """A photo in the flight's folder. `number` is its place among the usable ones, if it is one."""

    name: str
    folders: Parts  # from the root of the disk
    number: int | None


def match_names(
    names: Iterable[str], photos: Sequence[Photo], skips: Skips, source: Path
) -> dict[str, int | None]:
    """The place in `photos` of the photo that each name means, or None if it means a skipped one.

    A name may give any amount of folder, or leave out its ending. One that means no photo of the
    flight is left out of the result.
    """
    files, found, foreign_depths = _index(photos, skips), {}, {}
    for name in names:
        *folders, last = _parts(name) or ("",)
        if file := _closest(name, tuple(folders), files.get(last, []), source):
            found[name] = file.number
            if folders:
                foreign_depths[name] = len(folders) - _shared_depth(tuple(folders), file.folders)
    # Names may begin with another computer's folders. One that leaves the flight's own folders
    # sooner than the rest is in a folder that the flight lacks.
    usual = min(foreign_depths.values(), default=0)
    found = {name: n for name, n in found.items() if foreign_depths.get(name, 0) <= usual}
    if all(number is None for number in found.values()):
        raise AgricountError(f"{source} names none of the flight's usable photos.")
    return found


def _index(photos: Sequence[Photo], skips: Skips) -> dict[str, list[_File]]:
    """Every photo, by its file name with and without the ending. A copy stands for its original."""
    numbers: dict[str, int | None] = {photo.name: n for n, photo in enumerate(photos)}
    numbers |= {name: numbers.get(skips.originals.get(name, "")) for name in skips.reasons}
    root, files = _parts(skips.folder.absolute().as_posix()), defaultdict(list)
    for name, number in numbers.items():
        *folders, last = _parts(name)
        for key in {last, PurePosixPath(last).stem}:
            files[key].append(_File(name, (*root, *folders), number))
    return files


def _closest(name: str, folders: Parts, files: list[_File], source: Path) -> _File | None:
    """Of the files with the right name, the one whose folders agree best."""
    files = [file for file in files if not _is_on_another_card(folders, file.folders)]
    if not files:
        return None
    depths = [_shared_depth(folders, file.folders) for file in files]
    best = [file for file, depth in zip(files, depths, strict=True) if depth == max(depths)]
    first, *others = sorted(best, key=lambda file: file.number is None)
    for other in others:
        is_skipped_twin = other.number is None and other.folders == first.folders  # a thermal band
        if other.number != first.number and not is_skipped_twin:
            raise AgricountError(
                f"{source}: {name} could be {first.name} or {other.name}. Give its folder."
            )
    return first


def _parts(name: str) -> Parts:
    """A path's parts, whatever its letter case, its slashes and its way of writing a space."""
    plain = unicodedata.normalize("NFC", unquote(name)).casefold()
    return PurePosixPath(plain.replace("\\", "/").replace(" ", "_")).parts


def _shared_depth(first: Parts, second: Parts) -> int:
    """How many of their last folders two paths have in common."""
    depth = 0
    while depth < min(len(first), len(second)) and first[-1 - depth] == second[-1 - depth]:
        depth += 1
    return depth


def _is_on_another_card(first: Parts, second: Parts) -> bool:
    """Whether two paths part at folders that differ only in number, as 100MEDIA and 101MEDIA."""
    depth = _shared_depth(first, second) + 1
    if depth > min(len(first), len(second)):
        return False
    return re.sub(r"\d+", "0", first[-depth]) == re.sub(r"\d+", "0", second[-depth])
