"""Training curves and precision-recall curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from agricount.runtime.outputs import whole_file
from agricount.training.metrics import RECALL_STEPS, Scores


def curves_path(model: Path) -> Path:
    return model.with_suffix(".curves.png")


def plot_history(history: Sequence[Mapping[str, float]], path: Path) -> None:
    """Writes straight to `path`, which is a draft that is published with the model."""
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    titles = {"loss": "Training loss", "ap50": "AP50 on val", "count_mae": "Count error on val"}
    for axes, (key, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        rows = [row for row in history if key in row]
        axes.plot([row["step"] for row in rows], [row[key] for row in rows], ".-")
        axes.set(title=title, xlabel="step")
    figure.savefig(path)


def plot_precision_recall(scores: Scores, path: Path) -> None:
    figure = Figure(figsize=(5, 4), layout="constrained")
    axes = figure.subplots()
    for name, precision in scores.curves.items():
        axes.plot(RECALL_STEPS, precision, label=f"{name}: {scores.per_class[name]['ap50']:.3f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    for text in axes.legend(title="AP50").get_texts():
        text.set_parse_math(False)
    with whole_file(path) as scratch:
        figure.savefig(scratch)
