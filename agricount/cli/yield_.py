from typing import Any

import click

from agricount.cli import options


@click.command("yield")
@click.option(
    "--density", type=options.PATH, default="out.gpkg", show_default=True, help="From `detect`."
)
@options.blocks
@options.block_field
@click.option("--rows", type=options.PATH, help="Your own rows, as lines in any GIS format.")
@click.option(
    "--samples", type=options.PATH, help="What was picked, weighed or counted after the flight."
)
@click.option("--calibration", type=options.PATH, help="A calibration saved from another flight.")
@click.option(
    "--cell", type=options.POSITIVE, metavar="M", help="The grid's cell.  [default: by area]"
)
@click.option("--fruit-mass", type=options.POSITIVE, metavar="G", help="Grams a fruit, at harvest.")
@click.option(
    "--visible-share",
    type=click.FloatRange(0, 1, min_open=True),
    help="The share of all fruit that is detected.",
)
@click.option(
    "--units", type=click.Choice(["metric", "imperial"]), default="metric", show_default=True
)
@click.option(
    "--plots",
    type=click.IntRange(0, 200),
    default=0,
    metavar="N",
    help="Draw N random plots to pick, with cards and a sheet.",
)
@click.option(
    "--pick-rate",
    type=options.POSITIVE,
    metavar="KG_PER_DAY",
    help="What one picker picks, to give picker-days.",
)
@click.option("--farm", metavar="NAME", help="Heads the report and the plot cards.")
@click.option("--note", metavar="TEXT", help="Stands under the report's heading.")
@click.option(
    "--language",
    default="en",
    show_default=True,
    metavar="en|es",
    help="Of the report and the plot cards.",
)
@options.as_json
@options.quiet
def command(as_json: bool, **settings: Any) -> None:
    """Tonnes per block, maps and the report."""
    from agricount.yields.estimate import estimate_yield

    result = estimate_yield(**settings)
    if as_json:
        options.say_json(result.to_dict())
    else:
        options.say(str(result))
