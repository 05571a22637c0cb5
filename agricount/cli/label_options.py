"""The options of the commands that read labels."""

import click


def _parse_class_map(
    _context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    class_map: dict[str, str] = {}
    for pair in pairs:
        old, _, new = map(str.strip, pair.partition("="))
        if not (old and new):
            raise click.BadParameter(f"write OLD=NEW, as in blue=ripe, and not {pair!r}.")
        if class_map.setdefault(old.casefold(), new) != new:
            raise click.BadParameter(f"{old} is given two new names.")
    return class_map


class_map = click.option(
    "--map-class",
    "class_map",
    multiple=True,
    metavar="OLD=NEW",
    callback=_parse_class_map,
    help="Rename or merge a class; OLD=unsure leaves it out. Repeat for each.",
)
fruit_px = click.option(
    "--fruit-px",
    type=click.FloatRange(2, 4096),
    metavar="PX",
    help="A usual fruit's width, for point labels.  [default: the model's]",
)
