"""The recipes for the shipped models. Run one again to resume it.

    python -m pipelines.train_models blueberry DATA

DATA holds the data sets that docs/models.md lists. The model is written to runs/.
"""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from agricount.detection.detector import Detector
from agricount.detection.model_file import ModelCard, read_model
from agricount.detection.torch_engine import CPU, TorchEngine, load_network
from agricount.labels.formats import read_labels
from agricount.labels.labelled import Labels
from agricount.labels.provenance import image_digest
from agricount.networks.layers import Network
from agricount.training.augment import Example
from agricount.training.camera_effects import (
    CHANGES,
    compression,
    exposure,
    haze,
    motion,
    sharpening,
    soft_lens,
    white_balance,
)
from agricount.training.dataset import read_dataset
from agricount.training.recipe import Recipe
from agricount.training.start import move_back, starting_network
from pipelines.shipped import cards, sources
from pipelines.shipped.publishing import publish
from pipelines.shipped.scenes import Scenes
from pipelines.shipped.trainer import Stage
from sample_flights.renderer.training_set import write_training_set

RUNS = Path("runs")
RENDERS = {  # how many images of each subject, and their seed
    "blueberry": (500, 3),
    "blueberry-noon": (200, 4),
    "ground": (80, 3),
    "pineapple": (300, 3),
}
BEACH = "flights/brighton_beach/photos"  # grass, trees and shingle, through a drone's camera
WEEDS = "open/weeds_and_ground"
NEW_BLOCK_GAIN = 0.05
# A last stage holds batch norm still, so that the network learns as it will be run.
SETTLING = {"seed": 1, "steadiness": 2, "frozen_norms": True, "twin_lift": 0.008}
Plan = tuple[ModelCard, Network, Sequence[Example]]  # the examples are for int8's ranges


def blueberry(data: Path) -> Plan:
    """Learns sun and ground, settles, and is steadied for blur, dark soil and coloured light."""
    card, real = cards.BLUEBERRY, read_dataset(data / "blueberry").train
    photos = sources.loaded(real.renumbered(card.classes))
    fruit = photos, rendered("blueberry", card), rendered("blueberry-noon", card)
    bare = sources.weeds(data / WEEDS), rendered_as_ground("ground"), beach(data)
    sunlit = Scenes(
        sources.mixed(*zip(fruit, (0.66, 0.08, 0.26), strict=True), emphasis=2),
        sources.mixed(*zip(bare, (0.6, 0.25, 0.15), strict=True)),
        scales=(0.65, 1.3),
        bare=0.3,
        noon=0.4,
        gaps=0.2,
        pebbles=0.5,
        burnt=0.65,
        noon_weight=1.6,
    )
    dappled = replace(sunlit, scales=(0.65, 1.4), dappled=0.25, noon_weight=1.8)
    dark = replace(
        dappled,
        plants=sources.mixed(*zip(fruit, (0.58, 0.2, 0.22), strict=True), emphasis=2),
        ground=sources.mixed(*zip(bare, (0.4, 0.52, 0.08), strict=True)),
        bare=0.45,
        dark_soil=0.5,
    )
    blurs = CHANGES | {motion: 0.45, sharpening: 0.3, soft_lens: 0.2}
    lights = CHANGES | {motion: 0.5, sharpening: 0.2, white_balance: 0.35, exposure: 0.2}
    settling = Stage(dappled, 3300, 0.0008, **SETTLING)
    steadying = replace(settling, steps=1200, learning_rate=0.0004, seed=2, steadiness=3)
    on_dark_soil = replace(steadying, scenes=dark, steps=1400, seed=3, changes=lights)
    in_any_light = replace(
        on_dark_soil,
        scenes=replace(dark, colour_cast=0.45, noon=0.45, noon_weight=1.9),
        steps=1150,
        seed=4,
        changes=lights | {motion: 0.35, soft_lens: 0.25, compression: 0.2},
        lifts={soft_lens: -0.018, sharpening: 0.008, compression: 0.004},
    )
    # A short stage overshoots what it mends, so this share of it is taken back.
    stages = (
        (Stage(sunlit, 6000, 0.003), 0),
        (settling, 0),
        (replace(steadying, changes=blurs), 0),
        (on_dark_soil, 0.4),
        (in_any_light, 0.5),
    )
    network = grown(data / "release-0.1.0/blueberry.safetensors", card)
    for number, (stage, taken_back) in enumerate(stages, 1):
        before = copy.deepcopy(network)
        network = stage.run(network, RUNS / f"blueberry-{number}.weights")
        move_back(network, before, taken_back)
    return trained_on(card, real), network, sunlit.plants


