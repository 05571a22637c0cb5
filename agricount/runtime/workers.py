"""Runs per-photo work on local threads, or on a Dask cluster."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cv2
from threadpoolctl import threadpool_limits

from agricount.runtime.cluster import join_cluster
from agricount.runtime.errors import AgricountError

MAX_DEFAULT_CORES = 8  # each holds a decoded photo and a network's activations
SUBMITTED_A_THREAD = 3
MOST_IN_A_REMOTE_BATCH = 16
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Callable[[], Any]], Future[Any]]
    count: int
    cores_each: int  # for the network, in each process
    remote: bool = False
    wait_for: Callable[[Future[Any]], Any] = Future.result

    def sharing(self, tasks: int) -> int:
        """The batch for so many tasks whose neighbours need the same data, which a cluster is then
        sent once. Every thread still gets some."""
        fair_share = tasks // (SUBMITTED_A_THREAD * self.count)
        return min(max(fair_share, 1), MOST_IN_A_REMOTE_BATCH) if self.remote else 1

    def run(self, tasks: Iterable[Callable[[], Result]], batch: int = 1) -> Iterator[Result]:
        """The tasks' results, in order. Few are under way at a time, which bounds memory.

        Short tasks should be handed over in a `batch`. See also `sharing`.
        """
        waiting, pending = iter(tasks), deque[Future[list[Result]]]()
        while together := list(itertools.islice(waiting, batch)):
            pending.append(self.submit(partial(_run_all, together)))
            if len(pending) > SUBMITTED_A_THREAD * self.count:
                yield from self.wait_for(pending.popleft())
        while pending:
            yield from self.wait_for(pending.popleft())


def _run_all(tasks: list[Callable[[], Result]]) -> list[Result]:
    return [task() for task in tasks]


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
            cluster = stack.enter_context(join_cluster(scheduler))
            threads = cluster.threads_of_each_worker()
            yield Workers(cluster.submit, sum(threads), min(threads), True, cluster.wait_for)
            return
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        cores = min(cores or 1, MAX_DEFAULT_CORES)
        local_threads = count or cores + 1  # a spare one fills the waits for the GIL and the engine
        executor = ThreadPoolExecutor(local_threads)
        stack.callback(executor.shutdown, cancel_futures=True)
        yield Workers(executor.submit, local_threads, count or cores)
