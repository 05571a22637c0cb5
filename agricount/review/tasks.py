"""Runs one slow task at a time behind the page: drawing patches, training or detecting again."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from agricount.runtime.errors import AgricountError
from agricount.runtime.progress import Progress

log = logging.getLogger(__name__)


class _Stopped(Exception):
    """Unwinds a task that the user has stopped."""


class Tasks:
    def __init__(self) -> None:
        self._idle = threading.Lock()
        self._stopping = threading.Event()
        self._name: str | None = None
        self._share = self._started = 0.0
        self._error: str | None = None

    def start(self, name: str, work: Callable[[Progress], object]) -> bool:
        """Starts the work in a thread, unless other work is under way."""
        if not self._idle.acquire(blocking=False):
            return False
        self._stopping.clear()
        self._name, self._share, self._started = name, 0.0, time.monotonic()
        threading.Thread(target=self._run, args=[work], daemon=True).start()
        return True

    def stop(self) -> None:
        """The task ends when it next reports its progress."""
        self._stopping.set()

    def wait(self) -> None:
        with self._idle:
            pass

    def status(self) -> dict[str, Any]:
        """The task under way, if any, and why the last one failed, if it did."""
        return {
            "name": self._name,
            "share": self._share,
            "seconds": round(time.monotonic() - self._started),
            "error": None if self._name else self._error,
        }

    def _report(self, share: float) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self._share = share

    def _run(self, work: Callable[[Progress], object]) -> None:
        self._error = None
        try:
            work(self._report)
        except _Stopped:
            pass
        except (AgricountError, OSError) as error:
            self._error = str(error)
            log.error("%s", error)
        except Exception as error:  # the page must not wait for ever
            self._error = f"That failed unexpectedly ({error!r}). The terminal has the details."
            log.exception("The task failed.")
        finally:
            self._name = None
            self._idle.release()
