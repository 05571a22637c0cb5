"""Puts a finished survey in place, without losing the one before it."""

import contextlib
import itertools
import logging
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import work_folder

log = logging.getLogger(__name__)

COMPANIONS = [
    ".csv",
    ".clusters.csv",
    ".yield.csv",
    ".yield.gpkg",
    ".yield.tif",
    ".html",
    ".calibration.toml",
    ".plots.html",
    ".plots.csv",
]
FIELD_WORK = ".calibration.toml", ".plots.csv"  # no run can make these again


@contextlib.contextmanager
def drafting(output: Path) -> Iterator[Path]:
    """Yields a GeoPackage's path in an empty folder, which is removed afterwards."""
    folder = work_folder(output) / "draft"
    try:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        yield folder / "survey.gpkg"
    except (OSError, sqlite3.Error) as error:
        raise AgricountError(
            f"Could not finish {output}: {error}. If the disk is full, free some space; the same "
            "command then resumes."
        ) from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def publish(draft: Path, endings: Sequence[str], output: Path, overwrite: bool) -> Path | None:
    """Moves the draft, and its files with those `endings`. Returns where an older output went.

    The GeoPackage goes first and arrives last, so whatever stands beside one belongs to it.
    """
    kept = None
    if output.exists():
        require_closed(output)
        if overwrite:
            output.unlink()
        else:
            kept = _dated_name(output)
            output.rename(kept)
            log.info("The earlier %s is kept as %s.", output.name, kept.name)
    elif not overwrite and (
        strays := [p for e in endings if (p := output.with_suffix(e)).exists()]
    ):
        kept = _dated_name(strays[0].with_name(output.name), strays[0])
    for ending in COMPANIONS:
        stale = output.with_suffix(ending)
        if stale.exists() and kept:
            # A calibration is an input to later flights, so it also stays where it is.
            move = shutil.copy2 if ending == ".calibration.toml" else shutil.move
            move(stale, kept.with_suffix(ending))
        elif overwrite and ending not in FIELD_WORK:
            stale.unlink(missing_ok=True)
    for ending in endings:
        draft.with_suffix(ending).replace(output.with_suffix(ending))
    draft.replace(output)
    return kept


def require_closed(path: Path) -> None:
    """QGIS keeps recent edits in a log beside the file, which moving the file would orphan."""
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise AgricountError(
                f"{path} is open in another program. Close it and run the same command again; "
                "the work done so far is kept."
            ) from error


def _dated_name(output: Path, dated_by: Path | None = None) -> Path:
    stamp = f"{datetime.fromtimestamp((dated_by or output).stat().st_mtime):%Y-%m-%d_%H%M%S}"
    names = (f"{output.stem}.{stamp}{f'_{n}' * (n > 1)}{output.suffix}" for n in itertools.count(1))
    return next(
        path
        for path in map(output.with_name, names)
        if not path.exists() and not path.with_suffix(".csv").exists()
    )
