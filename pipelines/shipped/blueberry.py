"""The recipes for `blueberry` and `blueberry-open`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from agricount.detection.detector import Detector
from agricount.detection.torch_engine import CPU, TorchEngine
from agricount.training.augment import Example
from agricount.training.camera_effects import CHANGES, compression, motion, soft_lens, white_balance
from agricount.training.dataset import read_dataset
from pipelines.shipped import RUNS, cards, sources
from pipelines.shipped.batches import Batches
from pipelines.shipped.publishing import Trained
from pipelines.shipped.renders import rendered, rendered_as_ground
from pipelines.shipped.scenes import Scenes
from pipelines.shipped.starts import released, trained_on
from pipelines.shipped.sunlight import UNRIPE
from pipelines.shipped.teacher import new_teacher
from pipelines.shipped.trainer import Stage

HARDEST_CHANGES = CHANGES | {motion: 0.2, soft_lens: 0.15, white_balance: 0.25, compression: 0.25}
# This holds batch norm still, so that the network learns as it will be run.
settling = partial(Stage, frozen_norms=True, twin_lift=0.006)


def default(data: Path) -> Trained:
    """Is steadied for any light and camera."""
    card, real = cards.BLUEBERRY, read_dataset(data / "blueberry").train
    plants = sources.mixed(
        (sources.loaded(real.renumbered(card.classes)), 0.65),
        (rendered("blueberry", card), 0.1),
        (rendered("blueberry-noon", card), 0.25),
        emphasis=2,
    )
    ground = sources.mixed(
        (sources.weeds(data), 0.5), (rendered_as_ground("ground"), 0.4), (sources.beach(data), 0.1)
    )
    scenes = Scenes(
        plants,
        ground,
        scales=(0.7, 1.4),
        noon=0.42,
        noon_zoom=0.8,
        gaps=0.26,
        pebbles=0.5,
        dark_soil=0.35,
        burnt=0.65,
        dappled=0.35,
        glints=0.65,
    )
    batches = Batches(scenes, plants=6, bare=3, twins=3, changes=HARDEST_CHANGES)
    steadying = settling(batches, steps=3000, learning_rate=0.0008)
    network = steadying.run(released(data, "blueberry"), RUNS / "blueberry-1.weights")
    return trained_on(card, real), network, plants


def openly_licensed(data: Path) -> Trained:
    """A teacher completes the close-ups' labels, first freely and then only where it is sure."""
    card = cards.BLUEBERRY_OPEN
    [close_ups] = sources.close_ups(data / "open/blueberry_close_ups", card.classes, fruit_px=16)
    cherries = sources.cherries(data / "open/cherries", UNRIPE)
    others = cherries, rendered("blueberry", card), rendered("blueberry-noon", card)

    def plants_with(sheet: Example, shares: tuple[float, ...]) -> list[Example]:
        return sources.mixed(*zip(([sheet], *others), shares, strict=True), emphasis=1)

    scenes = Scenes(
        plants_with(close_ups, (0.25, 0.225, 0.375, 0.15)),
        sources.mixed((sources.weeds(data), 0.6), (rendered_as_ground("ground"), 0.4)),
        scales=(0.75, 1.4),
        noon=0.25,
        noon_zoom=0.85,
        gaps=0.2,
        pebbles=0.5,
        dark_soil=0.35,
        burnt=0.5,
        dappled=0.3,
        glints=0.5,
        pasted=0.3,
        overcast=0.35,
        sheeting=0.12,
    )
    teaching = Stage(Batches(scenes, plants=6, bare=1, twins=0, crop_px=128), 700, 0.0005)
    teacher = TorchEngine(teaching.run(new_teacher(card), RUNS / "open-teacher.weights"), CPU)
    found = Detector(card, teacher, confidence=0.3).find(close_ups.pixels)
    freely = sources.completed(close_ups, found)
    surely = sources.completed(close_ups, found[found.confidence >= 0.45])

    scenes = replace(scenes, plants=plants_with(freely, (0.35, 0.22, 0.3, 0.13)))
    first = Stage(Batches(scenes, plants=7, bare=2, twins=0), 3600, 0.003)
    plants = plants_with(surely, (0.25, 0.22, 0.35, 0.18))
    scenes = replace(scenes, plants=plants, noon=0.33, glints=0.65, pasted=0.2)
    second = Stage(Batches(scenes, plants=7, bare=2, twins=0), 4000, 0.002, seed=1)
    scenes = replace(scenes, noon=0.4, noon_weight=1.5)
    batches = Batches(scenes, plants=7, bare=2, twins=3, changes=HARDEST_CHANGES)
    third = settling(batches, 1500, 0.0006, seed=2, steadiness=2)

    network = released(data, "blueberry-open")
    for number, stage in enumerate((first, second, third), 1):
        network = stage.run(network, RUNS / f"blueberry-open-{number}.weights")
    return card, network, plants
