"""The options that commands share, and how they print."""

import json
import logging
from pathlib import Path

import click

PATH = click.Path(path_type=Path, readable=False)
POSITIVE = click.FloatRange(0, 1e9, min_open=True)
log = logging.getLogger("agricount")


def _hush(_context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted:
        log.setLevel(logging.WARNING)


quiet = click.option(
    "-q", "--quiet", is_flag=True, expose_value=False, callback=_hush, help="Print only problems."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
crop = click.option(
    "--crop", metavar="NAME|TOML", help="A shipped crop (see `models`) or a profile."
)
model = click.option(
    "--model", metavar="NAME|FILE", help="Weights in place of the crop's: see `models`."
)
blocks = click.option("--blocks", type=PATH, help="The blocks' polygons, in any GIS format.")
block_field = click.option(
    "--block-field", metavar="FIELD", help="The blocks' names.  [default: name]"
)
height = click.option("--height", type=POSITIVE, metavar="M", help="The camera above the ground.")
geo = click.option("--geo", type=PATH, help="Camera positions, as OpenDroneMap's geo.txt.")
gsd_mm = click.option(
    "--gsd-mm", type=POSITIVE, metavar="MM", help="Millimetres per pixel at the fruit."
)
confidence = click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="Keep boxes at or above this.  [default: the model's]",
)
device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or mps.")
workers = click.option(
    "--workers", type=click.IntRange(1, 256), metavar="N", help="[default: suits the cores]"
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace an existing output.")


def say(text: str) -> None:
    """A result on stdout, unless under -q."""
    if log.isEnabledFor(logging.INFO):
        click.echo(text)


def say_json(values: object) -> None:
    click.echo(json.dumps(values, indent=2, default=str, allow_nan=False))


def require_crop_or_model(crop: str | None, model: str | None) -> None:
    if not crop and not model:
        raise click.UsageError("Give --crop or --model.")


def require_free(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise click.ClickException(f"{output} exists. Give --overwrite to replace it.")
