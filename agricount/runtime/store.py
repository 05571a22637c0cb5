"""Finished work, kept on disk so that no run does it again."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from agricount.runtime.errors import AgricountError
from agricount.runtime.workers import Workers

Arrays = dict[str, np.ndarray]
Task = Callable[[], Arrays]
PROBLEM = "problem"  # a result that holds this is not kept, since a failed read may succeed later
RECENT_RESULTS = 96  # kept in memory: neighbouring photos ask for the same ones


class Store:
    """Results by key, and the workers that make the missing ones. It survives a kill at any moment.

    A key must stand for everything that its result depends on.
    """

    def __init__(self, database: sqlite3.Connection, workers: Workers) -> None:
        self.database, self.workers = database, workers
        self._wanted: set[str] = set()
        self._recent = lru_cache(RECENT_RESULTS)(self._load)

    @classmethod
    @contextmanager
    def open(cls, path: Path, workers: Workers) -> Iterator["Store"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(path, isolation_level=None)) as database:
                database.executescript(
                    "PRAGMA page_size=16384; PRAGMA auto_vacuum=INCREMENTAL;"
                    "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL;"
                    "PRAGMA synchronous=NORMAL;"
                    "CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, arrays BLOB)"
                )
                yield cls(database, workers)
        except sqlite3.DatabaseError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise
            path.unlink()
            raise AgricountError(
                f"The saved work in {path} was damaged, and has been removed. Run the same "
                "command again."
            ) from error

    def __contains__(self, key: str) -> bool:
        self._wanted.add(key)
        return bool(self.database.execute("SELECT 1 FROM work WHERE key = ?", [key]).fetchone())

    def __getitem__(self, key: str) -> Arrays:
        return self._recent(key)

    def run(
        self, keys: Sequence[str], make_task: Callable[[int], Task], batch: int = 1
    ) -> Iterator[Arrays]:
        """The result for each key, in order. `make_task` gets the place of each missing one."""
        stored = [key in self for key in keys]
        missing = (number for number, found in enumerate(stored) if not found)
        fresh = self.workers.run(map(make_task, missing), batch)
        for key, found in zip(keys, stored, strict=True):
            result = self[key] if found else next(fresh)
            if not found and PROBLEM not in result:
                self.put(key, result)
            yield result

    def put(self, key: str, arrays: Arrays) -> None:
        packed = safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})
        self.database.execute("INSERT OR REPLACE INTO work VALUES (?, ?)", [key, packed])

    def drop_unwanted(self) -> None:
        """Frees the space of every result that this run did not ask for."""
        keys = self.database.execute("SELECT key FROM work").fetchall()
        unwanted = [row for row in keys if row[0] not in self._wanted]
        self.database.executemany("DELETE FROM work WHERE key = ?", unwanted)
        self.database.executescript("PRAGMA incremental_vacuum")

    def _load(self, key: str) -> Arrays:
        row = self.database.execute("SELECT arrays FROM work WHERE key = ?", [key]).fetchone()
        if row is None:
            raise KeyError(key)
        return safetensors.numpy.load(row[0])


def pack_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def unpack_text(array: np.ndarray) -> str:
    return array.tobytes().decode()
