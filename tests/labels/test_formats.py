import numpy as np
import pytest

from agricount.labels.formats import read_labels
from agricount.labels.labelled import UNSURE, Scale
from agricount.runtime.errors import AgricountError
from tests.labels.data_sets import BOX, VOC, YOLO_LINE, coco, make

PLUM_VOC = VOC.format(100, 200, *BOX)
YOLO_SET = {"a.jpg": None, "a.txt": YOLO_LINE, "classes.txt": "plum"}
POLYGON = "0 0.1 0.1 0.3 0.15 0.25 0.25 0.15 0.2\n"


def names(labels):
    """The classes that are labelled in each image, by its stem."""
    return {i.path.stem: [labels.classes[n] for n in i.fruit.label] for i in labels.images}


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    "files",
    [
        {"images/a.jpg": None, "labels/a.txt": YOLO_LINE, "data.yaml": "names: {0: plum}"},
        {"a.JPG": None, "a.txt": "\ufeff" + YOLO_LINE + "\r\n", "classes.txt": "plum\n"},
        {"obj_train_data/a.jpg": None, "obj_train_data/a.txt": YOLO_LINE, "obj.names": "plum"},
        YOLO_SET | {"a.txt": POLYGON},
        YOLO_SET | {"a.txt": "0 0.21 0.175 0.2 0.15 0.6\n0 0.2 0.175 0.2 0.15 0.9"},
        YOLO_SET | {"a.txt": YOLO_LINE * 2 + "0 0.2001 0.175 0.2 0.15"},
        YOLO_SET | {"a.xml": PLUM_VOC, "coco.json": coco()},
        YOLO_SET | {"README.txt": "Plums\n", "notes.json": "{}", "ci.yml": "on: push"},
        {"a.jpg": None, "a.jpg.txt": YOLO_LINE, "classes.txt": "plum"},
        {"JPEGImages/a.jpg": None, "Annotations/a.xml": PLUM_VOC},
        {"a.jpg": None, "a.xml": VOC.format("", 0, *BOX)},
        {"images/default/a.jpg": None, "annotations/instances_default.json": coco()},
        {"a.jpg": None, "result.json": coco({"width": None, "height": None})},
        {"a.jpg": None, "result.json": coco({"file_name": "C:\\up\\a.jpg"}, image_id="7")},
        {"a.jpg": None, "a.json": coco(bbox=[], segmentation=[[10, 20, 30, 25, 20, 50]])},
    ],
)
def test_every_layout_gives_the_same_box(tmp_path, files, orientation):
    labels = read_labels(make(tmp_path, files | {"z/background.jpg": None}, orientation))
    assert names(labels) == {"a": ["plum"], "background": []}
    assert labels.classes == ("plum",)
    assert labels.images[0].boxes.xyxy[0] == pytest.approx(BOX)


def test_labels_drawn_without_the_exif_turn_are_turned(tmp_path):
    files = {"a.jpg": None, "a.xml": VOC.format(200, 100, 20, 70, 50, 90)}
    assert read_labels(make(tmp_path, files, 6)).images[0].boxes.xyxy[0] == pytest.approx(BOX)


def test_rounding_is_clipped_errors_are_named_and_no_box_is_dropped(tmp_path):
    rows = "".join(f"0 1.0004 {y} 0.2 0.001\n" for y in np.linspace(0.01, 0.99, 1500))
    boxes = read_labels(make(tmp_path, YOLO_SET | {"a.txt": rows})).images[0].boxes
    assert len(boxes) == 1500 and boxes.xyxy[:, 2].max() == 100
    with pytest.raises(AgricountError, match=r"a.txt, line 2: class 1"):
        read_labels(make(tmp_path, {"a.txt": YOLO_LINE + "1 .5 .5 .1 .1"}))


def test_formats_mix_in_one_folder(tmp_path):
    others = {"b.jpg": None, "b.xml": PLUM_VOC, "c.jpg": None}
    labels = read_labels(
        make(tmp_path, YOLO_SET | others | {"c.json": coco({"file_name": "c.jpg"})})
    )
    assert names(labels) == {"a": ["plum"], "b": ["plum"], "c": ["plum"]}


@pytest.mark.parametrize(
    "label", ["pi%C3%B1a_2", "pin\u0303a_2", "PI\u00d1A_2", "0a1b2c3d-pi\u00f1a_2"]
)
def test_a_label_finds_its_image_however_a_tool_spelt_the_name(tmp_path, label):
    files = {"pi\u00f1a_2.jpg": None, f"{label}.txt": YOLO_LINE, "classes.txt": "plum"}
    assert len(read_labels(make(tmp_path, files)).images[0].boxes) == 1


