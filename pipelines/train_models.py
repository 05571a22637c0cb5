"""The recipes for the shipped models. Run one again to resume it.

    python -m pipelines.train_models blueberry DATA

DATA holds the data sets that docs/models.md lists. The model is written to runs/.
"""

import logging
from pathlib import Path

import click

from pipelines.shipped import RUNS, blueberry, pineapple
from pipelines.shipped.publishing import publish

RECIPES = {
    "blueberry": blueberry.default,
    "blueberry-open": blueberry.openly_licensed,
    "pineapple": pineapple.default,
    "pineapple-open": pineapple.openly_licensed,
}


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(RECIPES)))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(name: str, data: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    card = publish(RUNS / f"{name}.safetensors", *RECIPES[name](data), data)
    click.echo(f"{card.accuracy}, at most {card.false_per_megapixel} false boxes a megapixel")


if __name__ == "__main__":
    main()
