"""Runs per-photo work on local threads or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

from agricount.runtime.errors import AgricountError

MAX_DEFAULT_CORES = 8  # each holds a decoded photo and a network's activations
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int
    cores_each: int  # for the network, in each process

    def run(self, tasks: Iterable[Callable[[], Result] | Future[Result]]) -> Iterator[Result]:
        """Results in the tasks' order. Few are under way at a time, which bounds memory."""
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            pending.append(task if isinstance(task, Future) else self.executor.submit(task))
            if len(pending) > 3 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def start_workers(count: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """Threads suffice locally: decoding, matching and the network all release the GIL."""
    if count is not None and count < 1:
        raise AgricountError("--workers must be at least 1.")
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        if scheduler:
            yield stack.enter_context(_cluster(scheduler))
            return
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        cores = min(cores or 1, MAX_DEFAULT_CORES)
        threads = count or cores + 1  # a spare one fills the waits for the GIL and the engine
        executor = ThreadPoolExecutor(threads)
        stack.callback(executor.shutdown, cancel_futures=True)
        yield Workers(executor, threads, count or cores)


@contextmanager
def _cluster(address: str) -> Iterator[Workers]:
    try:
        import distributed
    except ImportError as error:
        raise AgricountError('--scheduler needs Dask: pip install ".[cluster]"') from error
    try:
        client = distributed.Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AgricountError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError as error:
            raise AgricountError(f"The Dask scheduler at {address} has no workers.") from error
        threads = client.nthreads().values()
        try:
            yield Workers(client.get_executor(pure=False), sum(threads), min(threads))
        except distributed.KilledWorker as error:
            raise AgricountError(f"Dask's workers keep dying; rerun to resume. {error}") from error
