import shutil
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

from agricount.runtime.outputs import work_folder
from tests.flights import ROOT


def test_a_cluster_that_loses_a_worker_gives_the_local_result(surveyed, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = surveyed.layer("detections")
    surveyed.output.unlink()
    shutil.rmtree(work_folder(surveyed.output))
    with (
        distributed.LocalCluster(
            0, host="127.0.0.1", dashboard_address=None, silence_logs=50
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
