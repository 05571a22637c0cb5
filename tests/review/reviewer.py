"""Stands in for a person: marks the true fruit of a rendered flight, and spoils a detector."""

import numpy as np
import pandas as pd

import agricount
from agricount.review.folder import Mark
from agricount.review.ground import is_within

CLASSES = np.array(["ripe", "unripe"])


def true_marks(flight, photo, x0, y0, width, height):
    """Rows of x, y and class, in the patch's pixels."""
    frame = flight.frames[photo]
    xy = (frame.xyxy[:, :2] + frame.xyxy[:, 2:]) / 2 - (x0, y0)
    inside = ((xy >= 0) & (xy < (width, height))).all(axis=1)
    names = CLASSES[flight.scene.planting.fruit_label[frame.ids]]
    return [
        (x, y, str(name)) for (x, y), name in zip(xy[inside].tolist(), names[inside], strict=True)
    ]


def review_truthfully(flight, patches=30, seed=0):
    """Draws patches and checks them all, by editing the two files as a script would."""
    review = agricount.open_review(flight.output, seed=seed)
    review.prepare(patches)
    folder = review.folder.path
    table = pd.read_csv(folder / "patches.csv")
    own = table["image"].isin([patch.image for patch in review.patches()])
    rows = [
        (row.image, *mark)
        for row in table[own].itertuples()
        for mark in true_marks(flight, row.photo, row.x0, row.y0, row.width, row.height)
    ]
    points = pd.read_csv(folder / "points.csv")
    others = points[~points["image"].isin(table["image"][own])]
    points = pd.DataFrame([*others.itertuples(index=False), *rows], columns=points.columns)
    points.to_csv(folder / "points.csv", index=False)
    table.loc[own, "checked"] = 1
    table.to_csv(folder / "patches.csv", index=False)
    return review


def spoil_boxes(flight, recall, false_share=0.0, seed=0):
    """Makes the flight's boxes those of a worse detector. Call `detect` afterwards."""
    rng = np.random.default_rng(seed)
    found = rng.random(len(flight.scene.fruit_xyz)) < recall
    for name, frame in flight.frames.items():
        kept = found[frame.ids]
        xyxy, size = frame.xyxy[kept], np.array(frame.view.size)
        false = round(len(xyxy) * false_share / (1 - false_share))
        sides = xyxy[:, 2:] - xyxy[:, :2]
        centres = np.vstack([xyxy[:, :2] + sides / 2, rng.uniform(0.01, 0.99, (false, 2)) * size])
        labels = [*flight.scene.planting.fruit_label[frame.ids[kept]], *[0] * false]
        rows = np.column_stack([labels, centres / size, np.vstack([sides, sides[:false]]) / size])
        np.savetxt(flight.boxes_of(name), rows, fmt="%d %.6f %.6f %.6f %.6f")


def mark_all(review, truth, name):
    """Checks every patch that is not yet checked. `truth` has each photo's (n, 2) points."""
    marks = review.folder.marks()
    for patch in review.patches():
        if not patch.checked:
            xy = truth[patch.photo][is_within(truth[patch.photo], patch.window)] - patch.window[:2]
            add = [Mark(x, y, name) for x, y in xy.tolist()]
            review.folder.edit(patch.image, add, marks.get(patch.image, []), checked=True)
