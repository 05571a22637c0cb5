"""The network that training starts from, and how a fine-tuned one keeps what it knew."""

import safetensors.torch
import torch

from agricount.detection.model_file import ModelCard
from agricount.detection.torch_engine import build_network, load_network
from agricount.networks.layers import Network
from agricount.networks.sfhg_yolo import SfhgYolo
from agricount.runtime.errors import AgricountError
from agricount.training.recipe import Recipe

IMAGENET_WEIGHTS = "timm/mobilenetv3_small_100.lamb_in1k"


def starting_network(recipe: Recipe, card: ModelCard) -> Network:
    """A starting model's classes carry over by name, and new ones start afresh."""
    torch.manual_seed(recipe.seed)
    network = build_network(card.architecture, len(card.classes))
    if recipe.start_from:
        known = [name.casefold() for name in recipe.start_from.card.classes]
        weights = load_network(recipe.start_from).state_dict()
        for key, fresh in network.state_dict().items():
            if ".classify." in key:  # a row for each class
                rows = [
                    weights[key][known.index(name)] if name in known else row
                    for name, row in zip(map(str.casefold, card.classes), fresh, strict=True)
                ]
                weights[key] = torch.stack(rows)
        network.load_state_dict(weights)
    elif recipe.imagenet and isinstance(network.body, SfhgYolo):
        network.body.backbone.adopt_imagenet(_imagenet_weights())
    return network.eval()


@torch.no_grad()
def move_back(tuned: Network, start: Network, share: float) -> None:
    """Moves each weight a `share` of the way back to where it started.

    Most of what a few patches teach survives this, and much of what they overwrote returns.
    """
    for weight, first in zip(tuned.parameters(), start.parameters(), strict=True):
        weight.lerp_(first.to(weight.device), share)


def _imagenet_weights() -> dict[str, torch.Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        return safetensors.torch.load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))
    except OSError as error:
        raise AgricountError(
            f"Could not download {IMAGENET_WEIGHTS} from Hugging Face. Connect once, or use "
            "--from pineapple or --no-imagenet."
        ) from error
