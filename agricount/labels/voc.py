"""Pascal VOC: an XML file for each image."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from agricount.geometry.boxes import Boxes
from agricount.labels.folders import DataFolder
from agricount.labels.labelled import Entry
from agricount.labels.pixel_boxes import NamedBox, checked_entry
from agricount.labels.yolo_text import MAX_FILE_MB
from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text
from agricount.runtime.outputs import whole_file

CORNERS = "xmin", "ymin", "xmax", "ymax"


def read_entries(folder: DataFolder) -> Iterator[Entry]:
    for path in folder.with_suffix({".xml"}):
        try:
            tree = ElementTree.fromstring(read_text(path, MAX_FILE_MB))
            if tree.tag != "annotation":
                continue
            size = _side(tree, "width"), _side(tree, "height")
            boxes = [_box(item, number) for number, item in enumerate(tree.iterfind("object"), 1)]
        except (ElementTree.ParseError, ValueError, OverflowError) as error:
            raise AgricountError(f"{path} is not valid Pascal VOC: {error}.") from error
        # The file's own name comes first, since renaming both files leaves `filename` stale.
        stated = (tree.findtext("filename") or "").strip().replace("\\", "/")
        if image := folder.image_for(path) or folder.image_for(path.parent / stated):
            yield checked_entry(path, image, size, boxes)
        else:
            folder.note_stray(path, path.stem)


def write_boxes(image: Path, boxes: Boxes, size: Sequence[int], classes: Sequence[str]) -> None:
    """Writes the XML file beside `image`, whose `size` is (width, height)."""
    root = _fill(Element("annotation"), folder=image.parent.name, filename=image.name)
    _fill(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    for label, xyxy in zip(boxes.label, boxes.xyxy.round().astype(int), strict=True):
        item = _fill(SubElement(root, "object"), name=classes[label], truncated=0, difficult=0)
        _fill(SubElement(item, "bndbox"), **dict(zip(CORNERS, xyxy, strict=True)))
    ElementTree.indent(root)
    with whole_file(image.with_suffix(".xml")) as scratch:
        ElementTree.ElementTree(root).write(scratch, encoding="utf-8")


def _side(tree: Element, name: str) -> int:
    """0 where the file leaves it out, or has Python's word for nothing."""
    text = (tree.findtext(f"size/{name}") or "").strip()
    return 0 if text in ("", "None") else int(float(text))


def _box(item: Element, number: int) -> NamedBox:
    xyxy = [float(item.findtext(f"bndbox/{corner}") or "nan") for corner in CORNERS]
    return NamedBox((item.findtext("name") or "").strip(), xyxy, f"object {number}")


def _fill(parent: Element, **values: object) -> Element:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
    return parent
