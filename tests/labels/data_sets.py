"""Tiny data sets for the tests of labels and training."""

import json

import numpy as np
from PIL import Image, ImageDraw

from agricount.geometry.boxes import Boxes

BOX = [10.0, 20.0, 30.0, 50.0]
YOLO_LINE = "0 0.2 0.175 0.2 0.15\n"  # the same box
VOC = (
    "<annotation><size><width>{}</width><height>{}</height></size><object><name>plum</name><bndbox>"
    "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"
)
COCO_FILE = {
    "images": [{"id": 7, "file_name": "a.jpg", "width": 100, "height": 200}],
    "categories": [{"id": 0, "name": "unused parent"}, {"id": 3, "name": "plum"}],
    "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 20, 20, 30]}],
}
DISCS_PX = 192


def make(folder, files, orientation=1):
    """Writes each text. For None it writes an image, which is 100 x 200 as shown."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            image = Image.new("RGB", (100, 200) if orientation == 1 else (200, 100))
            image.getexif()[0x112] = orientation
            image.save(folder / name, exif=image.getexif())
        else:
            (folder / name).write_text(text, encoding="utf-8")
    return folder


def coco(image=None, **annotation):
    """COCO_FILE as text, with changes to its image and its annotation."""
    images = [COCO_FILE["images"][0] | (image or {})]
    annotations = [COCO_FILE["annotations"][0] | annotation]
    return json.dumps(COCO_FILE | {"images": images, "annotations": annotations})


def discs(rng):
    """An image of sixteen red discs of 16 px on green, and their boxes."""
    image = Image.new("RGB", (DISCS_PX, DISCS_PX), (40, 90, 40))
    grid = np.mgrid[24:DISCS_PX:48, 24:DISCS_PX:48].reshape(2, -1).T
    centres = grid + rng.integers(-10, 10, grid.shape)
    boxes = Boxes.around(centres, np.full(grid.shape, 16), np.ones(16), np.zeros(16, int))
    for box in boxes.xyxy:
        ImageDraw.Draw(image).ellipse((box - [0, 0, 1, 1]).tolist(), (230, 60, 40))
    return image, boxes


def disc_set(folder, name="plum", points=False, count=5):
    """Images of discs, labelled as YOLO text or as points."""
    folder.mkdir(exist_ok=True)
    rng, rows = np.random.default_rng(1), ["image,x,y,class"]
    for number in range(count):
        image, boxes = discs(rng)
        image.save(folder / f"{number}.png")
        rows += [f"{number}.png,{x},{y},{name}" for x, y in boxes.centres]
        if not points:
            shares = np.hstack([boxes.centres, boxes.sizes]) / DISCS_PX
            np.savetxt(folder / f"{number}.txt", np.column_stack([boxes.label, shares]))
    return make(folder, {"points.csv": "\n".join(rows)} if points else {"classes.txt": name})
