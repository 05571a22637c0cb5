from typing import Any

import click

from agricount.cli import options


@click.command("plan")
@click.argument("blocks", type=options.PATH)
@options.crop
@options.model
@options.block_field
@click.option(
    "--drone",
    required=True,
    metavar="NAME|TOML|PHOTO",
    help="A known drone such as mavic-3e or mini-4-pro, a TOML file, or one of its photos.",
)
@click.option("--level", is_flag=True, help="All the blocks are level with the take-off point.")
@click.option(
    "--terrain", type=options.PATH, metavar="DEM.tif", help="Follow the ground of this raster."
)
@click.option("--stations", type=int, metavar="N", help="Stations in each block.  [default: 15]")
@click.option(
    "--precision",
    type=float,
    metavar="PERCENT",
    help="Take enough stations to count each block to within this. Needs --after.",
)
@click.option("--after", type=options.PATH, metavar="GPKG", help="The farm's last survey.")
@click.option("--full", is_flag=True, help="Cover the blocks whole, in lines along the rows.")
@click.option(
    "--row-heading",
    type=float,
    metavar="DEG",
    help="The rows' bearing from true north.  [default: from --after, or each block's long side]",
)
@click.option(
    "--take-off",
    type=(float, float),
    metavar="LON LAT",
    help="Where the drone takes off.  [default: on the blocks' outline]",
)
@click.option(
    "--transit-height",
    type=float,
    default=30,
    show_default=True,
    metavar="M",
    help="Above the ground between stations: 10 m more than the tallest tree, pole or wire.",
)
@click.option(
    "--format",
    type=click.Choice(["dji-pilot", "dji-fly", "litchi", "qgc"], case_sensitive=False),
    help="The app that flies the missions.  [default: the drone's]",
)
@click.option("--seed", type=int, default=0, show_default=True, help="Draws other stations.")
@click.option(
    "-o", "--output", type=options.PATH, default="missions", show_default=True, help="A folder."
)
@options.overwrite
@options.as_json
@options.quiet
def command(as_json: bool, **settings: Any) -> None:
    """Turn a farm's blocks into missions for the drone, and a page for its pilot."""
    options.require_crop_or_model(settings["crop"], settings["model"])
    from agricount.planning.plan import plan

    result = plan(**settings)
    if as_json:
        options.say_json(result.to_dict())
    else:
        options.say(str(result))
