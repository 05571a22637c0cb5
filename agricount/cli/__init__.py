"""The `agricount` command. Each subcommand imports its heavy libraries only when it runs."""

import atexit
import gc
import logging
import sys
from typing import Any

import click

from agricount import AgricountError, __version__
from agricount.cli import (
    batch,
    detect,
    evaluate,
    export,
    inspect,
    models,
    mosaic,
    plan,
    predict,
    review,
    train,
    yield_,
)
from agricount.runtime.stopping import exiting_on_sigterm, memory_is_short

OUT_OF_MEMORY = (
    "There is too little memory. Close other programs, raise any limit on memory, or give "
    "--workers 1. The same command then resumes."
)


class Commands(click.Group):
    """Sends the log to stderr, and shows the errors that a user can act on without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        handler, log = logging.StreamHandler(sys.stderr), logging.getLogger("agricount")
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it grumbles if cron has no home
        try:
            with exiting_on_sigterm():
                return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except AgricountError as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            if isinstance(error, MemoryError) or memory_is_short():
                raise click.ClickException(OUT_OF_MEMORY) from error
            if isinstance(error, OSError):
                raise click.ClickException(str(error)) from error
            raise
        finally:
            log.removeHandler(handler)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
@click.option("-q", "--quiet", is_flag=True, help="Print only problems.")
def main(quiet: bool) -> None:
    """Count fruit in drone photos, each fruit once, and estimate the yield."""
    atexit.register(gc.freeze)  # a last sweep over the libraries' objects would take 0.2 s
    if quiet:
        logging.getLogger("agricount").setLevel(logging.WARNING)


for module in (
    plan,
    detect,
    review,
    yield_,
    inspect,
    batch,
    predict,
    train,
    evaluate,
    mosaic,
    export,
    models,
):
    main.add_command(module.command)
