"""How far the count moves when the photos, the tiles or the engine change.

python -m pipelines.check_robustness IMAGES --crop blueberry [--fruitless FOLDER]
"""

from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np

from agricount.detection.detector import Detector
from agricount.detection.engines import DetectorSpec
from agricount.detection.model_file import load_model
from agricount.imagery.pixels import IMAGE_SUFFIXES, read_upright
from agricount.runtime.files import find_files

GAMMA = 2.2  # a stop doubles the light, not the pixel value
SHIFT_PX = 27  # no multiple of any stride


def exposed(rgb: np.ndarray, stops: float) -> np.ndarray:
    return cv2.convertScaleAbs(rgb, alpha=2 ** (stops / GAMMA))


def resized(rgb: np.ndarray, factor: float) -> np.ndarray:
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    return cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=method)


def with_tiles(detector: Detector, tile_px: int) -> Detector:
    return replace(detector, card=detector.card.model_copy(update={"tile_px": tile_px}))


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--crop", required=True)
@click.option("--fruitless", type=click.Path(exists=True, path_type=Path), multiple=True)
@click.option("--only", multiple=True, help="Only the changes whose names hold this word.")
def main(images: Path, crop: str, only: tuple[str, ...], fruitless: tuple[Path, ...]) -> None:
    spec = DetectorSpec(load_model(crop, None), device="cpu")
    usual, scale = spec.open(), spec.model.card.plain_scale
    photos = [read_upright(path) for path in find_files(images, IMAGE_SUFFIXES)]
    margin = ((SHIFT_PX, 0), (SHIFT_PX, 0), (0, 0))
    changes = {
        "as they are": (usual, np.asarray),
        "25% finer": (usual, lambda rgb: resized(rgb, 1 / 0.75)),
        "25% coarser": (usual, lambda rgb: resized(rgb, 1 / 1.25)),
        "a stop darker": (usual, lambda rgb: exposed(rgb, -1)),
        "a stop brighter": (usual, lambda rgb: exposed(rgb, 1)),
        "2 px of motion": (usual, lambda rgb: cv2.blur(rgb, (2, 1))),
        "grid moved": (usual, lambda rgb: np.pad(rgb, margin, constant_values=114)),
        "384 px tiles": (with_tiles(usual, 384), np.asarray),
        "fp32 PyTorch": (replace(spec, device="torch-cpu").open(), np.asarray),
    }
    counts = []
    for name, (detector, change) in changes.items():
        if counts and only and not any(word in name for word in only):
            continue
        counts.append(sum(len(detector.find(change(rgb), scale)) for rgb in photos))
        click.echo(f"{name}: {counts[-1]:,} ({counts[-1] / counts[0] - 1:+.1%})")
    for folder in fruitless:
        found = megapixels = 0
        for rgb in map(read_upright, find_files(folder, IMAGE_SUFFIXES)):
            found, megapixels = found + len(usual.find(rgb, scale)), megapixels + rgb.size / 3e6
        click.echo(
            f"{folder.name}: {found / megapixels:.2f} detections per megapixel, of {megapixels:.0f}"
        )


if __name__ == "__main__":
    main()
