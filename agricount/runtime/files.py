"""Finding and reading input files, and telling when one has changed."""

import hashlib
import json
import os
import zlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import xxhash

from agricount.runtime.errors import AgricountError

PathName = str | os.PathLike[str]


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Sorted, at any depth, through links, without hidden files such as macOS's `._` twins."""

    def fail(error: OSError) -> None:
        raise error  # a folder that cannot be listed must not pass for an empty one

    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "@", "$")))
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += (path for path in paths if path.suffix.lower() in suffixes)
    return sorted(found)


def read_text(path: Path, limit_mb: int) -> str:
    if path.stat().st_size > limit_mb << 20:
        raise AgricountError(f"{path} is larger than the limit of {limit_mb} MB for such a file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise AgricountError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def with_open_log(path: Path) -> list[Path]:
    """A file, and the log in which a GeoPackage that is still open keeps its latest edits.

    One that is missing or empty is left out.
    """
    parts = path, Path(f"{path}-wal")
    return [part for part in parts if part.is_file() and part.stat().st_size]


def file_hash(path: Path) -> str:
    """Of the file's bytes. It tells a change, and is quick enough to take of every photo."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


def file_stamp(path: Path) -> tuple[int, int, int]:
    """Changes when the file does. Its head is read too, as tag editors can keep size and time."""
    status, head = path.stat(), b""
    with suppress(OSError), path.open("rb") as stream:  # whoever reads it whole will complain
        head = stream.read(1 << 16)
    return status.st_size, status.st_mtime_ns, zlib.crc32(head)


def fingerprint(*values: object) -> str:
    """A short key that stands for these values."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]