def blueberry_open(data: Path) -> Plan:
    """The first stage's network completes the close-ups' labels for the second."""
    card = cards.BLUEBERRY_OPEN
    [close_ups] = sources.close_ups(data / "open/blueberry_close_ups", card.classes, fruit_px=15)
    weeds, rendered_ground = sources.weeds(data / WEEDS), rendered_as_ground("ground")
    others = [
        (rendered("blueberry", card), 0.48),
        (rendered("blueberry-noon", card), 0.14),
        (sources.cherries(data / "open/cherries", card.classes.index("unripe")), 0.18),
    ]
    scenes = Scenes(
        sources.mixed(*others, ([close_ups], 0.2), emphasis=1),
        sources.mixed((weeds, 0.8), (rendered_ground, 0.2)),
        scales=(0.75, 1.5),
        bare=0.15,
        noon=0.2,
        gaps=0.2,
        pebbles=0.35,
        burnt=0.4,
        dappled=0.5,
        pasted=0.3,
    )
    first = Stage(scenes, 2600, 0.006, crops=8, twins=0)
    network = first.run(untrained(card), RUNS / "blueberry-open-1.weights")
    finder = Detector(card, TorchEngine(network, CPU), confidence=0.4)
    plants = sources.mixed(*others, ([sources.completed(close_ups, finder)], 0.2), emphasis=1)
    ground = sources.mixed((weeds, 0.55), (rendered_ground, 0.45))
    scenes = replace(scenes, plants=plants, ground=ground, bare=0.3, dark_soil=0.4)
    second = Stage(scenes, 1300, 0.0012, twins=2, **SETTLING)
    return card, second.run(network, RUNS / "blueberry-open-2.weights"), plants


def pineapple(data: Path) -> Plan:
    card, real = cards.PINEAPPLE, read_dataset(data / "pineapple").train
    plants = sources.mixed(
        (sources.loaded(real.renumbered(card.classes), card.plain_scale), 0.72),
        (rendered("pineapple", card), 0.28),
        emphasis=1,
    )
    ground = sources.mixed(
        (sources.weeds(data / WEEDS), 0.4),
        (rendered_as_ground("blueberry-noon"), 0.4),
        (beach(data), 0.2),
    )
    scenes = Scenes(plants, ground, scales=(0.72, 1.35), bare=0.35, noon=0.08, pasted=0.2)
    network = grown(data / "release-0.1.0/pineapple.safetensors", card)
    first = Stage(scenes, 1400, 0.001, crops=5, crop_px=256)
    network = first.run(network, RUNS / "pineapple-1.weights")
    plain = replace(scenes, scales=(0.8, 1.25), bare=0.15, noon=0)
    second = replace(first, scenes=plain, steps=800, learning_rate=0.0003, **SETTLING)
    second = replace(second, twins=2, changes=CHANGES | {haze: 0.25})
    return trained_on(card, real), second.run(network, RUNS / "pineapple-2.weights"), plants


def pineapple_open(data: Path) -> Plan:
    card = cards.PINEAPPLE_OPEN
    plants = sources.mixed((rendered("pineapple", card), 1), emphasis=1)
    ground = sources.mixed(
        (sources.weeds(data / WEEDS), 0.6), (rendered_as_ground("blueberry-noon"), 0.4)
    )
    scenes = Scenes(plants, ground, scales=(0.75, 1.4), bare=0.2, noon=0.15, pasted=0.3)
    first = Stage(scenes, 1000, 0.003, crops=6, twins=0, crop_px=256)
    network = first.run(untrained(card), RUNS / "pineapple-open-1.weights")
    second = replace(first, steps=450, learning_rate=0.0005, crops=5, twins=2, **SETTLING)
    return card, second.run(network, RUNS / "pineapple-open-2.weights"), plants


def rendered_folder(subject: str) -> Path:
    folder = RUNS / "rendered" / subject
    if not (folder / "classes.txt").exists():
        write_training_set(folder, subject, *RENDERS[subject])
    return folder


def rendered(subject: str, card: ModelCard) -> list[Example]:
    images = read_labels(rendered_folder(subject)).renumbered(card.classes)
    return sources.loaded(images, card.plain_scale)


def rendered_as_ground(subject: str) -> list[Example]:
    return sources.fruitless(rendered_folder(subject) / "images/train")


def beach(data: Path) -> list[Example]:
    return sources.fruitless(data / BEACH, scale=0.5)


def untrained(card: ModelCard) -> Network:
    """Random weights, but for SFHG-YOLO's backbone, which is ImageNet's."""
    return starting_network(Recipe(Path()), card)


def grown(released: Path, card: ModelCard) -> Network:
    """A released model's network, with any further blocks of the card's starting almost silent."""
    network = starting_network(Recipe(Path(), imagenet=False), card)
    known = load_network(read_model(released)).state_dict()
    for name, values in network.state_dict().items():
        is_last_gain = name.endswith("layers.1.1.weight")  # of a bottleneck's last batch norm
        values.copy_(known.get(name, values * NEW_BLOCK_GAIN if is_last_gain else values))
    return network


def trained_on(card: ModelCard, real: Labels) -> ModelCard:
    """The card with a record of its real images, so that `evaluate` can leave them out."""
    seen = tuple(sorted(image_digest(image.path) for image in real.images))
    return card.model_copy(update={"trained_on": real.fingerprint(), "seen_images": seen})


RECIPES = {
    "blueberry": blueberry,
    "blueberry-open": blueberry_open,
    "pineapple": pineapple,
    "pineapple-open": pineapple_open,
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
