"""The hashes of input files' bytes. A file is read again only if it may have changed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from agricount.runtime.files import file_hash
from agricount.runtime.progress import progress
from agricount.runtime.store import PROBLEM, Arrays, Store, pack_text, unpack_text

FILES_A_BATCH = 8


def digests_of(paths: Sequence[Path], store: Store) -> dict[Path, str]:
    """A file that cannot be read has an empty digest."""
    keys = [f"digest {_state(path)}" for path in paths]
    results = store.run(keys, lambda n: partial(_digest, paths[n].absolute()), FILES_A_BATCH)
    return {
        path: "" if PROBLEM in result else unpack_text(result["digest"])
        for path, result in zip(paths, progress(results, "Checking files", len(paths)), strict=True)
    }


def _state(path: Path) -> str:
    """Tag editors can keep a file's size and date, but not the time of its last change."""
    try:
        status = path.stat()
    except OSError:  # a broken link
        return "missing"
    return ascii((str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _digest(path: Path) -> Arrays:
    try:
        return {"digest": pack_text(file_hash(path))}
    except OSError as error:  # whoever reads its tags will say why
        return {PROBLEM: pack_text(ascii(error))}
