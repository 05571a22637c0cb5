"""Kills `detect` at random moments, and checks that each resumed run gives the unbroken result.

python -m pipelines.kill_and_resume -- PHOTOS --crop blueberry
"""

import random
import subprocess
import tempfile
from pathlib import Path

import click
import pandas as pd

from agricount.survey.reading import SurveyFile
from pipelines.timing import agricount_command, time_agricount


@click.command(help=__doc__)
@click.argument("arguments", nargs=-1, required=True)
@click.option("--kills", default=50, show_default=True)
def main(arguments: tuple[str, ...], kills: int) -> None:
    rng, killed, finished = random.Random(0), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "whole.gpkg")
        seconds = time_agricount("detect", *arguments, "-o", whole).seconds
        expected, longest = SurveyFile.open(whole).layer("detections"), seconds
        while killed < kills or longest < seconds:
            output = Path(folder, f"{finished}.gpkg")
            with subprocess.Popen(
                agricount_command("detect", *arguments, "-q", "-o", output)
            ) as child:
                try:
                    child.wait(rng.uniform(0.2, 1) * longest if killed < kills else None)
                except subprocess.TimeoutExpired:
                    child.kill()
                    killed += 1
                    longest = max(0.7 * longest, 0.4 * seconds)  # less is left to do
            if output.exists():
                pd.testing.assert_frame_equal(SurveyFile.open(output).layer("detections"), expected)
                assert (
                    output.with_suffix(".csv").read_text() == whole.with_suffix(".csv").read_text()
                )
                finished, longest = finished + 1, seconds
            elif child.returncode >= 0:
                raise SystemExit("A resumed run failed.")
    click.echo(
        f"{killed} kills over {finished} surveys; each gave the same {len(expected):,} rows."
    )


if __name__ == "__main__":
    main()
