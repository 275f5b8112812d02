"""The models that the window is timed on. All hold real weights and run in LiteRT."""

import numpy as np

from quantscope.schema.files import read_model
from support.builder import RELU, Graph


def resnet8():
    """The architecture of MLPerf Tiny's image classifier."""
    graph = Graph()
    x = graph.conv(graph.input((1, 32, 32, 3)), 16, activation=RELU)
    for filters, stride in ((16, 1), (32, 2), (64, 2)):
        y = graph.conv(graph.conv(x, filters, stride=stride, activation=RELU), filters)
        x = graph.add(x if stride == 1 else graph.conv(x, filters, kernel=1, stride=stride), y)
    pooled = graph.op("MEAN", [x, graph.ints([1, 2])], (1, 64), "ReducerOptions")
    return graph.model(graph.softmax(graph.dense(pooled, 10)))


def transformer(operators, steps=8, width=32):
    """Blocks of 20 operators that all read one mask."""
    graph, shape, square = Graph(), (1, steps, width), (1, steps, steps)
    x, mask = graph.input(shape), graph.input(square, name="mask")

    def dense(x):
        inputs = [x, graph.weight(width, width), graph.weight(width)]
        return graph.op("FULLY_CONNECTED", inputs, shape, "FullyConnectedOptions", keep_num_dims=True)

    def product(a, b, shape):
        return graph.op("BATCH_MATMUL", [a, b], shape, "BatchMatMulOptions")

    for _ in range(operators // 20):
        mean = graph.op("MEAN", [x, graph.ints([2])], (1, steps, 1), "ReducerOptions", keep_dims=True)
        centred = graph.op("SUB", [x, mean], shape, "SubOptions")
        normal = graph.op("L2_NORMALIZATION", [centred], shape, "L2NormOptions")
        queries, keys, values = (dense(normal) for _ in range(3))
        keys = graph.op("TRANSPOSE", [keys, graph.ints([0, 2, 1])], (1, width, steps))
        scores = graph.mul(product(queries, keys, square), graph.constant([width**-0.5]))
        mixed = product(graph.softmax(graph.add(scores, mask)), values, shape)
        x = graph.add(x, dense(graph.reshape(mixed, *shape)))
        hidden = graph.op("TANH", [dense(x)], shape)
        x = graph.mul(graph.add(x, dense(hidden)), graph.constant([0.7]))
    return graph.model(x)


def save_samples(model, path, count=16):
    random, inputs = np.random.default_rng(0), read_model(model).subgraphs[0].inputs
    np.savez(path, **{t.name: random.standard_normal((count, *t.shape), np.float32) for t in inputs})
    return path
