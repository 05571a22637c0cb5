import numpy as np
import pytest

from agricount.imagery.pixels import decode, write_jpeg
from agricount.labels.formats import read_labels
from tests.flights import SAMPLES


@pytest.fixture(scope="module")
def photo():
    return decode(SAMPLES / "blueberry/DJI_0001.JPG")


@pytest.mark.parametrize("label_format", ["yolo", "voc"])
def test_pre_labels_can_be_trained_on_and_are_not_overwritten(photo, run, tmp_path, label_format):
    write_jpeg(tmp_path / "in/a.jpg", photo[500:1300, 3200:4100])
    command = "predict", tmp_path / "in", "--crop", "blueberry", "-o"
    run(*command, tmp_path / "plain")
    labelling = *command, tmp_path / "set", "--labels", label_format, "--cut", 500
    run(*labelling)
    labels, plain = read_labels(tmp_path / "set"), np.loadtxt(tmp_path / "plain/a.txt")
    assert len(labels.images) == 4 and plain.shape[1] == 6
    assert sum(len(image.boxes) for image in labels.images) == len(plain)
    assert "--overwrite" in run(*labelling, status=1).stderr

    assert labels.untouched
    for image in labels.images[:2]:
        for path in image.path.with_suffix(".txt"), image.path.with_suffix(".xml"):
            path.unlink(missing_ok=True)
    assert not read_labels(tmp_path / "set").untouched
