"""Finished work, kept on disk so that no run does it again."""

import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from agricount.runtime.workers import Workers

Arrays = dict[str, np.ndarray]


class Store:
    """Finished work by key. It survives a kill at any moment."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Store"]:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA page_size=16384; PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL;"
                "PRAGMA synchronous=NORMAL;"
                "CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, arrays BLOB)"
            )
            yield cls(database)

    def get(self, key: str) -> Arrays | None:
        row = self.database.execute("SELECT arrays FROM work WHERE key = ?", [key]).fetchone()
        return safetensors.numpy.load(row[0]) if row else None

    def __getitem__(self, key: str) -> Arrays:
        found = self.get(key)
        if found is None:
            raise KeyError(key)
        return found

    def put(self, key: str, arrays: Arrays) -> None:
        packed = safetensors.numpy.save({k: np.array(v, order="C") for k, v in arrays.items()})
        self.database.execute("INSERT OR REPLACE INTO work VALUES (?, ?)", [key, packed])

    def run(
        self, workers: Workers, keys: list[str], make_task: Callable[[int], Callable[[], Arrays]]
    ) -> Iterator[Arrays]:
        """The result for each key, in order. Only missing ones are worked out.

        A result that holds `problem` is not kept, since a failed read may succeed next time.
        """
        fresh = set()

        def tasks() -> Iterator[Callable[[], Arrays] | Future[Arrays]]:
            for number, key in enumerate(keys):
                if (found := self.get(key)) is None:
                    fresh.add(number)
                    yield make_task(number)
                else:
                    done: Future[Arrays] = Future()
                    done.set_result(found)
                    yield done

        for number, result in enumerate(workers.run(tasks())):
            if number in fresh and "problem" not in result:
                self.put(keys[number], result)
            yield result


def pack_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def unpack_text(array: np.ndarray) -> str:
    return array.tobytes().decode()
