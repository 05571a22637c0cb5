from pathlib import Path

import click

from agricount.cli import options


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
@options.gsd_mm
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
    gsd_mm: float | None,
    confidence: float | None,
    device: str,
    workers: int | None,
    as_json: bool,
) -> None:
    """Score a model on labelled images: YOLO, Pascal VOC or COCO."""
    options.require_crop_or_model(crop, model)
    from agricount.detection.engines import DetectorSpec
    from agricount.detection.model_file import load_model
    from agricount.training.evaluation import evaluate

    scores = evaluate(
        data, output, DetectorSpec(load_model(crop, model), confidence, device), gsd_mm, workers
    )
    if as_json:
        options.say_json(
            {**scores.overall, "images": len(scores.errors_per_image), "classes": scores.per_class}
        )
        return
    columns = "precision", "recall", "ap50", "ap50_95", "count_bias"
    options.say(f"{'class':16}" + "".join(f"{name:>12}" for name in columns))
    for name, row in [*scores.per_class.items(), ("all", scores.overall)]:
        options.say(f"{name:16}" + "".join(f"{row[column]:12.3f}" for column in columns))
    options.say(
        f"count_mae {scores.overall['count_mae']:.3f} over {len(scores.errors_per_image)} images."
    )
    options.say(f"Wrote {output}. In the worst images, labels are yellow and detections pink.")
