"""Steps that the tests of the Tune and Diagnose tabs share."""

import numpy as np

from support import litert
from support.builder import RELU, Graph

PLAIN = {"weight_range": "minmax", "activation_range": "minmax", "rounding": "nearest"}  # needs no trials


def two_layers(path, outlier=1):
    """`outlier` widens one channel of the first layer, which the second then ignores."""
    graph = Graph()
    first, second = graph.normal(64, 64), graph.normal(16, 64)
    first[0] *= outlier
    second[:, 0] /= outlier**2
    x = graph.input((1, 64))
    hidden = graph.dense(x, weight=graph.constant(first, name="<b>first</b>"), activation=RELU)
    scores = graph.dense(hidden, weight=graph.constant(second, name="second"))
    return graph.save(path, graph.softmax(scores))


def write_samples(path, count, labelled_by=None):
    random = np.random.default_rng(count)
    inputs = random.standard_normal((count, 64), np.float32)
    (outputs,) = litert.run(labelled_by, ([x[None]] for x in inputs)) if labelled_by else (None,)
    np.savez(path, x=inputs, **({"y": outputs.reshape(count, -1).argmax(axis=1)} if labelled_by else {}))
    return path


def add_samples(user, **paths):
    user.document.sample_sets.load(paths)
    user.settle()


def open_tab(user, title):
    user.click_tab(user.window.tabs.tabBar(), title)
    return user.window.tabs.show_tab(title)
