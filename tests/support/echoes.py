"""Models that give their input back, so that a test decides exactly what both outputs are."""

import numpy as np

from support.builder import Graph


def echo(path, shape, shift=0):
    graph = Graph()
    return graph.save(path, graph.add(graph.input(shape), graph.constant(np.broadcast_to(shift, shape))))


def save_detections(path):
    """Tables of centre, size and score, in which the first two rows fire."""
    table = np.tile(np.array([0.8, 0.8, 0.1, 0.1, 0.01], np.float32), (4, 20, 1))
    table[:, 0], table[:, 1] = (0.2, 0.3, 0.2, 0.2, 0.9), (0.6, 0.5, 0.2, 0.2, 0.8)
    np.save(path, table)
    return path
