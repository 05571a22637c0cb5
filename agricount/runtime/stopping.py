"""A run that is told to stop, or that runs out of memory, ends cleanly."""

import mmap
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

SPARE_BYTES = 1 << 30  # more than the largest library or array that a run asks for at once


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Makes SIGTERM unwind the stack as Ctrl-C does, so that scratch files are removed."""
    before = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def reclaim_sigterm() -> None:
    """Takes SIGTERM back from a C++ library that would answer it with a stack dump."""
    with suppress(ValueError):  # only the main thread may
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)


def memory_is_short() -> bool:
    """Libraries report a lack of memory as many kinds of error, so this asks the system."""
    try:
        mmap.mmap(-1, SPARE_BYTES).close()
    except (OSError, MemoryError):
        return True
    return False
