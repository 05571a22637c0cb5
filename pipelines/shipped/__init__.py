"""What the recipes in train_models.py are made of."""

from pathlib import Path

RUNS = Path("runs")  # renders, checkpoints and finished models
