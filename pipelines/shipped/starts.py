"""Where a recipe's network starts, and the record of the real images that it then sees."""

from pathlib import Path

from agricount.detection.model_file import ModelCard, read_model
from agricount.detection.torch_engine import load_network
from agricount.labels.labelled import Labels
from agricount.labels.provenance import image_digest
from agricount.networks.layers import Network


def released(data: Path, name: str) -> Network:
    return load_network(read_model(data / "release-0.2.0" / f"{name}.safetensors"))


def trained_on(card: ModelCard, real: Labels) -> ModelCard:
    """The card with a record of its real images, so that `evaluate` can leave them out."""
    seen = tuple(sorted(image_digest(image.path) for image in real.images))
    return card.model_copy(update={"trained_on": real.fingerprint(), "seen_images": seen})
