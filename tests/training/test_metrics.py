import contextlib
import io
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from agricount.geometry.boxes import Boxes
from agricount.labels.labelled import UNSURE
from agricount.training import metrics


def test_ap_agrees_with_pycocotools():
    rng, truth, found = np.random.default_rng(0), [], []
    for _ in range(4):
        true = Boxes.around(
            rng.uniform(0, 200, (150, 2)),
            rng.uniform(10, 20, (150, 2)),
            np.ones(150),
            rng.integers(2, size=150),
        )
        guesses = true[rng.integers(150, size=250)]
        truth.append(true)
        found.append(
            replace(
                guesses,
                xyxy=guesses.xyxy + rng.normal(0, 1.5, (250, 4)),
                confidence=rng.random(250),
            )
        )

    def coco(images):
        data = COCO()
        rows = [
            {
                "image_id": n,
                "category_id": int(label),
                "bbox": [*box[:2], *size],
                "area": 1,
                "iscrowd": 0,
                "score": score,
            }
            for n, boxes in enumerate(images)
            for box, size, score, label in zip(
                boxes.xyxy, boxes.sizes, boxes.confidence, boxes.label, strict=True
            )
        ]
        data.dataset = {
            "images": [{"id": n} for n in range(4)],
            "categories": [{"id": 0}, {"id": 1}],
        }
        data.dataset["annotations"] = [row | {"id": n} for n, row in enumerate(rows, 1)]
        data.createIndex()
        return data

    with contextlib.redirect_stdout(io.StringIO()):
        theirs = COCOeval(coco(truth), coco(found), "bbox")
        theirs.params.maxDets, theirs.params.areaRng = [1000], [[0, 9]]
        theirs.evaluate()
        theirs.accumulate()
    ours, precision = metrics.score(found, truth, ["a", "b"], 0.5).overall, theirs.eval["precision"]
    assert (ours["ap50"], ours["ap50_95"]) == pytest.approx((precision[0].mean(), precision.mean()))


def test_boxes_in_a_crowd_are_neither_true_nor_false():
    fruit, crowd = [0, 0, 10, 10], [0, 0, 50, 50]
    truth = Boxes(np.array([fruit, crowd]), np.ones(2), np.array([0, UNSURE]))
    xyxy = np.array([fruit, [20, 20, 30, 30], [35, 35, 45, 45], [70, 70, 80, 80]])
    found = Boxes(xyxy, np.array([0.9, 0.8, 0.7, 0.6]), np.zeros(4, int))
    scores = metrics.score([found], [truth], ["a"], 0.5).overall
    assert (scores["precision"], scores["recall"], scores["mae_fruit"]) == (0.5, 1, 1)
    assert metrics.unbiased_confidence([found], [truth]) == pytest.approx(0.75)
