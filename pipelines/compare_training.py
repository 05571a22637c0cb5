"""Short training runs, each scored on a crop's real val photos.

python -m pipelines.compare_training DATA blueberry networks   both networks, for equal minutes
python -m pipelines.compare_training DATA blueberry rendered   rendered images alone
"""

from pathlib import Path

import click

from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import read_model
from agricount.evaluation import evaluate
from agricount.training.train import ARCHITECTURES, Recipe, train
from pipelines.train_models import RUNS, rendered_set
from sample_flights.renderer.field import LAYOUTS

SHIPPED = {"blueberry": "pf-yolo", "pineapple": "sfhg-yolo"}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("crop", type=click.Choice(list(SHIPPED)))
@click.argument("study", type=click.Choice(["networks", "rendered"]))
@click.option("--minutes", default=2.0, show_default=True)
def main(data: Path, crop: str, study: str, minutes: float) -> None:
    gsd_mm = LAYOUTS[crop].training_gsd_mm
    source = rendered_set(crop) if study == "rendered" else data / crop
    harsh = study == "rendered" and crop == "blueberry"
    extra = {rendered_set(crop, harsh=True): 0.3} if harsh else {}
    for name in [SHIPPED[crop]] if study == "rendered" else ARCHITECTURES:
        path = RUNS / f"{crop}-{study}-{name}.safetensors"
        recipe = Recipe(
            source, ARCHITECTURES[name], None, gsd_mm, extra, minutes=minutes, learning_rate=0.004
        )
        model = read_model(path) if path.exists() else train(recipe, path)
        scores = evaluate(data / crop, path.with_suffix(""), DetectorSpec(model), gsd_mm).overall
        click.echo(
            f"{crop}, {study}, {name}: " + ", ".join(f"{k} {v:.3f}" for k, v in scores.items())
        )


if __name__ == "__main__":
    main()
