"""The blueberry paper's Table 5, on a labelled data set's val split.

python -m pipelines.compare_suppression DATA --crop blueberry
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from agricount.detection.cluster_nmf import cluster_nmf
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.geometry.boxes import Boxes, paired_iou
from agricount.imagery.pixels import read_upright
from agricount.training import metrics
from agricount.training.dataset import read_dataset

LOWEST_CONFIDENCE = 0.03
SOFT_SIGMA = 0.5


def one_at_a_time(boxes: Boxes, threshold: float, method: str) -> Boxes:
    """NMS, Soft-NMS with a Gaussian, or Weighted-NMS."""
    kept = []
    while len(boxes):
        best = np.array([boxes.confidence.argmax()])
        iou, chosen = paired_iou(boxes.xyxy[best], boxes.xyxy), boxes[best]
        if method == "weighted":
            weights = boxes.confidence * iou * (iou > threshold)
            chosen = replace(chosen, xyxy=np.average(boxes.xyxy, 0, weights)[None])
        kept.append(chosen)
        decay = np.exp(-(iou**2) / SOFT_SIGMA) if method == "soft" else 1.0 * (iou <= threshold)
        decay[best] = 0
        boxes = replace(boxes, confidence=boxes.confidence * decay)
        boxes = boxes[boxes.confidence >= LOWEST_CONFIDENCE]
    return Boxes.join(kept)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--crop", default="blueberry", show_default=True)
def main(data: Path, crop: str) -> None:
    detector = DetectorSpec(load_model(crop, None), LOWEST_CONFIDENCE).open()
    card = detector.card
    images = read_dataset(data).val.renumbered(card.classes)
    raw = [detector.candidates(read_upright(image.path), card.plain_scale) for image in images]
    truth, suppress = [image.boxes for image in images], card.suppress_iou
    methods = {
        "NMS": partial(one_at_a_time, threshold=suppress, method="hard"),
        "Soft-NMS": partial(one_at_a_time, threshold=suppress, method="soft"),
        "Weighted-NMS": partial(one_at_a_time, threshold=suppress, method="weighted"),
        "Cluster-NMS": partial(cluster_nmf, suppress_iou=suppress, fuse_iou=1),
        "Cluster-NMF": partial(cluster_nmf, suppress_iou=suppress, fuse_iou=card.fuse_iou),
    }
    for name, merge in methods.items():
        started = time.process_time()
        found = [merge(boxes) for boxes in raw]
        milliseconds = (time.process_time() - started) * 1000 / len(raw)
        scores = metrics.score(
            found, truth, card.classes, metrics.unbiased_confidence(found, truth)
        ).overall
        figures = " | ".join(f"{scores[key]:.3f}" for key in ("ap50", "ap50_95", "count_mae"))
        click.echo(f"| {name} | {figures} | {milliseconds:.1f} |")


if __name__ == "__main__":
    main()