@pytest.mark.parametrize(
    "files, said",
    [
        ({"b.jpg": None, "b (1).txt": YOLO_LINE}, r"b \(1\).txt .* b.jpg"),
        ({"b.jpg": None, "other.xml": PLUM_VOC}, "other.xml"),
        ({"b.jpg": None, "c.json": coco({"file_name": "c.jpg"})}, "c.jpg, which is missing"),
        ({"a.xml": VOC.format(100, 200, 50, 50, 70, 70)}, "a.xml and .*a.txt label a.jpg diff"),
        ({"b.jpg": None, "b.json": '{"shapes": [], "imagePath": "b.jpg"}'}, "LabelMe"),
        ({"data.yaml": "names: [plum]\nkpt_shape: [2, 3]"}, "keypoints"),
        ({"points.csv": "image,x,y,class\nb/a.jpg,1,1,plum"}, "b/a.jpg, which is missing"),
        ({"points.csv": "image,x,y,class\na.jpg,150,1,plum"}, "outside a.jpg"),
    ],
)
def test_labels_that_would_be_lost_are_named(tmp_path, files, said):
    with pytest.raises(AgricountError, match=said):
        read_labels(make(tmp_path, YOLO_SET | files))


def test_what_is_left_out_or_taken_as_background_is_said(tmp_path, caplog):
    read_labels(make(tmp_path / "spare", YOLO_SET | {"deleted.txt": YOLO_LINE}))
    assert "deleted.txt" in caplog.text
    read_labels(make(tmp_path / "bare", YOLO_SET | {"soil.jpg": None}))
    assert "soil.jpg" in caplog.text


@pytest.mark.parametrize(
    "stale", [{"obj.names": "ripe\nunripe"}, {"data.yaml": "names: [ripe, unripe]"}]
)
def test_the_class_list_that_labelimg_rewrote_wins(tmp_path, caplog, stale):
    files = {"set/a.jpg": None, "set/a.txt": YOLO_LINE, "set/classes.txt": "unripe\nripe\ndog"}
    labels = read_labels(make(tmp_path, files | stale))
    assert names(labels) == {"a": ["unripe"]} and labels.classes == ("ripe", "unripe")
    assert "number the classes differently" in caplog.text


def test_files_that_labelimg_did_not_save_keep_their_first_numbers(tmp_path):
    files = {
        "obj.names": "ripe\nunripe",
        "proposed.csv": "image,x,y,class\nset/a.jpg,20,35,ripe\nset/b.jpg,20,35,ripe",
        "set/classes.txt": "unripe\nripe",
        "set/a.txt": YOLO_LINE,
        "set/b.txt": "1 0.2 0.175 0.2 0.15\n0 0.7 0.7 0.1 0.1",
    }
    labels = read_labels(make(tmp_path, files | {"set/a.jpg": None, "set/b.jpg": None}))
    assert names(labels) == {"a": ["ripe"], "b": ["ripe", "unripe"]}


@pytest.mark.parametrize(
    "derived",
    [
        {"runs/detect/predict/a.jpg": None, "runs/detect/predict/labels/a.txt": "0 .5 .5 .1 .1"},
        {"exp/args.yaml": "", "exp/weights/best.pt": "", "exp/train_batch0.jpg": None},
        {"SegmentationClass/a.png": None, "SegmentationObject/a.png": None},
        {"evaluation/worst_1_a.jpg": None, "farm.curves.png": None},
    ],
)
def test_results_and_masks_are_not_data(tmp_path, derived):
    labels = read_labels(make(tmp_path, YOLO_SET | derived))
    assert [image.path for image in labels.images] == [tmp_path / "a.jpg"]


def test_a_crowd_is_unsure(tmp_path):
    labels = read_labels(make(tmp_path, {"a.jpg": None, "coco.json": coco(iscrowd=1)}))
    assert labels.images[0].boxes.label.tolist() == [UNSURE]


def test_only_checked_patches_are_data(tmp_path):
    files = {
        "patches.csv": "image,checked,gsd_mm,fruit_px\na.jpg,1,0.8,20\nb.jpg,0,1,16\nc.jpg,1,,",
        "points.csv": "image,x,y,class\na.jpg,5,6,plum\na.jpg,50,6,unsure\nb.jpg,5,6,pear",
    }
    labels = read_labels(make(tmp_path, files | dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"])))
    assert names(labels) == {"a": ["plum"], "c": []} and labels.classes == ("plum",)
    first = labels.images[0]
    assert first.points and first.scale == Scale(0.8, 20)
    assert first.boxes.centres.tolist() == [[5, 6], [50, 6]]
    assert first.boxes.label.tolist() == [0, UNSURE]
