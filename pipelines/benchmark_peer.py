"""A flight and its whole frames, side by side with another detector, in one run.

    python -m pipelines.benchmark_peer PHOTOS --peer 'COMMAND {photos} {out}'

The peer's last line of output must be JSON with `seconds_per_image`. Ours include start-up.
"""

import json
import shlex
import subprocess
import tempfile
from pathlib import Path

import click

from agricount.flight.intake import find_photos
from pipelines.timing import time_agricount


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--peer", "peers", multiple=True, required=True, help="Repeat it; the fastest counts."
)
@click.option("--crop", default="blueberry", show_default=True)
@click.option("--gsd-mm", default=1.0, show_default=True)
@click.option("--frames", default=24, show_default=True, help="How many photos `predict` takes.")
def main(photos: Path, peers: tuple[str, ...], crop: str, gsd_mm: float, frames: int) -> None:
    paths = find_photos(photos)
    with tempfile.TemporaryDirectory() as folder:
        some, out = Path(folder, "frames"), Path(folder, "out")
        some.mkdir()
        for path in paths[:: max(len(paths) // frames, 1)][:frames]:
            (some / path.name).symlink_to(path.resolve())
        peer_seconds = []
        for peer in peers:
            command = [word.format(photos=some, out=out / "peer") for word in shlex.split(peer)]
            printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            peer_seconds.append(json.loads(printed.splitlines()[-1])["seconds_per_image"])
            click.echo(f"peer: {peer_seconds[-1]:.2f} s a photo: {peer}")
        detect = "detect", photos, "-o", out / "out.gpkg"
        for name, count, *arguments in (
            ("detect", len(paths), *detect),
            ("detect again", len(paths), *detect, "--model", f"{crop}-open"),
            ("predict", len(find_photos(some)), "predict", some, "-o", out, "--gsd-mm", gsd_mm),
        ):
            timing = time_agricount(*arguments, "--crop", crop)
            each = timing.seconds / count
            ratio = min(peer_seconds) / each
            click.echo(f"{name}: {each:.3f} s a photo, {ratio:.2f}x the peer; {timing}")


if __name__ == "__main__":
    main()
