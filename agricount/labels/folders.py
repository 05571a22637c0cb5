"""The files of a data set, and which image each label belongs to."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from agricount.imagery import pixels
from agricount.labels.splits import split_named
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files

log = logging.getLogger(__name__)

LABEL_SUFFIXES = {".txt", ".xml", ".json", ".csv", ".yaml", ".yml", ".names", ".labels"}
# Ultralytics' results, and the masks and previews of a Pascal VOC set.
DERIVED_FOLDER = re.compile(r"runs|Segmentation(Class|Object)\w*|\w+Visualization", re.I)
OUR_PLOT = re.compile(r".*\.curves\.png|precision_recall\.png|worst_\d_.*\.jpg")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio puts one before each name


class DataFolder:
    """The images and label files under some folders, without what tools have made from them."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self.files = list(dict.fromkeys(path for root in roots for path in _data_files(root)))
        self.images = self.with_suffix(pixels.IMAGE_SUFFIXES)
        self.strays: list[str] = []  # a sentence for each label whose image is missing
        self._by_name, self._by_plain_name = defaultdict(list), defaultdict(list)
        for path in self.images:
            for name in path.stem, path.name:
                self._by_name[_spelling(name)].append(path)
            self._by_plain_name[_plain(path.stem)].append(path)

    def with_suffix(self, suffixes: Collection[str]) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def image_for(self, named: Path) -> Path | None:
        """The image that a label file's path, or an image's path as a label file gives it, means.

        Of several with that name, it is the one whose folders are most like those of `named`.
        """
        namesakes = (
            self._by_name.get(_spelling(named.name))
            or self._by_name.get(_spelling(named.stem))
            or self._by_plain_name.get(_plain(named.stem), [])
        )
        if named in namesakes:
            return named
        if len(namesakes) <= 1:
            return next(iter(namesakes), None)
        wanted = _folder_names(named)
        likeness = {
            path: (len(_folder_names(path) & wanted), -len(_folder_names(path) - wanted))
            for path in namesakes
        }
        best, second, *_ = sorted(namesakes, key=likeness.__getitem__, reverse=True)
        if likeness[best] == likeness[second]:
            raise AgricountError(f"{named} could belong to {best} or {second}.")
        return best

    def note_stray(self, source: Path, image_name: str) -> None:
        self.strays.append(f"{source} labels the image {image_name}, which is missing.")


def stored_frame(path: Path) -> tuple[tuple[int, int], int]:
    """An image's size as stored, and its EXIF orientation."""
    with pixels.naming(path), pixels.open_image(path) as image:
        return image.size, pixels.orientation_of(image)


def upright_size(path: Path) -> tuple[int, int]:
    return pixels.upright_size(*stored_frame(path))


def same_name(first: str, second: str) -> bool:
    return _spelling(first) == _spelling(second)


def _data_files(root: Path) -> list[Path]:
    @cache
    def derived_folder(folder: Path) -> Path | None:
        if folder == root:
            return None
        is_a_run = (folder / "args.yaml").is_file() and (folder / "weights").is_dir()
        is_derived = is_a_run or DERIVED_FOLDER.fullmatch(folder.name)
        return derived_folder(folder.parent) or (folder if is_derived else None)

    paths = find_files(root, pixels.IMAGE_SUFFIXES | LABEL_SUFFIXES)
    for folder in sorted(set(filter(None, (derived_folder(path.parent) for path in paths)))):
        log.warning("Leaving out %s, as it holds a tool's results or masks.", folder)
    return [p for p in paths if not derived_folder(p.parent) and not OUR_PLOT.fullmatch(p.name)]


def _spelling(name: str) -> str:
    """The same for a name however it is cased, accented by macOS, or percent-encoded."""
    return unicodedata.normalize("NFC", unquote(name)).casefold()


def _plain(name: str) -> str:
    return UPLOAD_PREFIX.sub("", _spelling(name))


def _folder_names(path: Path) -> set[str]:
    """The folders above a file. `val2017` and `valid` also count as `val`."""
    names = {part.casefold() for part in path.parts[:-1]}
    return names | set(filter(None, map(split_named, names)))
