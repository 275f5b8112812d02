"""Steps that the tests of the Tune and Diagnose tabs share."""

import numpy as np

from support.builder import RELU, Graph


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


def write_samples(path, count, labelled=False):
    random = np.random.default_rng(count)
    labels = {"y": random.integers(0, 16, count)} if labelled else {}
    np.savez(path, x=random.standard_normal((count, 64), np.float32), **labels)
    return path


def add_samples(user, **paths):
    user.document.sample_sets.load(paths)
    user.settle()


def open_tab(user, title):
    user.click_tab(user.window.tabs.tabBar(), title)
    return user.window.tabs.show_tab(title)
