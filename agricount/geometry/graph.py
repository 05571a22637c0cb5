"""Graphs given as (n, 2) arrays of node numbers."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


def adjacency(count: int, edges: np.ndarray, weights: np.ndarray | None = None) -> sparse.csr_array:
    values = np.ones(len(edges)) if weights is None else weights
    return sparse.csr_array((values, tuple(edges.T.astype(np.int32))), shape=(count, count))


def components(count: int, edges: np.ndarray) -> np.ndarray:
    """A label for each node; connected nodes share it."""
    return csgraph.connected_components(adjacency(count, edges), directed=False)[1]


def rows_by_label(labels: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each distinct label, in the labels' order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []
