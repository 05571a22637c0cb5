import time
from pathlib import Path
from typing import Any

import click

from agricount.cli import label_options, options


@click.command("train")
@click.argument("data", type=options.PATH, nargs=-1, required=True)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="The .safetensors file to write."
)
@click.option("--arch", type=click.Choice(["pf-yolo", "sfhg-yolo"]), help="[default: pf-yolo]")
@click.option("--from", "parent", metavar="NAME|FILE", help="Fine-tune this model.")
@options.gsd_mm
@label_options.fruit_px
@label_options.class_map
@click.option("--steps", type=click.IntRange(1), help="Batches to learn from.  [default: 4000]")
@click.option("--minutes", type=options.POSITIVE, help="The time for the whole run.")
@click.option("--batch-size", type=click.IntRange(2, 512), default=8, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True)
@click.option("--paper-size", is_flag=True, help="The paper's full width and four heads.")
@click.option("--width", type=float, help="A share of the paper's channels.")
@click.option(
    "--head-stride", "head_strides", type=int, multiple=True, help="Repeat for each head."
)
@click.option(
    "--imagenet/--no-imagenet", default=True, help="Download a start for SFHG-YOLO's backbone."
)
@click.option("--terms", default="", help="The terms of use, for the model's card.")
@options.device
@options.overwrite
@options.quiet
def command(
    data: tuple[Path, ...],
    class_map: dict[str, str],
    output: Path,
    arch: str | None,
    parent: str | None,
    paper_size: bool,
    width: float | None,
    head_strides: tuple[int, ...],
    device: str,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Train a model on images labelled with points, YOLO, Pascal VOC or COCO.

    Several data sets add up. Run the same command again to resume.
    """
    started = time.monotonic()
    if parent and (paper_size or width or head_strides):
        raise click.UsageError("--from keeps that model's network, so its shape cannot be set.")
    options.require_free(output, overwrite)
    from agricount.crops import model_path
    from agricount.detection.model_file import Architecture, read_model
    from agricount.training.curves import curves_path
    from agricount.training.dataset import read_dataset
    from agricount.training.recipe import ARCHITECTURES, PAPER_SIZES, Recipe
    from agricount.training.train import train

    start_from = read_model(model_path(parent)) if parent else None
    if start_from and arch not in (None, start_from.card.architecture.name):
        raise click.UsageError(f"{parent} is a {start_from.card.architecture.name}, not a {arch}.")
    shape = (PAPER_SIZES if paper_size else ARCHITECTURES)[arch or "pf-yolo"].model_dump()
    shape |= {
        "width": width or shape["width"],
        "head_strides": sorted(head_strides) or shape["head_strides"],
    }
    recipe = Recipe(
        read_dataset(*data, class_map=class_map),
        architecture=Architecture.parse(shape, "The network"),
        start_from=start_from,
        **settings,
    )
    card = train(recipe, output, device, overwrite, started=started).card
    if not card.accuracy:
        options.log.warning(
            "Wrote %s, unscored: a val split needs fruit in a second photo.", output
        )
        return
    options.say(
        f"Wrote {output} and {curves_path(output)}. On val: AP50 {card.accuracy['ap50']:.3f}, "
        f"count error {card.accuracy['count_mae']:.3f} at confidence {card.confidence:.2f}."
    )
