"""Scores a trained network as users will run it, and writes it as a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import chi2

from agricount.detection.detector import resample
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import RANGE_SUFFIX, ModelCard, read_model
from agricount.detection.model_writing import write_model
from agricount.imagery.pixels import read_upright
from agricount.networks.layers import Network
from agricount.training import metrics
from agricount.training.augment import Example
from agricount.training.dataset import read_dataset
from agricount.training.evaluation import AP_CONFIDENCE
from agricount.training.int8 import rounded_with_ranges
from pipelines.shipped import sources

RIPE_BERRY_MM = 17
Trained = tuple[ModelCard, Network, Sequence[Example]]  # what a recipe gives to `publish`


def publish(
    path: Path, card: ModelCard, network: Network, examples: Sequence[Example], data: Path
) -> ModelCard:
    """`examples` are training images, on which PF-YOLO's int8 ranges are measured."""
    ranges = {}
    if card.architecture.name == "pf-yolo":
        network, ranges = rounded_with_ranges(network, examples)
    weights = {name: values.numpy() for name, values in network.state_dict().items()}
    weights |= {name + RANGE_SUFFIX: values for name, values in ranges.items()}
    write_model(path, card, weights)

    model, crop = read_model(path), path.stem.removesuffix("-open")
    val = sources.loaded(read_dataset(data / crop).val.renumbered(card.classes), card.plain_scale)
    eager = DetectorSpec(model, AP_CONFIDENCE, "cpu").open()
    found, truth = [eager.find(e.pixels) for e in val], [e.boxes for e in val]
    scores = metrics.score(found, truth, card.classes, card.confidence).overall

    detector, rates = DetectorSpec(model, device="cpu").open(), []
    for name, pictures in _without_fruit(data, crop).items():
        false = sum(len(detector.find(pixels)) for pixels in pictures)
        megapixels = sum(pixels[..., 0].size for pixels in pictures) / 1e6
        print(f"{name}: {false} false boxes in {megapixels:.1f} megapixels")
        rates.append(chi2.ppf(0.95, 2 * false + 2) / 2 / megapixels)  # Poisson's upper limit

    accuracy = {name: round(value, 4) for name, value in scores.items()}
    card = card.model_copy(
        update={"accuracy": accuracy, "false_per_megapixel": round(float(max(rates)), 2)}
    )
    write_model(path, card, weights)
    return card


def _without_fruit(data: Path, crop: str) -> dict[str, list[np.ndarray]]:
    """Real pictures with none of the crop in them, which no model was trained on."""
    other = "pineapple" if crop == "blueberry" else "blueberry"
    return {
        "Gravel and turf": list(_bare_rectangles(data / "blueberry_from_drone")),
        f"Photos of {other}": [e.pixels for e in sources.fruitless(data / other / "images/val")],
    }


def _bare_rectangles(folder: Path) -> Iterator[np.ndarray]:
    """At about 1 mm per pixel, as judged from the berries in the same photo."""
    berry_px = pd.read_csv(folder / "labels/windows.csv").groupby("photo")["berry_px"].median()
    for name, rectangles in pd.read_csv(folder / "labels/ground.csv").groupby("photo"):
        photo = read_upright(folder / name)
        for r in rectangles.itertuples():
            yield resample(photo[r.y0 : r.y1, r.x0 : r.x1], RIPE_BERRY_MM / berry_px[name])
