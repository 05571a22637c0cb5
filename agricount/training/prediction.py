"""`predict`: plain images to boxes, with no geography."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from agricount.detection.engines import DetectorSpec
from agricount.detection.images import find_in_images
from agricount.geometry.boxes import Boxes
from agricount.imagery import pixels
from agricount.labels import yolo_text
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import find_files
from agricount.runtime.outputs import whole_file

LABELLING_FOLDER = "obj_train_data"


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
    if not images.exists():
        raise AgricountError(f"{images} does not exist.")
    paths = find_files(images, pixels.IMAGE_SUFFIXES) if images.is_dir() else [images]
    if output.resolve() != images.resolve():
        paths = [
            path for path in paths if not (images in output.parents and output in path.parents)
        ]
    if not paths:
        raise AgricountError(f"{images} holds no images.")
    names = [path.relative_to(images if images.is_dir() else images.parent) for path in paths]
    if twins := [
        stem for stem, n in Counter(name.with_suffix("") for name in names).items() if n > 1
    ]:
        raise AgricountError(
            f"Two images in {images} are named {twins[0]}, and would share one label file."
        )
    label_format = label_format or ("yolo" if cut_px else None)
    if not overwrite:
        _protect_labels(output, names, spec.model.card.classes, label_format)

    classes, counts, listed = spec.model.card.classes, Counter[str](), []
    for path, name, (boxes, size) in zip(
        paths, names, find_in_images(paths, spec, gsd_mm, workers), strict=True
    ):
        counts.update(classes[label] for label in boxes.label)
        if label_format is None:
            yolo_text.write_boxes(output / name.with_suffix(".txt"), boxes, size)
            continue
        for stem, rgb, labels in _pieces(
            pixels.read_upright(path), "_".join(name.with_suffix("").parts), boxes, cut_px
        ):
            image = output / LABELLING_FOLDER / f"{stem}.jpg"
            pixels.write_jpeg(image, rgb)
            listed.append(f"data/{LABELLING_FOLDER}/{image.name}\n")
            if label_format == "voc":
                _write_voc(image, labels, rgb.shape[1::-1], classes)
            else:
                yolo_text.write_boxes(
                    image.with_suffix(".txt"), labels, rgb.shape[1::-1], with_confidence=False
                )
    if label_format is None:
        yolo_text.write_class_names(output / "classes.txt", classes)
    elif label_format == "yolo":  # LabelImg reads classes.txt, and CVAT's "YOLO 1.1" the rest
        for path in output / LABELLING_FOLDER / "classes.txt", output / "obj.names":
            yolo_text.write_class_names(path, classes)
        (output / "train.txt").write_text("".join(listed), encoding="utf-8")
        (output / "obj.data").write_text(
            f"classes = {len(classes)}\ntrain = data/train.txt\nnames = data/obj.names\n"
        )
    return counts


def _protect_labels(
    output: Path, names: list[Path], classes: tuple[str, ...], label_format: str | None
) -> None:
    """Earlier predictions may be replaced, but not labels that someone may have corrected."""

    def lacks_confidence(path: Path) -> bool:
        return path.is_file() and len(path.read_bytes().split(b"\n", 1)[0].split()) not in (0, 6)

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
    if cut_px is None:
        yield stem, rgb, boxes
        return
    rows, columns = (
        np.linspace(0, side, -(-side // cut_px) + 1).astype(int) for side in rgb.shape[:2]
    )
    for y0, y1 in pairwise(rows):
        for x0, x1 in pairwise(columns):
            inside = boxes.centred_in((x0, y0, x1, y1)).clipped((x0, y0, x1, y1))
            yield f"{stem}_x{x0}_y{y0}", rgb[y0:y1, x0:x1], inside.moved((-x0, -y0))


def _write_voc(image: Path, boxes: Boxes, size: Sequence[int], classes: Sequence[str]) -> None:
    def fill(parent: Element, **values: object) -> Element:
        for tag, value in values.items():
            SubElement(parent, tag).text = str(value)
        return parent

    root = fill(Element("annotation"), folder=image.parent.name, filename=image.name)
    fill(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for label, (x0, y0, x1, y1) in zip(boxes.label, boxes.xyxy.round().astype(int), strict=True):
        item = fill(SubElement(root, "object"), name=classes[label], truncated=0, difficult=0)
        fill(SubElement(item, "bndbox"), xmin=x0, ymin=y0, xmax=x1, ymax=y1)
    indent(root)
    with whole_file(image.with_suffix(".xml")) as scratch:
        ElementTree(root).write(scratch, encoding="utf-8")
