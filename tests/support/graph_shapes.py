"""Models whose graphs are hard to lay out. Their tensors hold no data."""

import random

from quantscope.schema.model import Model
from support.builder import Graph

SHAPE = (1, 16, 64)


def _op(graph, kind, *inputs):
    return graph.op(kind, inputs, SHAPE)


def _dense(graph, x):
    return _op(graph, "FULLY_CONNECTED", x, graph.tensor((64, 64)), graph.tensor((64,)))


def chain(operators):
    graph = Graph()
    x = graph.input(SHAPE)
    for _ in range(operators):
        x = _dense(graph, x)
    return graph.model(x)


def transformer(operators):
    """Blocks of 20 operators that all read one mask."""
    graph = Graph()
    x, mask = graph.input(SHAPE), graph.input((1, 16, 16), name="mask")
    for _ in range(operators // 20):
        centred = _op(graph, "SUB", x, _op(graph, "MEAN", x))
        q, k, v = (_op(graph, "TRANSPOSE", _op(graph, "RESHAPE", _dense(graph, centred))) for _ in range(3))
        scores = _op(graph, "SOFTMAX", _op(graph, "ADD", _op(graph, "BATCH_MATMUL", q, k), mask))
        x = _op(graph, "ADD", x, _op(graph, "BATCH_MATMUL", scores, v))
        x = _op(graph, "ADD", x, _dense(graph, _op(graph, "GELU", _dense(graph, x))))
    return graph.model(x)


def fan(operators):
    graph = Graph()
    x = graph.input(SHAPE)
    return graph.model(_op(graph, "CONCATENATION", *[_dense(graph, x) for _ in range(operators)]))


def unrolled(operators):
    """A recurrent layer written out step by step."""
    graph = Graph()
    steps = graph.op("UNPACK", [graph.input(SHAPE)], [graph.tensor(SHAPE) for _ in range(operators // 4)])
    states = [graph.input(SHAPE)]
    for step in steps:
        states.append(_op(graph, "TANH", _op(graph, "ADD", _dense(graph, step), _dense(graph, states[-1]))))
    return graph.model(_op(graph, "PACK", *states[1:]))


def dense_block(operators):
    """Every operator reads the twelve before it."""
    graph = Graph()
    made = [graph.input(SHAPE)]
    for _ in range(operators):
        made.append(_op(graph, "CONCATENATION", *made[-12:]))
    return graph.model(made[-1])


def islands(operators):
    graph = Graph()
    for number in range(operators):
        _op(graph, "RELU", *([graph.input(SHAPE)] if number % 2 else []))
    return graph.model()


def tangle(operators, seed=0, reach=12):
    """Random edges, so that no two pieces are alike."""
    graph, chance = Graph(), random.Random(seed)
    made = [graph.input(SHAPE)]
    for _ in range(operators):
        others = chance.choices(made[-reach:], k=chance.choice((0, 0, 1, 1, 2)))
        made.append(
            _op(graph, chance.choice(("ADD", "MUL", "CONCATENATION")), chance.choice(made[-3:]), *others)
        )
    return graph.model(made[-1])


def cycles(operators, seed=0):
    """A frozen graph in no order, with edges that lead back, some of them to the same operator."""
    graph, chance = Graph(), random.Random(seed)
    made = [graph.input(SHAPE), *(graph.tensor(SHAPE) for _ in range(operators))]
    for number in range(1, operators + 1):
        back = [made[min(number + chance.randrange(8), operators)]] if number % 5 == 0 else []
        graph.op("Merge" if back else "Add", [made[number - 1], *back], made[number])
    chance.shuffle(graph.operators)
    return Model([graph.subgraph(made[-1])], format="graphdef")


def scoped_transformer(layers, width=32):
    """Runs in LiteRT. Each layer has ten operators, named in scopes as Keras names them."""
    graph = Graph()

    def named(tensor, name):
        tensor.name = f"encoder/{name}"
        return tensor

    def dense(x, name):
        return named(graph.dense(x, width, name=f"encoder/{name}/kernel"), f"{name}/BiasAdd")

    x = dense(graph.input((1, width)), "embed")
    for number in range(layers):
        at = f"layer_{number}"
        query, key = (dense(x, f"{at}/attention/{name}") for name in ("query", "key"))
        scores = named(graph.mul(query, key), f"{at}/attention/scores")
        weights = named(graph.softmax(scores), f"{at}/attention/Softmax")
        x = named(graph.add(x, dense(weights, f"{at}/attention/out")), f"{at}/add")
        hidden = named(graph.op("TANH", [dense(x, f"{at}/mlp/up")], x.shape), f"{at}/mlp/Tanh")
        x = named(graph.add(x, dense(hidden, f"{at}/mlp/down")), f"{at}/add_1")
    return graph.model(dense(x, "head"))
