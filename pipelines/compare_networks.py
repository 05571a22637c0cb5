"""Both networks on a crop's real photos, for equal minutes, scored on its val split.

python -m pipelines.compare_networks DATA blueberry
"""

from pathlib import Path

import click

from agricount.training.train import ARCHITECTURES, Recipe, train
from pipelines.shipped import RUNS
from sample_flights.renderer.field import LAYOUTS


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("crop", type=click.Choice(list(LAYOUTS)))
@click.option("--minutes", default=2.0, show_default=True)
def main(data: Path, crop: str, minutes: float) -> None:
    gsd_mm = LAYOUTS[crop].training_gsd_mm
    for name, network in ARCHITECTURES.items():
        recipe = Recipe(data / crop, network, gsd_mm=gsd_mm, minutes=minutes, learning_rate=0.004)
        model = train(recipe, RUNS / f"{crop}-{name}.safetensors", overwrite=True)
        click.echo(f"{crop}, {name}: {model.card.accuracy}")


if __name__ == "__main__":
    main()
