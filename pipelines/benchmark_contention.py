"""How much one busy process slows a command: python -m pipelines.benchmark_contention -- ARGUMENTS

`{out}` in the arguments stands for an empty folder.
"""

import subprocess
import sys
import tempfile

import click

from pipelines.timing import Timing, time_agricount


def timed(arguments: tuple[str, ...]) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        return time_agricount(*(word.format(out=folder) for word in arguments))


@click.command(help=__doc__)
@click.argument("arguments", nargs=-1, required=True)
def main(arguments: tuple[str, ...]) -> None:
    quiet = timed(arguments)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            shared = timed(arguments)
        finally:
            busy.kill()
    click.echo(f"quiet: {quiet}\nshared: {shared}\n{shared.seconds / quiet.seconds:.2f}x")


if __name__ == "__main__":
    main()
