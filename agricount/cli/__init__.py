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
    train,
    yield_,
)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        handler, log = logging.StreamHandler(sys.stderr), logging.getLogger("agricount")
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it grumbles if cron has no home
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AgricountError, OSError) as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Try fewer --workers.") from error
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
