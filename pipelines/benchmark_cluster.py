"""The share of a flight's work that stays on the machine that runs `detect`.

    python -m pipelines.benchmark_cluster PHOTOS

It starts a Dask scheduler and workers as processes of their own, and counts a quarter of the photos
and then all of them. The difference in processor time leaves start-up out. Linux only.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import distributed
import numpy as np
import psutil

from agricount.flight.intake import find_photos
from pipelines.timing import time_agricount

FARM_PHOTOS = 60_000


@contextmanager
def local_cluster(workers: int) -> Iterator[tuple[str, list[psutil.Process]]]:
    """The scheduler's address, and its process followed by the workers'. The scheduler is in this
    process, which does nothing else meanwhile."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, **options))
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        children = [psutil.Popen(command, stderr=subprocess.DEVNULL) for _ in range(workers)]
        for child in children:
            stack.callback(child.kill)
        cluster.wait_for_workers(workers)
        yield cluster.scheduler_address, [psutil.Process(), *children]


def cpu_seconds(photos: list[Path], crop: str, workers: int) -> np.ndarray:
    """The processor time of `detect` itself, of the scheduler, and of the workers."""
    with tempfile.TemporaryDirectory() as folder, local_cluster(workers) as (address, processes):
        flight = Path(folder, "flight")
        flight.mkdir()
        for path in photos:
            (flight / path.name).symlink_to(path.resolve())
        before = np.array([sum(process.cpu_times()[:2]) for process in processes])
        arguments = "--crop", crop, "--scheduler", address, "-o", Path(folder, "out.gpkg")
        timing = time_agricount("detect", flight, *arguments)
        spent = np.array([sum(process.cpu_times()[:2]) for process in processes]) - before
    return np.array([timing.cpu_seconds, spent[0], spent[1:].sum()])


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--crop", default="blueberry", show_default=True)
@click.option("--workers", default=2, show_default=True)
def main(photos: Path, crop: str, workers: int) -> None:
    paths = find_photos(photos)
    some = paths[: len(paths) // 4]
    extra = cpu_seconds(paths, crop, workers) - cpu_seconds(some, crop, workers)
    each = extra / (len(paths) - len(some))
    for name, seconds in zip(("detect", "the scheduler", "the workers"), each, strict=True):
        click.echo(f"{name}: {seconds * 1000:.1f} ms a photo, {seconds / each.sum():.1%}")
    click.echo(
        f"{FARM_PHOTOS:,} photos take at least {FARM_PHOTOS * each[:2].max() / 60:.0f} minutes."
    )


if __name__ == "__main__":
    main()
