"""The one way in which files are written: whole or not at all, and safe from a power cut."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from agricount.runtime.errors import AgricountError


class Drafts:
    """Changes to several files, which `publishing` makes all together or not at all."""

    def __init__(self) -> None:
        self.changes: dict[Path, Path | None] = {}  # an output, and its draft or None to remove it
        self.scratch: list[Path] = []

    def of(self, output: Path) -> Path:
        """A scratch path to write to, which will become `output`."""
        output.parent.mkdir(parents=True, exist_ok=True)
        draft = self.changes[output] = self._scratch_beside(output)
        return draft

    def adopt(self, draft: Path, output: Path) -> None:
        """A finished file on the same disk will become `output`."""
        self.changes[output] = draft

    def remove(self, output: Path) -> None:
        self.changes[output] = None

    def drop_if_unchanged(self, output: Path) -> None:
        """Leaves `output` alone if its draft has the same bytes."""
        draft = self.changes[output]
        if draft and output.is_file() and draft.read_bytes() == output.read_bytes():
            del self.changes[output]

    def commit(self) -> None:
        """Makes the changes in the order given, and undoes them if one fails."""
        for draft in filter(None, self.changes.values()):
            _flush_file(draft)
        # The last change is never undone, so it needs no backup: give the largest file last.
        backups = {output: self._backup(output) for output in list(self.changes)[:-1]}
        changed = []
        try:
            for output, new in self.changes.items():
                _put(new, output)
                changed.append(output)
        except BaseException:
            if len(changed) < len(self.changes):
                for output in changed:
                    _put(backups[output], output)
            raise
        for folder in {output.parent for output in self.changes}:
            _flush_folder(folder)

    def _backup(self, output: Path) -> Path | None:
        if not output.is_file():
            return None
        return Path(shutil.copy2(output, self._scratch_beside(output)))

    def _scratch_beside(self, output: Path) -> Path:
        self.scratch.append(output.with_name(f".{uuid.uuid4().hex[:12]}{output.suffix}"))
        return self.scratch[-1]


@contextmanager
def publishing() -> Iterator[Drafts]:
    """The drafts made in this block replace their outputs if it succeeds, and only then."""
    drafts = Drafts()
    try:
        yield drafts
        drafts.commit()
    finally:
        for path in drafts.scratch:
            path.unlink(missing_ok=True)


@contextmanager
def whole_file(output: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `output` if the block succeeds."""
    with publishing() as drafts:
        yield drafts.of(output)


@contextmanager
def exclusive(output: Path) -> Iterator[None]:
    """One run at a time may work on `output`. The system frees the lock when a run is killed."""
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(output.with_name(f".{output.name}.lock")).acquire(timeout=0)
    except filelock.Timeout as error:
        raise AgricountError(f"Another agricount is working on {output}. Let it finish.") from error
    with lock:
        yield


def work_folder(output: Path) -> Path:
    """Where the unfinished work for `output` is kept."""
    return output.with_name(f".{output.name}.work")


def _put(new: Path | None, output: Path) -> None:
    try:
        if new is None:
            output.unlink(missing_ok=True)
        else:
            new.replace(output)
    except PermissionError as error:  # which is how Windows says that a file is open
        raise AgricountError(
            f"{output} cannot be replaced. If another program has it open, close it and run the "
            "same command again."
        ) from error


def _flush_file(path: Path) -> None:
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())


def _flush_folder(folder: Path) -> None:
    """Makes the new names last. Windows and some network disks have no way to do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
