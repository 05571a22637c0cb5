"""Time, memory and accuracy of registering many cameras, on generated tie points.

python -m pipelines.benchmark_adjustment --lines 50 --per-line 100
"""

import resource
import time

import click
import numpy as np

from agricount.registration.pairs import find_links
from agricount.registration.whole_flight import Registration
from pipelines.generated_flight import CANOPY, GeneratedFlight
from pipelines.generated_flight import lines as flight_lines


@click.command(help=__doc__)
@click.option("--lines", default=50, show_default=True)
@click.option("--per-line", default=100, show_default=True)
def main(lines: int, per_line: int) -> None:
    flight = GeneratedFlight(flight_lines(lines, per_line))
    shots, true = flight.shots, np.array([camera.position for camera in flight.cameras])
    flight.match([(0, 1)], shots)  # generates the tie points before the clock starts

    started = time.perf_counter()
    links = find_links(shots, lambda pairs: flight.match(pairs, shots))
    placed = Registration(shots, CANOPY).place(links)
    seconds = time.perf_counter() - started

    misses = np.array([pose.camera.position for pose in placed if pose]) - true
    steps = np.linalg.norm([misses[a] - misses[b] for a, b in links], axis=1)
    click.echo(
        f"{len(shots)} cameras, {len({pose.group for pose in placed if pose})} group, "
        f"{sum(pose.ties for pose in placed if pose):,} sightings: {seconds:.0f} s, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB. Between linked "
        f"cameras the error is {np.median(steps):.3f} m (worst {steps.max():.3f}); on the map, "
        f"{np.median(np.hypot(*misses[:, :2].T)):.2f} m."
    )


if __name__ == "__main__":
    main()
