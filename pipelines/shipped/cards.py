"""What each shipped model says of itself, before it is scored.

Each confidence was chosen on val images, as docs/models.md describes.
"""

from agricount.detection.model_file import ModelCard
from agricount.training.recipe import ARCHITECTURES

BEACH = "Piero Toffanin's Brighton Beach flight (BSD-2-Clause)"
WEEDS = "DeepWeeds (Olsen et al., Scientific Reports 9:2058; CC BY 4.0)"
IMAGENET = "timm's ImageNet MobileNetV3 weights (Apache-2.0)"
OPEN_TERMS = (
    "Commercial use is allowed. Whoever passes it on must keep the credits in its list of data "
    "(CC BY 4.0)."
)
RENDERED_BUDS = "The class `bud` is learnt from rendered images alone, and has met no real bud."

BLUEBERRY = ModelCard(
    architecture=ARCHITECTURES["pf-yolo"].model_copy(update={"depths": (1, 3, 4)}),
    classes=("ripe", "unripe"),
    gsd_mm=1.0,
    fruit_px=16.6,
    overlap_px=64,
    confidence=0.39,
    suppress_iou=0.3,
    training_data="26,906 berries in ground-level photos from github.com/itsjameshan/blueberry, "
    "labelled by its student team, from BlueberryDCM (Deng, Lu and Li) and Zhengkun Li's Blueberry "
    f"Detection Dataset; rendered images; and, as bare ground, {WEEDS} and {BEACH}.",
    terms="CC BY-NC-SA 4.0, as its data: no commercial use.",
    notes="Its real berries were photographed from the ground. Semi-ripe counts as unripe.",
)
BLUEBERRY_OPEN = BLUEBERRY.model_copy(
    update={
        "confidence": 0.41,
        "training_data": 'Rendered images; the close-ups "blueberry1" by the Roboflow user '
        "imaya-setty-s (CC BY 4.0); CherryBBCH72 and 81 (Kodors et al., Drones 8:734; CC BY 4.0); "
        f"and, as bare ground, {WEEDS}. The close-ups' labels were completed by a network that "
        "started from timm's ImageNet ConvNeXt weights (Apache-2.0).",
        "terms": OPEN_TERMS,
        "notes": "Less accurate than `blueberry`. Review a flight, and fine-tune it on that.",
    }
)
PINEAPPLE = ModelCard(
    architecture=ARCHITECTURES["sfhg-yolo"],
    classes=("pineapple", "bud"),
    gsd_mm=3.6111,
    plain_scale=36 / 52,
    fruit_px=36.0,
    overlap_px=128,
    confidence=0.42,
    training_data="869 fruit in 18 drone photos of one farm, from "
    "github.com/imagine-laboratory/squeeze_every_bit (Fallas-Moya, Xie-Li and Calderón-Ramírez); "
    f"rendered images; {IMAGENET}; and, as bare ground, {WEEDS} and {BEACH}.",
    terms="Its data states no licence: ask the authors before commercial use.",
    notes=RENDERED_BUDS,
)
PINEAPPLE_OPEN = PINEAPPLE.model_copy(
    update={
        "confidence": 0.33,
        "training_data": f"Rendered images; {IMAGENET}; and, as bare ground, {WEEDS}.",
        "terms": OPEN_TERMS,
        "notes": "It has met no real pineapple or bud. Review a flight, and fine-tune it on that.",
    }
)
