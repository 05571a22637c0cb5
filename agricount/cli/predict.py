from pathlib import Path
from typing import Any

import click

from agricount.cli import options


@click.command("predict")
@click.argument("images", type=options.PATH)
@options.crop
@options.model
@click.option("-o", "--output", type=options.PATH, required=True, help="The folder to write to.")
@options.gsd_mm
@options.confidence
@click.option(
    "--labels",
    "label_format",
    type=click.Choice(["yolo", "voc"]),
    help="Write images and labels to correct in CVAT or LabelImg.",
)
@click.option(
    "--cut",
    "cut_px",
    type=click.IntRange(128),
    metavar="PX",
    help="As --labels, in tiles no larger than this.",
)
@options.device
@options.workers
@options.overwrite
@options.quiet
def command(
    images: Path,
    crop: str | None,
    model: str | None,
    output: Path,
    confidence: float | None,
    device: str,
    **settings: Any,
) -> None:
    """Find fruit in plain images, and write YOLO text."""
    options.require_crop_or_model(crop, model)
    from agricount.detection.engines import DetectorSpec
    from agricount.detection.model_file import load_model
    from agricount.training.prediction import predict

    counts = predict(
        images, output, DetectorSpec(load_model(crop, model), confidence, device), **settings
    )
    classes = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
    options.say(
        f"Wrote {counts.total():,} boxes to {output}" + (f": {classes}." if classes else ".")
    )
