import numpy as np

from agricount.geometry.clusters import find_clusters

XY = np.array([[0, 0], [14, 0], [36, 0], [14, 14], [200, 0]]) / 1000
MEMBERS = np.eye(2, dtype=int)[[0, 1, 1, 1, 0]]


def test_touching_fruit_is_one_cluster():
    clusters = find_clusters(XY, np.full(5, 0.015), np.zeros(5, int), MEMBERS)
    assert clusters.counts.tolist() == [[1, 2], [0, 1], [1, 0]]


def test_a_cluster_on_a_seam_is_counted_once_though_two_photos_place_it_a_little_apart():
    clusters = find_clusters(XY, np.full(5, 0.015), np.array([0, 0, 1, 1, 0]), MEMBERS)
    assert clusters.counts.tolist() == [[1, 3], [1, 0]]
