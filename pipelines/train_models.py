"""The recipe for the shipped models. Run it again to resume.

    python -m pipelines.train_models blueberry DATA

DATA holds the public data sets named in the cards below, as blueberry/ and pineapple/.
"""

import logging
from pathlib import Path

import click

from agricount.training.train import ARCHITECTURES, Recipe, train
from sample_flights.renderer.field import LAYOUTS
from sample_flights.renderer.training_set import write_training_set

RUNS = Path("runs")


def rendered_set(crop: str, harsh: bool = False) -> Path:
    folder = RUNS / "rendered" / (crop + "-harsh" * harsh)
    if not (folder / "classes.txt").exists():
        write_training_set(folder, crop, 300, seed=1 + harsh, harsh=harsh)
    return folder


def blueberry(data: Path) -> Recipe:
    return Recipe(
        data / "blueberry",
        ARCHITECTURES["pf-yolo"],
        gsd_mm=LAYOUTS["blueberry"].training_gsd_mm,
        extra={rendered_set("blueberry"): 0.05, rendered_set("blueberry", harsh=True): 0.17},
        steps=60000,
        learning_rate=0.004,
        training_data="26,906 berries in ground-level photos from "
        "github.com/itsjameshan/blueberry, labelled by its student team, from BlueberryDCM "
        "(Deng, Lu and Li) and Zhengkun Li's Blueberry Detection Dataset; and rendered images.",
        terms="CC BY-NC-SA 4.0, as its data: no commercial use.",
        notes="Trained and scored on photos taken from the ground. Semi-ripe counts as unripe.",
    )


def pineapple(data: Path) -> Recipe:
    return Recipe(
        data / "pineapple",
        ARCHITECTURES["sfhg-yolo"],
        gsd_mm=LAYOUTS["pineapple"].training_gsd_mm,
        extra={rendered_set("pineapple"): 0.25},
        steps=6000,
        learning_rate=0.003,
        training_data="869 fruit in 18 drone photos of one farm, from "
        "github.com/imagine-laboratory/squeeze_every_bit (Fallas-Moya, Xie-Li and "
        "Calderón-Ramírez); rendered images; and timm's ImageNet MobileNetV3 weights.",
        terms="Its data states no licence: ask the authors before commercial use.",
        notes="The class `bud` is learnt from rendered images alone, and has met no real bud.",
    )


RECIPES = {"blueberry": blueberry, "pineapple": pineapple}


@click.command(help=__doc__)
@click.argument("crop", type=click.Choice(list(RECIPES)))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(crop: str, data: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    recipe = RECIPES[crop](data)
    click.echo(train(recipe, RUNS / f"{crop}.safetensors").card.accuracy)


if __name__ == "__main__":
    main()
