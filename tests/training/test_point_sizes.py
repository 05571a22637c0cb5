import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.training.augment import Example
from agricount.training.point_sizes import fit_sizes


def squares(xs, sides, labels):
    centres = np.column_stack([xs, np.full(len(xs), 50)])
    return Boxes.around(centres, np.array(sides)[:, None], np.ones(len(xs)), np.array(labels))


def test_a_point_takes_the_size_found_there_or_that_of_its_class_and_leaves_room():
    points = squares([20, 60, 100, 140, 145], [16] * 5, [0, 0, 1, 1, 1])
    example = Example(np.zeros((100, 200, 3), np.uint8), points, 1)
    (fitted,) = fit_sizes([example], [squares([22], [12], [1])], fruit_px=16)
    assert fitted.boxes.sizes[:, 0].tolist() == [12, 12, 16, 10, 10]
    assert (fitted.boxes.centres == points.centres).all()


def test_an_image_may_have_only_unsure_points():
    example = Example(np.zeros((100, 200, 3), np.uint8), squares([20], [16], [-1]), 1)
    assert fit_sizes([example], [Boxes()], fruit_px=16)[0].boxes.sizes.tolist() == [[16, 16]]
