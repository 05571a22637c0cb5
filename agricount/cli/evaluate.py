from pathlib import Path
from typing import Any

import click

from agricount.cli import label_options, options

COLUMNS = "precision", "recall", "f1", "ap50", "ap50_95", "count_bias"


@click.command("evaluate")
@click.argument("data", type=options.PATH)
@options.crop
@options.model
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    default="evaluation",
    show_default=True,
    help="A folder for the plots.",
)
@click.option(
    "--split",
    type=click.Choice(["train", "val", "test", "all"], case_sensitive=False),
    help="[default: val, or else all; less what the model was trained on]",
)
@label_options.class_map
@options.gsd_mm
@label_options.fruit_px
@options.confidence
@options.device
@options.workers
@options.as_json
@options.quiet
def command(
    data: Path,
    crop: str | None,
    model: str | None,
    output: Path,
    confidence: float | None,
    device: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Score a model on images labelled with points, YOLO, Pascal VOC or COCO."""
    options.require_crop_or_model(crop, model)
    from agricount.detection.engines import DetectorSpec
    from agricount.detection.model_file import load_model
    from agricount.training.evaluation import evaluate

    spec = DetectorSpec(load_model(crop, model), confidence, device)
    scores = evaluate(data, output, spec, **settings)
    overall, images = scores.overall, len(scores.errors_per_image)
    if as_json:
        options.say_json({**overall, "images": images, "classes": scores.per_class})
        return
    columns = [column for column in COLUMNS if column in overall]
    options.say(f"{'class':16}" + "".join(f"{name:>12}" for name in columns))
    for name, row in [*scores.per_class.items(), ("all", overall)]:
        options.say(f"{name:16}" + "".join(f"{row[column]:12.3f}" for column in columns))
    options.say(
        f"Over {images} images, the count is off by {overall['mae_fruit']:.2f} fruit an image "
        f"(mae_fruit), which is {overall['count_mae']:.3f} of the labels (count_mae)."
    )
    options.say(
        f"Wrote {output}. In the worst images, labels are yellow, unsure ones blue, and "
        "detections pink."
    )
