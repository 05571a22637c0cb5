"""Seeded mutations of each kind of file that we parse: a result or our own error, nothing else."""

import json
import random
import re
from datetime import datetime

import numpy as np
import pytest
import safetensors.numpy

from agricount import crops
from agricount.detection.model_file import load_model, read_model
from agricount.flight import odm
from agricount.flight.intake import take_in
from agricount.flight.photo import Skips
from agricount.flight.tagged_shots import shots_of, site_crs
from agricount.labels import yolo_text
from agricount.labels.formats import read_labels
from agricount.runtime.errors import AgricountError
from agricount.survey.reading import SurveyFile
from agricount.yields.calibration import Calibration, Ratio
from agricount.yields.carrying import carry
from agricount.yields.fruit import Fruit
from agricount.yields.samples import Samples
from sample_flights.renderer.tagging import write_photo
from tests.labels.data_sets import BOX, COCO_FILE, VOC, make

pytestmark = pytest.mark.filterwarnings("ignore")
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b"inf",
    b"1e308",
    b"9" * 30,
    b"null",
    b"[]",
    b"{}",
    b'""',
    b"\n",
    b"\0",
    "é".encode(),
]
TEXTS = {
    "a.txt": "0 0.5 0.5 0.1 0.1 0.9\n1 0.2 0.2 0.1 0.1\n",
    "geo.txt": "EPSG:32632\na.jpg 500000 5100000 100 10 0 0 0.02 0.03\nb.jpg 500001 5100000\n",
    "gcps.txt": "EPSG:4326\n11.3 46.5 0 100 200 a.jpg one\n11.4 46.5 0 300 400 b.jpg\n",
    "a.xml": VOC.format(100, 200, *BOX),
    "coco.json": json.dumps(COCO_FILE),
    "data.yaml": "names:\n  0: plum\n",
    "crop.toml": (crops.SHIPPED / "blueberry.toml").read_text(),
    "samples.csv": "detected,kg,date,class\n"
    + "".join(f"{n}00,{n}.5,2026-07-04,ripe\n" for n in range(1, 8)),
}


def mutations(data, count):
    rng, words = random.Random(0), list(re.finditer(rb"[\w.+-]+", data))
    for _ in range(count):
        start = rng.randrange(len(data))
        yield rng.choice(
            [
                data[: (word := rng.choice(words)).start()]
                + rng.choice(TOKENS)
                + data[word.end() :],
                data[:start] + rng.randbytes(2) + data[start + 2 :],
                data[:start] + bytes([rng.randrange(12)]) + data[start + 1 :],
                data[:start] + data[start + rng.randrange(1, 20) :],
            ]
        )


def fuzz(path, read, count=150, head=None):
    data = path.read_bytes()
    read(path)
    refused = 0
    for mutated in mutations(data[:head], count):
        path.write_bytes(mutated + data[len(data[:head]) :])
        try:
            read(path)
        except AgricountError as error:
            assert str(path.parent) in str(error) or path.suffix == ".toml"
            refused += 1
    assert refused


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(tmp_path, _surveyed, name):
    survey = SurveyFile.open(_surveyed.output)
    fruit, blocks = Fruit.of(survey), survey.blocks()
    readers = {
        "a.txt": lambda path: yolo_text.read_boxes(path, (100, 100), 2),
        "geo.txt": odm.read_geo,
        "gcps.txt": odm.read_gcps,
        "crop.toml": crops.load_crop,
        "samples.csv": lambda path: Samples.read(path, survey, fruit, blocks, []),
    }
    make(tmp_path, {"a.jpg": None, "a.txt": "0 .5 .5 .1 .1", name: TEXTS[name]})
    fuzz(tmp_path / name, readers.get(name, lambda path: read_labels(path.parent)))


def test_tags(tmp_path):
    dji = {
        "RelativeAltitude": 5,
        "GimbalYawDegree": 4,
        "GimbalPitchDegree": -90,
        "RtkFlag": 50,
        "RtkStdLon": 0.01,
    }
    dji |= {"CalibratedFocalLength": 3666, "DewarpData": "x;3600,3600,8,0,-0.2,0.1,0,0,0"}
    write_photo(
        tmp_path / "a.jpg", np.zeros((769, 1368, 3), np.uint8), (11, 46), datetime(2026, 1, 1), dji
    )

    def read(path):
        photos = take_in([path], Skips(path.parent))
        assert shots_of(photos, site_crs(photos), None)[0].camera.footprint(-1e4).is_valid

    fuzz(tmp_path / "a.jpg", read, count=800, head=1100)


def test_model_metadata(tmp_path):
    card = {"agricount": load_model("blueberry", None).card.model_dump_json()}
    safetensors.numpy.save_file({"a": np.zeros(1)}, tmp_path / "a.safetensors", card)
    fuzz(tmp_path / "a.safetensors", read_model)


def test_calibrations(tmp_path, _surveyed):
    info, counts = SurveyFile.open(_surveyed.output).info, np.arange(1.0, 7)
    saved = Calibration.of(info, [Ratio.fit(counts, counts**2, "kg", ("ripe",))])
    (tmp_path / "c.toml").write_text(saved.to_toml())
    fuzz(tmp_path / "c.toml", lambda path: carry(path, info, None, {""}))
