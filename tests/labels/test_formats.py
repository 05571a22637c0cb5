import json

import pytest
from PIL import Image

from agricount.labels.formats import read_labels
from agricount.runtime.errors import AgricountError
from agricount.training.dataset import read_dataset

BOX = [10.0, 20.0, 30.0, 50.0]
VOC = (
    "<annotation><size><width>{}</width><height>{}</height></size><object><name>plum</name><bndbox>"
    "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"
)
COCO_FILE = {
    "images": [{"id": 7, "file_name": "a.jpg", "width": 100, "height": 200}],
    "categories": [{"id": 0, "name": "unused parent"}, {"id": 3, "name": "plum"}],
    "annotations": [{"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 20, 20, 30]}],
}
YOLO_LINE = "0 0.2 0.175 0.2 0.15\n"


def make(folder, files, orientation=1):
    """Images are 100 x 200 as shown."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            image = Image.new("RGB", (100, 200) if orientation == 1 else (200, 100))
            image.getexif()[0x112] = orientation
            image.save(folder / name, exif=image.getexif())
        else:
            (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    "files",
    [
        {"images/a.jpg": None, "labels/a.txt": YOLO_LINE, "data.yaml": "names: {0: plum}"},
        {"a.JPG": None, "a.txt": "\ufeff" + YOLO_LINE + "\r\n", "classes.txt": "plum\n"},
        {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": YOLO_LINE, "obj.names": "plum"},
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": VOC.format(100, 200, *BOX)},
        {"images/default/a.jpg": None, "annotations/instances_default.json": json.dumps(COCO_FILE)},
    ],
)
def test_every_layout_gives_the_same_box(tmp_path, files, orientation):
    labels = read_labels(make(tmp_path, files | {"z/background.jpg": None}, orientation))
    assert labels.classes == ("plum",)
    assert labels.images[0].boxes.xyxy[0] == pytest.approx(BOX)
    assert len(labels.images[1].boxes) == 0


def test_labels_drawn_without_the_exif_turn_are_turned(tmp_path):
    files = {"a.jpg": None, "a.xml": VOC.format(200, 100, 20, 70, 50, 90)}
    assert read_labels(make(tmp_path, files, 6)).images[0].boxes.xyxy[0] == pytest.approx(BOX)


def test_rounding_is_clipped_errors_are_named_and_no_box_is_dropped(tmp_path):
    files = {"a.jpg": None, "classes.txt": "plum", "a.txt": "0 1.0004 0.5 0.2 0.1\n" * 1500}
    boxes = read_labels(make(tmp_path, files)).images[0].boxes
    assert len(boxes) == 1500 and boxes.xyxy[:, 2].max() == 100
    with pytest.raises(AgricountError, match=r"a.txt, line 2: class 1"):
        read_labels(make(tmp_path, {"a.txt": YOLO_LINE + "1 .5 .5 .1 .1"}))


def test_tiles_of_one_photo_stay_on_one_side_of_the_split(tmp_path):
    stems = [f"photo{n}_x{x}_y0" for n in range(5) for x in (0, 640, 1280)]
    files = {f"{stem}.jpg": None for stem in stems} | {f"{stem}.txt": YOLO_LINE for stem in stems}
    dataset = read_dataset(make(tmp_path, files | {"classes.txt": "plum"}))
    assert (len(dataset.train.images), len(dataset.val.images)) == (12, 3)
    assert len({image.path.name[:6] for image in dataset.val.images}) == 1
