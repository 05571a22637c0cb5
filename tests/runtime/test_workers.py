import subprocess
import sys
import threading
import time
from functools import partial

import pandas as pd
import pytest

from agricount.runtime.errors import AgricountError
from agricount.runtime.workers import start_workers
from tests.flights import ROOT


def test_a_cluster_that_loses_a_worker_gives_the_local_result(surveyed, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = surveyed.layer("detections")
    surveyed.forget()
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            address,
            "--nthreads=1",
            "--no-nanny",
            "--no-dashboard",
            "--host=127.0.0.1",
        ]
        workers = [subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) for _ in range(2)]

        def kill_one_midway():
            while cluster.scheduler.n_tasks < 5 and workers[1].poll() is None:
                time.sleep(0.01)
            workers[0].kill()

        try:
            client.wait_for_workers(2, timeout=60)
            threading.Thread(target=kill_one_midway, daemon=True).start()
            surveyed.detect(scheduler=address)
            assert workers[0].poll() is not None and workers[1].poll() is None
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    pd.testing.assert_frame_equal(surveyed.layer("detections"), expected)


@pytest.mark.parametrize("dies", ["the last worker", "the scheduler"])
def test_a_cluster_that_dies_is_an_error_and_not_a_wait(monkeypatch, dies):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("agricount.runtime.cluster.WITHOUT_WORKERS_SECONDS", 0.2)
    monkeypatch.setattr("agricount.runtime.cluster.POLL_SECONDS", 0.1)
    monkeypatch.setattr("agricount.runtime.cluster.CONNECT_SECONDS", 2)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "silence_logs": 50}
    message = "has no workers" if dies == "the last worker" else "stopped answering"
    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, **local
        ) as cluster,
        pytest.raises(AgricountError, match=message),
        start_workers(scheduler=cluster.scheduler_address) as workers,
    ):
        results = workers.run(partial(time.sleep, 0.02) for _ in range(200))
        next(results)
        cluster.sync((cluster.workers[0] if dies == "the last worker" else cluster.scheduler).close)
        list(results)
