"""The recipes for `pineapple` and `pineapple-open`."""

from dataclasses import replace
from pathlib import Path

from agricount.training.camera_effects import CHANGES, haze, white_balance
from agricount.training.dataset import read_dataset
from pipelines.shipped import RUNS, cards, sources
from pipelines.shipped.batches import Batches
from pipelines.shipped.publishing import Trained
from pipelines.shipped.renders import rendered, rendered_as_ground
from pipelines.shipped.scenes import Scenes
from pipelines.shipped.starts import released, trained_on
from pipelines.shipped.trainer import Stage

CROP_PX = 256
HARDEST_CHANGES = CHANGES | {haze: 0.3, white_balance: 0.35}


def default(data: Path) -> Trained:
    """Learns, and then settles on more of the real photos."""
    card, real = cards.PINEAPPLE, read_dataset(data / "pineapple").train
    photos = sources.loaded(real.renumbered(card.classes), card.plain_scale)
    renders = rendered("pineapple", card)
    plants = sources.mixed((photos, 0.8), (renders, 0.2), emphasis=1)
    ground = sources.mixed(
        (sources.weeds(data), 0.4),
        (rendered_as_ground("blueberry-noon"), 0.4),
        (sources.beach(data), 0.2),
    )
    scenes = Scenes(plants, ground, scales=(0.8, 1.25), noon=0, pasted=0.2)
    batches = Batches(scenes, plants=4, bare=1, twins=1, crop_px=CROP_PX)
    learning = Stage(batches, steps=2500, learning_rate=0.0008, steadiness=2)
    network = learning.run(released(data, "pineapple"), RUNS / "pineapple-1.weights")

    plants = sources.mixed((photos, 0.88), (renders, 0.12), emphasis=1)
    scenes = replace(scenes, plants=plants, pasted=0.1)
    batches = replace(batches, scenes=scenes, twins=2, changes=HARDEST_CHANGES)
    settling = Stage(batches, 320, 0.0003, seed=1, steadiness=2, frozen_norms=True, twin_lift=0.008)
    return trained_on(card, real), settling.run(network, RUNS / "pineapple-2.weights"), plants


def openly_licensed(data: Path) -> Trained:
    """It does not settle: on renders alone, that lowers its scores for real fruit."""
    card = cards.PINEAPPLE_OPEN
    plants = sources.mixed((rendered("pineapple", card), 1), emphasis=1)
    ground = sources.mixed((sources.weeds(data), 0.6), (rendered_as_ground("blueberry-noon"), 0.4))
    scenes = Scenes(plants, ground, scales=(0.75, 1.4), noon=0.05, dull=0.5, covered=0.4)
    batches = Batches(scenes, plants=5, bare=1, twins=1, crop_px=CROP_PX, changes=HARDEST_CHANGES)
    learning = Stage(batches, steps=600, learning_rate=0.0008, steadiness=2)
    network = learning.run(released(data, "pineapple-open"), RUNS / "pineapple-open-1.weights")
    return card, network, plants
