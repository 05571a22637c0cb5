"""Puts a finished survey in place, without losing the one before it."""

import contextlib
import itertools
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd

from agricount.runtime.csv_files import write_csv
from agricount.runtime.errors import AgricountError
from agricount.runtime.outputs import Drafts, publishing, work_folder
from agricount.survey.endings import PLOT_FILES, Ending

Tables = Mapping[Ending, pd.DataFrame]


class OpenElsewhereError(AgricountError):
    """A GeoPackage cannot be replaced while another program has it open."""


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


def publish_new(
    draft: Path, tables: Tables, output: Path, keep_earlier: bool, same_flight: bool
) -> Path | None:
    """Replaces a survey and all that was made from it. Returns where the earlier one was kept.

    Plots stay if the earlier survey is dropped, or was of the `same_flight`. A calibration is an
    input to later flights, so it always stays.
    """
    staying = {Ending.CALIBRATION} | (PLOT_FILES if same_flight or not keep_earlier else set())
    require_closed(output)
    with publishing() as drafts:
        kept = _keep_copies(output, drafts) if keep_earlier else None
        for ending in set(Ending) - staying - set(tables):
            drafts.remove(output.with_suffix(ending))
        _add_tables(tables, output, drafts)
        drafts.adopt(draft, output)
    return kept


def publish_revised(draft: Path, tables: Tables, output: Path, keep_earlier: bool) -> Path | None:
    """Replaces a survey with a revised copy of itself. Returns where the earlier one was kept."""
    require_closed(output)
    with publishing() as drafts:
        kept = _keep_copies(output, drafts) if keep_earlier else None
        _add_tables(tables, output, drafts)
        drafts.adopt(draft, output)
    return kept


def publish_tables(tables: Tables, output: Path) -> None:
    with publishing() as drafts:
        _add_tables(tables, output, drafts)


def require_closed(path: Path) -> None:
    """QGIS keeps recent edits in a log beside the file, which replacing the file would orphan."""
    if not path.exists():
        return
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=1)) as database:
            database.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise OpenElsewhereError(
                f"{path} is open in another program. Close it and run the same command again; "
                "the work done so far is kept."
            ) from error


def _add_tables(tables: Tables, output: Path, drafts: Drafts) -> None:
    """A table that has not changed is left alone, since a spreadsheet may have it open."""
    for ending, table in tables.items():
        path = output.with_suffix(ending)
        write_csv(table, drafts.of(path))
        drafts.drop_if_unchanged(path)


def _keep_copies(output: Path, drafts: Drafts) -> Path | None:
    """Copies the survey and its companions to a dated name, which is returned."""
    endings = [end for end in (output.suffix, *Ending) if output.with_suffix(end).exists()]
    if not {output.suffix, Ending.COUNTS, Ending.CLUSTER_COUNTS} & set(endings):
        return None
    kept = _dated_name(output, output.with_suffix(endings[0]).stat().st_mtime)
    for ending in endings:
        shutil.copyfile(output.with_suffix(ending), drafts.of(kept.with_suffix(ending)))
    return kept


def _dated_name(output: Path, timestamp: float) -> Path:
    stem = f"{output.stem}.{datetime.fromtimestamp(timestamp):%Y-%m-%d_%H%M%S}"
    stems = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(
        path
        for path in map(output.with_stem, stems)
        if not path.exists() and not path.with_suffix(Ending.COUNTS).exists()
    )
