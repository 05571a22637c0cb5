import pytest

from agricount.training.dataset import read_dataset
from tests.labels.data_sets import BOX, VOC, YOLO_LINE, coco, make


def yolo(*images):
    """The files of labelled images, whose labels are in `labels` where they are in `images`."""
    labels = {f"{name.replace('images', 'labels')}.txt": YOLO_LINE for name in images}
    return {f"{name}.jpg": None for name in images} | labels


def splits(path):
    return {image.path.stem: image.split for image in read_dataset(path).labels.images}


NAMES = "\nnames: [plum]"
TWO_FOLDERS = yolo("images/may/a", "images/june/b", "images/old/c")


@pytest.mark.parametrize(
    "files",
    [
        yolo("train/a", "valid/b") | {"classes.txt": "plum"},
        TWO_FOLDERS | {"data.yaml": "train: images/may\nval: [images/june]" + NAMES},
        TWO_FOLDERS | {"data.yaml": "path: images\ntrain: may\nval: june" + NAMES},
        TWO_FOLDERS | {"data.yaml": "path: /gone/set\ntrain: images/may\nval: images/june" + NAMES},
        yolo("val/a", "train/b") | {"data.yaml": "train: val\nval: train" + NAMES},
        yolo("train/images/a", "valid/images/b")
        | {
            "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images"
            + NAMES
        },
        yolo("images/a", "images/b", "images/c")
        | {"one.txt": "./images/a.jpg", "two.txt": "images/b.jpg"}
        | {"data.yaml": "train: one.txt\nval: two.txt" + NAMES},
        dict.fromkeys(["images/a.jpg", "images/b.jpg", "images/c.jpg"])
        | {"train.json": coco(), "instances_val2017.json": coco({"file_name": "b.jpg"})},
        dict.fromkeys(["JPEGImages/a.jpg", "JPEGImages/b.jpg"])
        | dict.fromkeys(["Annotations/a.xml", "Annotations/b.xml"], VOC.format(100, 200, *BOX))
        | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b"}
        | {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/plum_val.txt": "a -1\nb 1"},
    ],
)
def test_the_data_sets_own_splits_are_followed(tmp_path, files):
    assert splits(make(tmp_path, files)) == {"a": "train", "b": "val"}


def test_a_data_yaml_may_point_outside_its_folder(tmp_path):
    config = {"configs/plums.yaml": "path: ../set\ntrain: images/may\nval: images/june" + NAMES}
    make(tmp_path, yolo("set/images/may/a", "set/images/june/b") | config)
    dataset = read_dataset(tmp_path / "configs/plums.yaml")
    assert [len(part.images[0].boxes) for part in (dataset.train, dataset.val)] == [1, 1]


def test_test_is_never_trained_on(tmp_path):
    found = splits(make(tmp_path, yolo("train/a", "train/b", "test/c") | {"classes.txt": "plum"}))
    assert found.pop("c") == "test" and sorted(found.values()) == ["train", "val"]


def test_tiles_of_one_photo_stay_on_one_side_of_the_split(tmp_path):
    stems = [f"photo{n}_x{x}_y0" for n in range(5) for x in (0, 640, 1280)]
    dataset = read_dataset(make(tmp_path, yolo(*stems) | {"classes.txt": "plum"}))
    assert (len(dataset.train.images), len(dataset.val.images)) == (12, 3)
    assert len({image.path.name[:6] for image in dataset.val.images}) == 1


def test_data_sets_add_up_by_class_name(tmp_path):
    first = make(tmp_path / "first", yolo("a") | {"classes.txt": "Ripe\ngreen"})
    second = make(tmp_path / "second", yolo("b") | {"classes.txt": "unripe\nripe"})
    labels = read_dataset(first, second, class_map={"Green": "unripe"}).labels
    assert labels.classes == ("Ripe", "unripe")
    assert [image.boxes.label.tolist() for image in labels.images] == [[0], [1]]
