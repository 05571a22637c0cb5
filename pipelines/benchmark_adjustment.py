"""Time, memory and accuracy of registering many cameras, on generated tie points.

python -m pipelines.benchmark_adjustment --lines 50 --per-line 100
"""

import resource
import time

import click
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from agricount.geometry.camera import STRAIGHT_DOWN, Camera, Lens, turn
from agricount.geometry.shots import Canopy, Shot
from agricount.registration.matching import Link, verified_link
from agricount.registration.whole_flight import Registration

LENS = Lens((5472, 3078), (3666.67, 3666.67), (2736, 1539))
TIES_PER_M2, NOISE_MRAD, FALSE_SHARE = 5, 0.5, 0.02


def generate(
    lines: int, per_line: int, rng: np.random.Generator
) -> tuple[list[Camera], list[Shot]]:
    """True cameras, and shots with a consumer drone's errors."""
    cameras, shots, drift = [], [], np.zeros(3)
    for number in range(lines * per_line):
        line, step = divmod(number, per_line)
        step = per_line - 1 - step if line % 2 else step
        position = np.array([2.6 * line, 1.05 * step, 5]) + rng.normal(0, 0.08, 3)
        level = turn(np.pi * (line % 2)) @ STRAIGHT_DOWN
        wobble = Rotation.from_rotvec(rng.normal(0, (0.6, 0.6, 1.5)), degrees=True).as_matrix()
        cameras.append(Camera(LENS, position, level @ wobble))
        drift = 0.97 * drift + rng.normal(0, (0.1, 0.1, 0.04))
        tagged = Camera(LENS, position + drift, turn(0.07) @ level)
        shots.append(Shot(tagged, 1.5, 0.4, 0.02, True, True, tagged.position[2], 0.5))
    return cameras, shots


@click.command(help=__doc__)
@click.option("--lines", default=50, show_default=True)
@click.option("--per-line", default=100, show_default=True)
def main(lines: int, per_line: int) -> None:
    rng = np.random.default_rng(0)
    cameras, shots = generate(lines, per_line, rng)
    true = np.array([camera.position for camera in cameras])
    low, high = true.min(axis=0)[:2] - 5, true.max(axis=0)[:2] + 5
    xy = rng.uniform(low, high, (int(np.prod(high - low) * TIES_PER_M2), 2))
    points = np.column_stack([xy, rng.choice([0, 1], len(xy)) * rng.uniform(0.6, 1.2, len(xy))])
    views = []
    for camera, near in zip(cameras, KDTree(xy).query_ball_point(true[:, :2], 4.5), strict=True):
        pixels, framed = camera.project(points[near])
        flat = LENS.flat(pixels[framed]) + rng.normal(0, NOISE_MRAD / 1000, (framed.sum(), 2))
        flat += (rng.random((len(flat), 1)) < FALSE_SHARE) * rng.normal(0, 0.03, flat.shape)
        views.append((np.array(near)[framed], flat))

    def link(first: int, second: int) -> Link | None:
        _, *rows = np.intersect1d(views[first][0], views[second][0], return_indices=True)
        flat = np.stack([views[first][1][rows[0]], views[second][1][rows[1]]], axis=1)
        return verified_link(np.column_stack(rows), flat, (shots[first], shots[second]))

    started, registration = time.perf_counter(), Registration(shots, Canopy(0.85))
    links = registration.find_links(lambda pairs: [link(*pair) for pair in pairs])
    placed = registration.place(links, lambda _, fit: fit())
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
