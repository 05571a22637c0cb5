"""How far the count moves when the fruit stays the same, and the photos, tiles or engine change.

python -m pipelines.check_robustness IMAGES --model blueberry [--only WORD]

The images are at the scale of the model's training photos. `detail` is the figure by which
`detect` judges blur.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np

from agricount.detection.detector import PADDING_GREY, Detector
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.imagery.pixels import IMAGE_SUFFIXES, decode_jpeg, encode_jpeg, read_upright
from agricount.imagery.quality import detail
from agricount.runtime.files import find_files
from agricount.training.camera_effects import LINEAR, with_light

SHIFT_PX = 27  # no multiple of any stride, or of a JPEG's blocks
Change = Callable[[np.ndarray], np.ndarray]


def shifted(rgb: np.ndarray) -> np.ndarray:
    return np.pad(rgb, ((SHIFT_PX, 0), (SHIFT_PX, 0), (0, 0)), constant_values=PADDING_GREY)


def compressed(quality: int) -> Change:
    return lambda rgb: decode_jpeg(encode_jpeg(shifted(rgb), quality))[SHIFT_PX:, SHIFT_PX:]


def moving(length_px: int) -> Change:
    return lambda rgb: cv2.blur(rgb, (length_px, 1))


def defocused(sigma_px: float) -> Change:
    return lambda rgb: cv2.GaussianBlur(rgb, (0, 0), sigma_px)


def resized(factor: float) -> Change:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return lambda rgb: cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=method)


CHANGES: dict[str, Change] = {
    "a stop darker": lambda rgb: with_light(rgb, LINEAR / 2),
    "a stop brighter": lambda rgb: with_light(rgb, LINEAR * 2),
    "warm light": lambda rgb: with_light(rgb, LINEAR * [1.3, 1, 0.7]),
    "cool light": lambda rgb: with_light(rgb, LINEAR * [0.7, 1, 1.3]),
    **{f"JPEG quality {quality}": compressed(quality) for quality in (70, 60, 50, 30)},
    **{f"motion of {length} px": moving(length) for length in (3, 4, 5, 6, 8)},
    **{f"defocus of {sigma} px": defocused(sigma) for sigma in (1, 1.5, 2)},
    "25% finer than stated": resized(1 / 0.75),
    "25% coarser than stated": resized(1 / 1.25),
    "grid moved": shifted,
}


def with_tiles(detector: Detector, tile_px: int) -> Detector:
    return replace(detector, card=detector.card.model_copy(update={"tile_px": tile_px}))


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--model", required=True)
@click.option("--only", multiple=True, help="Only the changes whose names hold this word.")
def main(images: Path, model: str, only: tuple[str, ...]) -> None:
    spec = DetectorSpec(load_model(None, model), device="cpu")
    usual, scale = spec.open(), spec.model.card.plain_scale
    photos = [read_upright(path) for path in find_files(images, IMAGE_SUFFIXES)]
    trials = {
        "as they are": (usual, np.asarray),
        **{name: (usual, change) for name, change in CHANGES.items()},
        "384 px tiles": (with_tiles(usual, 384), np.asarray),
        "fp32 PyTorch": (replace(spec, device="torch-cpu").open(), np.asarray),
    }
    counts = []
    for name, (detector, change) in trials.items():
        if counts and only and not any(word in name for word in only):
            continue
        changed = list(map(change, photos))
        counts.append(sum(len(detector.find(rgb, scale)) for rgb in changed))
        usual_detail = np.nanmedian([detail(rgb, scale) for rgb in changed])
        click.echo(
            f"{name}: {counts[-1]:,} ({counts[-1] / counts[0] - 1:+.1%}), detail {usual_detail:.2f}"
        )


if __name__ == "__main__":
    main()
