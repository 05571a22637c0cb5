import numpy as np

from agricount.geometry.boxes import Boxes
from agricount.geometry.clusters import find_clusters, rejoin


def test_a_cluster_on_a_seam_is_counted_once():
    centres = np.array([[0, 0], [14, 0], [28, 0], [14, 14], [200, 0]], float)
    boxes = Boxes.around(centres, np.full((5, 2), 15), np.ones(5), np.array([0, 1, 1, 1, 0]))
    owned = np.array([True, True, False, False, True])
    here, there = (find_clusters(boxes, centres / 1000, mine, 2) for mine in (owned, ~owned))
    assert here[~here.split].counts.tolist() == [[1, 0]]
    assert rejoin([here[here.split], there[there.split]]).counts.tolist() == [[1, 3]]
