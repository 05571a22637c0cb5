"""The connection to a Dask cluster, and what happens when part of it dies."""

import concurrent.futures
import logging
import pickle
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from agricount.runtime.errors import AgricountError

CONNECT_SECONDS = 15
WITHOUT_WORKERS_SECONDS = 60  # long enough for a nanny or a job queue to start another
POLL_SECONDS = 2
RESUMES = "The same command resumes the work."


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.executor = client.get_executor(pure=False)

    def submit(self, task: Callable[[], Any]) -> concurrent.futures.Future[Any]:
        """The task and its result travel sealed, or the scheduler would unpack and repack both."""
        return self.executor.submit(_run_sealed, _sealed(task))

    def threads_of_each_worker(self) -> list[int]:
        """Waits a while for a worker if there is none, since Dask itself would wait for ever."""
        deadline = time.monotonic() + WITHOUT_WORKERS_SECONDS
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise AgricountError(
                    f"The Dask scheduler at {self.address} has no workers. Start one. {RESUMES}"
                )
            time.sleep(POLL_SECONDS)
        return list(threads.values())

    def wait_for(self, future: concurrent.futures.Future[Any]) -> Any:
        while not concurrent.futures.wait([future], POLL_SECONDS).done:
            if self.client.status != "running":
                raise ConnectionError(self.address)
            self.threads_of_each_worker()
        return pickle.loads(future.result())


def _sealed(value: object) -> np.ndarray:
    """Dask passes an array on without copying it."""
    return np.frombuffer(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), np.uint8)


def _run_sealed(task: np.ndarray) -> np.ndarray:
    return _sealed(pickle.loads(task.data)())


@contextmanager
def join_cluster(address: str) -> Iterator[Cluster]:
    try:
        import dask
        import distributed
    except ImportError as error:
        raise AgricountError('--scheduler needs Dask: pip install ".[cluster]"') from error
    # Dask warns of tasks that carry over 10 MB, and a batch of ours has its photos' previews.
    large_tasks = dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 GB"})
    with large_tasks, _without_dask_logs():
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AgricountError(f"No Dask scheduler answers at {address}: {error}") from error
        with client:
            try:
                yield Cluster(client, address)
            except distributed.KilledWorker as error:
                raise AgricountError(f"Dask's workers keep dying. {RESUMES} {error}") from error
            except Exception as error:
                # A lost scheduler shows as many kinds of error, so the client is asked instead.
                if client.status == "running" and not isinstance(error, _lost_connection()):
                    raise
                raise AgricountError(
                    f"The Dask scheduler at {address} stopped answering. Start it. {RESUMES}"
                ) from error


def _lost_connection() -> tuple[type[Exception], ...]:
    from distributed.comm import CommClosedError

    return CommClosedError, concurrent.futures.CancelledError


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """Dask logs a traceback for each lost connection, which the error already explains."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
