"""`predict`: plain images to boxes, with no geography."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.images import find_in_images
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import points, voc, yolo, yolo_text
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files

LABELLING_FOLDER = "obj_train_data"
VALUES_WITH_CONFIDENCE = 6  # in a row of YOLO text


def predict(
    images: Path,
    output: Path,
    spec: DetectorSpec,
    gsd_mm: float | None = None,
    label_format: str | None = None,
    cut_px: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
) -> Counter[str]:
    """Writes YOLO text with confidences or, given a `label_format`, a set to correct and train on.

    Returns the number of boxes in each class.
    """
    paths = _images_to_read(images, output)
    names = [path.relative_to(images if images.is_dir() else images.parent) for path in paths]
    label_format = label_format or ("yolo" if cut_px else None)
    stems = [_flat_stem(n) if label_format else n.with_suffix("").as_posix() for n in names]
    if twins := [stem for stem, count in Counter(stems).items() if count > 1]:
        raise AgricountError(
            f"Two images in {images} are named {twins[0]}, and would share one label file."
        )
    classes = spec.model.card.classes
    if not overwrite:
        _protect_labels(output, names, classes, label_format)

    counts = Counter[str]()
    pieces: dict[Path, Boxes] = {}
    found = find_in_images(paths, spec, gsd_mm, workers)
    for path, stem, (boxes, size) in zip(paths, stems, found, strict=True):
        counts.update(classes[label] for label in boxes.label)
        if label_format is None:
            yolo_text.write_boxes(output / f"{stem}.txt", boxes, size)
            continue
        for piece_stem, rgb, labels in _pieces(pixels.read_upright(path), stem, boxes, cut_px):
            image = output / LABELLING_FOLDER / f"{piece_stem}.jpg"
            _write_piece(image, rgb, labels, classes, label_format)
            pieces[image] = labels

    if label_format is None:
        yolo_text.write_class_names(output / "classes.txt", classes)
        return counts
    if label_format == "yolo":
        yolo.write_lists(output, list(pieces), classes)
    points.write_proposed(output, pieces, classes)
    return counts


def _images_to_read(images: Path, output: Path) -> list[Path]:
    """An image, or those of a folder without any that an earlier run wrote inside it."""
    if not images.exists():
        raise AgricountError(f"{images} does not exist.")
    paths = find_files(images, pixels.IMAGE_SUFFIXES) if images.is_dir() else [images]
    if images.resolve() in output.resolve().parents:
        paths = [path for path in paths if output.resolve() not in path.resolve().parents]
    if not paths:
        raise AgricountError(f"{images} holds no images.")
    return paths


def _flat_stem(name: Path) -> str:
    """Labelling tools want one folder, so `north/a.jpg` becomes `north_a`."""
    return "_".join(name.with_suffix("").parts)


def _protect_labels(
    output: Path, names: list[Path], classes: tuple[str, ...], label_format: str | None
) -> None:
    """Earlier predictions may be replaced, but not labels that someone may have corrected."""

    def lacks_confidence(path: Path) -> bool:
        first_row = path.read_bytes().partition(b"\n")[0].split() if path.is_file() else []
        return len(first_row) not in (0, VALUES_WITH_CONFIDENCE)

    if label_format:
        precious = sorted(output.glob(f"{LABELLING_FOLDER}/*"))
    else:
        precious = list(filter(lacks_confidence, (output / n.with_suffix(".txt") for n in names)))
        class_list = output / "classes.txt"
        if class_list.is_file() and yolo_text.read_class_names(class_list) != classes:
            precious.append(class_list)
    if precious:
        raise AgricountError(
            f"{precious[0]} belongs to another set of labels. Choose another folder, or "
            "give --overwrite."
        )


def _pieces(
    rgb: np.ndarray, stem: str, boxes: Boxes, cut_px: int | None
) -> Iterator[tuple[str, np.ndarray, Boxes]]:
    """The name, pixels and boxes of each tile of equal size, or of the whole image."""
    if cut_px is None:
        yield stem, rgb, boxes
        return
    rows, columns = (
        np.linspace(0, side, math.ceil(side / cut_px) + 1).astype(int) for side in rgb.shape[:2]
    )
    for y0, y1 in pairwise(rows):
        for x0, x1 in pairwise(columns):
            inside = boxes.centred_in((x0, y0, x1, y1)).clipped((x0, y0, x1, y1))
            yield f"{stem}_x{x0}_y{y0}", rgb[y0:y1, x0:x1], inside.moved((-x0, -y0))


def _write_piece(
    image: Path, rgb: np.ndarray, boxes: Boxes, classes: Sequence[str], label_format: str
) -> None:
    pixels.write_jpeg(image, rgb)
    size = rgb.shape[1::-1]
    if label_format == "voc":
        voc.write_boxes(image, boxes, size, classes)
    else:
        yolo_text.write_boxes(image.with_suffix(".txt"), boxes, size, with_confidence=False)
