"""The recipe for the shipped models. Run it again to resume.

    python -m pipelines.train_models blueberry DATA

DATA holds the public data sets named in the cards below, as blueberry/, pineapple/ and
flights/brighton_beach/.
"""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from agricount.detection.model_file import read_model
from agricount.training.train import ARCHITECTURES, Recipe, train
from sample_flights.renderer.field import LAYOUTS
from sample_flights.renderer.training_set import write_training_set

RUNS = Path("runs")
BEACH = "flights/brighton_beach/photos"  # grass, trees and shingle, through a drone's camera
BEACH_CREDIT = "Piero Toffanin's Brighton Beach flight (BSD-2-Clause), as fruitless ground"


def rendered_set(crop: str, harsh: bool = False) -> Path:
    folder = RUNS / "rendered" / (crop + "-harsh" * harsh)
    if not (folder / "classes.txt").exists():
        write_training_set(folder, crop, 300, seed=1 + harsh, harsh=harsh)
    return folder


def blueberry(data: Path) -> Recipe:
    """A long run to learn the fruit, and then a short one that adds real fruitless ground."""
    first = Recipe(
        data / "blueberry",
        ARCHITECTURES["pf-yolo"],
        gsd_mm=LAYOUTS["blueberry"].training_gsd_mm,
        extra={rendered_set("blueberry"): 0.05, rendered_set("blueberry", harsh=True): 0.17},
        steps=60000,
        learning_rate=0.004,
    )
    path = RUNS / "blueberry-first.safetensors"
    return replace(
        first,
        start_from=read_model(path) if path.exists() else train(first, path),
        fruitless={data / BEACH: 0.07},
        steps=8000,
        learning_rate=0.001,
        seed=1,
        training_data="26,906 berries in ground-level photos from "
        "github.com/itsjameshan/blueberry, labelled by its student team, from BlueberryDCM "
        "(Deng, Lu and Li) and Zhengkun Li's Blueberry Detection Dataset; rendered images; and "
        f"{BEACH_CREDIT}.",
        terms="CC BY-NC-SA 4.0, as its data: no commercial use.",
        notes="Trained and scored on photos taken from the ground. Semi-ripe counts as unripe.",
    )


def pineapple(data: Path) -> Recipe:
    return Recipe(
        data / "pineapple",
        ARCHITECTURES["sfhg-yolo"],
        gsd_mm=LAYOUTS["pineapple"].training_gsd_mm,
        extra={rendered_set("pineapple"): 0.22},
        fruitless={data / BEACH: 0.06, rendered_set("blueberry", harsh=True): 0.04},
        steps=6000,
        learning_rate=0.003,
        training_data="869 fruit in 18 drone photos of one farm, from "
        "github.com/imagine-laboratory/squeeze_every_bit (Fallas-Moya, Xie-Li and "
        f"Calderón-Ramírez); rendered images; {BEACH_CREDIT}; and timm's ImageNet MobileNetV3 "
        "weights.",
        terms="Its data states no licence: ask the authors before commercial use.",
        notes="The class `bud` is learnt from rendered images alone, and has met no real bud.",
    )


def rendered_only(crop: str, architecture: str, steps: int, data: Path) -> Recipe:
    """No real photo shapes the weights. Real ones set the confidence, and score the result."""
    return Recipe(
        rendered_set(crop),
        ARCHITECTURES[architecture],
        gsd_mm=LAYOUTS[crop].training_gsd_mm,
        extra={rendered_set(crop, harsh=True): 0.3},
        val_from=data / crop,
        steps=steps,
        learning_rate=0.003,
        training_data="Rendered images alone"
        + ", and timm's ImageNet MobileNetV3 weights" * (architecture == "sfhg-yolo")
        + ".",
        terms="Free of the public fruit photos' terms: they only set its confidence and score it.",
        notes="Less accurate than the default. Fine-tune it on photos of your own.",
    )


RECIPES = {
    "blueberry": blueberry,
    "pineapple": pineapple,
    "blueberry-rendered": partial(rendered_only, "blueberry", "pf-yolo", 6000),
    "pineapple-rendered": partial(rendered_only, "pineapple", "sfhg-yolo", 2500),
}


@click.command(help=__doc__)
@click.argument("name", type=click.Choice(list(RECIPES)))
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(name: str, data: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    recipe = RECIPES[name](data)
    click.echo(train(recipe, RUNS / f"{name}.safetensors").card.accuracy)


if __name__ == "__main__":
    main()
