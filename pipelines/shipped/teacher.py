"""A slow, pretrained network, which completes the labels that a shipped one learns from."""

from torch import Tensor, nn
from torch.nn import functional

from agricount.detection.model_file import ModelCard
from agricount.networks.layers import Network, conv

PRETRAINED = "convnext_tiny.fb_in22k"
ENLARGEMENT = 2  # ImageNet has few things as small as a berry
STRIDE = 8  # that of the backbone's third stage, in pixels of the image before it is enlarged
WIDTH = 128


class ConvNextBody(nn.Module):
    """The first three stages of ConvNeXt, with the last two blended."""

    def __init__(self) -> None:
        import timm  # of the `recipes` extra

        super().__init__()
        whole = timm.create_model(PRETRAINED, pretrained=True, drop_path_rate=0.15)
        first, second, third = whole.stages[:3]
        self.backbone = nn.ModuleList([nn.Sequential(whole.stem, first, second), third])
        self.fine, self.coarse = conv(192, WIDTH, 2, 2), conv(384, WIDTH)
        self.blend = nn.Sequential(conv(WIDTH, WIDTH, 3), conv(WIDTH, WIDTH, 3))

    def forward(self, pixels: Tensor) -> list[Tensor]:
        enlarged = functional.interpolate(pixels, scale_factor=ENLARGEMENT, mode="bilinear")
        fine = self.backbone[0](enlarged)
        return [self.blend(self.fine(fine) + self.coarse(self.backbone[1](fine)))]


def new_teacher(card: ModelCard) -> Network:
    return Network(ConvNextBody(), [WIDTH], [STRIDE], len(card.classes))
