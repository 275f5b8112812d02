"""Small models whose signal-to-noise ratio misleads, each with its samples and an independent measure."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flatbuffers import flexbuffers

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model
from quantscope.schema.sources import InMemory
from support import task_measures as measures
from support.builder import RELU, Graph

_ROWS, _COLUMNS, _CELL = 6, 8, 8
_ANCHORS = _ROWS * _COLUMNS
_CENTRES = np.array([(x + 0.5, y + 0.5) for y in range(_ROWS) for x in range(_COLUMNS)])
_GLARE = slice(2, 50)  # channels of the backbone
_SIZES = np.array([3e4, 0.002, 1, 500, 0.05, 12, 7e3, 0.3, 90, 0.01, 2, 40])  # of a table's raw columns


class Case(NamedTuple):
    model: Model
    draw: Callable  # takes a count and a seed
    measure: Callable  # takes both files' outputs
    kind: str


def _scenes(count, seed):
    """Dim noise, with some red and green cells to find and some blue ones that glare."""
    random = np.random.default_rng(seed)
    colour = random.choice(4, (count, _ROWS, _COLUMNS), p=[0.86, 0.03, 0.03, 0.08])
    cells = np.eye(4)[colour][..., 1:] * random.uniform(0.75, 0.9, (*colour.shape, 1))
    pictures = cells.repeat(_CELL, axis=1).repeat(_CELL, axis=2)
    return (pictures + random.uniform(0, 0.1, pictures.shape)).astype(np.float32)


def _heads(graph, glare=0.0):
    """For each cell, four numbers near 0 and a logit for each of two classes."""
    filters = graph.normal(64, _CELL, _CELL, 3) / 4
    filters[: _GLARE.stop] = np.array([(1, -1, 0), (-1, 1, 0), *[(0, 0, 1.5)] * 48])[:, None, None] / _CELL**2
    bias = np.zeros(64)
    bias[_GLARE] = -0.3
    picture = graph.input((1, _ROWS * _CELL, _COLUMNS * _CELL, 3))
    layer = {"weight": graph.constant(filters), "bias": graph.constant(bias)}
    features = graph.conv(picture, **layer, stride=_CELL, activation=RELU)
    votes = np.zeros((2, 1, 1, 64))
    votes[..., :2], votes[..., _GLARE] = 7 * np.eye(2)[:, None, None], -glare / 48
    logits = graph.conv(features, weight=graph.constant(votes), bias=graph.constant([-4, -4]))
    return graph.conv(features, weight=graph.weight(4, 1, 1, 64, fan_in=400)), logits


def _rows(graph, x):
    return graph.reshape(x, 1, _ANCHORS, x.shape[-1])


def _sigmoid(graph, x):
    return graph.op("LOGISTIC", [x], x.shape)


def _joined(graph, *parts):
    shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
    return graph.op("CONCATENATION", parts, shape, "ConcatenationOptions", axis=-1)


def _decoded(graph, offsets, usual, cell):
    scaled = graph.mul(_rows(graph, offsets), graph.constant([cell / 2]))
    return graph.add(scaled, graph.constant(usual[None] * cell))


def _best(boxes, scores):
    return boxes, scores.max(axis=1), scores.argmax(axis=1)


def _at_anchors(offsets, logits):
    centres, half = _CENTRES + offsets[:, :2], 0.5 + offsets[:, 2:] / 2
    return _best(np.hstack([centres - half, centres + half]), 0.5 + 0.5 * np.tanh(logits / 2))


def pixels_beside_scores():
    """Transposed and without an objectness, as YOLOv8's output is."""
    graph = Graph()
    offsets, logits = _heads(graph)
    boxes = _decoded(graph, offsets, np.hstack([_CENTRES, np.ones((_ANCHORS, 2))]), 120)
    table = _joined(graph, boxes, _sigmoid(graph, _rows(graph, logits)))
    output = graph.op(
        "TRANSPOSE", [table, graph.ints([0, 2, 1])], graph.tensor((1, 6, _ANCHORS), name="found")
    )

    def decode(found):
        centres, half = found[:2].T, found[2:4].T / 2
        return _best(np.hstack([centres - half, centres + half]), found[4:].T)

    return Case(graph.model(output, signed=False), _scenes, measures.f1(decode), "boxes")


def logit_tail():
    graph = Graph()
    offsets, logits = _heads(graph, glare=2500)
    model = graph.model(_rows(graph, logits), _rows(graph, offsets))
    return Case(model, _scenes, measures.f1(lambda logits, offsets: _at_anchors(offsets, logits)), "boxes")


def logit_tail_in_a_map():
    """Nothing says that it is a detector: the logits are two channels of a raw feature map."""
    graph = Graph()
    model = graph.model(_joined(graph, *_heads(graph, glare=2500)))
    measure = measures.f1(lambda cells: _at_anchors(*np.hsplit(cells.reshape(_ANCHORS, 6), [4])))
    return Case(model, _scenes, measure, "values")


def sorted_detections():
    """With the anchors' numbers and two keypoints, whose order in the background is chance too."""
    graph = Graph()
    offsets, logits = _heads(graph)
    boxes = _decoded(graph, offsets, np.hstack([_CENTRES - 0.5, _CENTRES + 0.5]), 1 / _COLUMNS)
    scores = _sigmoid(graph, _rows(graph, logits))
    best = graph.op("REDUCE_MAX", [scores, graph.ints([2])], (1, _ANCHORS), "ReducerOptions")
    top, places = graph.tensor((1, 12)), graph.tensor((1, 12), DType.INT32)
    graph.op("TOPK_V2", [best, graph.ints(12)], [top, places])
    picked = graph.op("GATHER", [graph.reshape(boxes, _ANCHORS, 4), places], (1, 12, 4), "GatherOptions")
    points = graph.op(
        "GATHER", [graph.reshape(graph.mul(boxes, boxes), _ANCHORS, 4), places], (1, 12, 4), "GatherOptions"
    )
    measure = measures.f1(lambda _anchors, scores, boxes, _points: (boxes, scores, 0 * scores))
    return Case(graph.model(places, top, picked, points), _scenes, measure, "boxes")


def post_processed():
    graph = Graph()
    offsets, logits = _heads(graph)
    anchors = graph.constant(np.hstack([_CENTRES[:, ::-1], np.ones((_ANCHORS, 2))]) / _COLUMNS)
    inputs = [_rows(graph, offsets), _sigmoid(graph, _rows(graph, logits)), anchors]
    outputs = [graph.tensor(shape) for shape in ((1, 15, 4), (1, 15), (1, 15), (1,))]
    boxes, classes, scores, count = graph.op("CUSTOM", inputs, outputs)
    options = {"max_detections": 15, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 1e-8, "nms_iou_threshold": 0.6}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    graph.operators[-1].custom_code = "TFLite_Detection_PostProcess"
    graph.operators[-1].custom_options = InMemory(bytes(flexbuffers.Dumps(options)))
    measure = measures.f1(lambda s, b, n, c: measures.post_processed(b, c, s, n))
    return Case(graph.model(scores, boxes, count, classes), _scenes, measure, "boxes")


def _columns(count, seed):
    return np.random.default_rng(seed).standard_normal((count, len(_SIZES))).astype(np.float32)


def _raw_columns(count, seed):
    return ((_columns(count, seed) + 3) * _SIZES).astype(np.float32)


def _trunk(graph, x=None, **first):
    x = graph.dense(x or graph.input((1, len(_SIZES))), 128, activation=RELU, **first)
    return graph.dense(x, 96, activation=RELU)


def _regression(graph, output, draw=_columns):
    return Case(graph.model(output), draw, measures.worst_r2, "values")


def offset_output():
    """A latitude and a longitude within one town. The offset is the last layer's own bias."""
    graph = Graph()
    weight, bias = graph.constant(graph.normal(2, 96) / 20), graph.constant([48.1, 11.6])
    return _regression(graph, graph.dense(_trunk(graph), weight=weight, bias=bias))


def unlike_outputs():
    graph = Graph()
    scaled = graph.mul(graph.dense(_trunk(graph), 5), graph.constant([0.01, 4e3, 1, 0.2, 60]))
    return _regression(graph, graph.add(scaled, graph.constant([0.5, 2e4, 0, 1, 100])))


def unlike_inputs():
    graph = Graph()
    x = graph.input((1, len(_SIZES)))
    x = graph.op("SUB", [x, graph.constant(3 * _SIZES)], x.shape, "SubOptions")
    x = graph.op("DIV", [x, graph.constant(_SIZES)], x.shape, "DivOptions")
    return _regression(graph, graph.dense(_trunk(graph, x), 3), _raw_columns)


def folded_inputs():
    graph = Graph()
    weight = graph.normal(128, len(_SIZES))
    first = {"weight": graph.constant(weight / _SIZES), "bias": graph.constant(-3 * weight.sum(axis=1))}
    return _regression(graph, graph.dense(_trunk(graph, **first), 3), _raw_columns)


def _frames(count, seed):
    """Noise about a level that wanders."""
    random = np.random.default_rng(seed)
    phases = np.arange(count)[:, None] / random.uniform(15, 60, len(_SIZES)) + random.uniform(
        0, 7, len(_SIZES)
    )
    return (np.sin(phases) + 0.3 * _columns(count, seed)).astype(np.float32)


def _smoothed(graph, frame, state):
    """The new state, and the answer. Each step moves the state by less than eight bits can show."""
    new = graph.op("TANH", [graph.dense(_trunk(graph, frame), 24)], (1, 24))
    gap = graph.op("SUB", [new, state], (1, 24), "SubOptions")
    state = graph.add(state, graph.mul(gap, graph.constant([0.01])))
    return state, graph.dense(graph.dense(state, 64, activation=RELU), 3)


def _variable(graph):
    handle = graph.tensor((), DType.RESOURCE)
    return graph.op("VAR_HANDLE", [], handle, "VarHandleOptions", container="", shared_name="kept")


def _with_variable(first_values):
    start, graph = Graph("start"), Graph()
    start.op("ASSIGN_VARIABLE", [_variable(start), start.constant(first_values)], [])
    graph.op("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=1)
    variable = _variable(graph)
    return graph, variable, graph.op("READ_VARIABLE", [variable], first_values.shape), [start.subgraph()]


def state_in_a_variable():
    graph, variable, state, called = _with_variable(np.zeros((1, 24)))
    state, answer = _smoothed(graph, graph.input((1, len(_SIZES))), state)
    graph.op("ASSIGN_VARIABLE", [variable, state], [])
    return Case(graph.model(answer, called=called), _frames, measures.worst_r2, "values")


def state_passed_outside():
    graph = Graph()
    frame, state = graph.input((1, len(_SIZES))), graph.input((1, 24), name="memory")
    state, answer = _smoothed(graph, frame, state)
    return Case(graph.model(answer, state), _frames, measures.worst_r2, "values")


def weights_in_a_variable():
    graph, _, weight, called = _with_variable(Graph().normal(40, 64))
    return graph.model(graph.dense(graph.input((1, 64)), weight=weight), called=called)


def _patterns(count, seed):
    """Noisy copies of six grey pictures, from 0 to 1, and which one each is."""
    labels = np.random.default_rng(seed).integers(0, 6, count)
    clean = np.random.default_rng(99).uniform(0, 0.7, (6, 16, 16, 1))
    noise = np.random.default_rng(seed).uniform(0, 0.3, (count, 16, 16, 1))
    return (clean[labels] + noise).astype(np.float32), labels


def classifier(**input_fields):
    """It tells the six pictures apart. Returns the model, and what draws its samples and their labels."""
    graph = Graph()
    pictures, labels = _patterns(300, 0)
    weight = 4 * graph.normal(48, 256)
    bias = -weight @ pictures.mean(axis=0).ravel()
    hidden = np.maximum(pictures.reshape(-1, 256) @ weight.T + bias, 0)
    head = np.linalg.solve(hidden.T @ hidden + np.eye(48), hidden.T @ (6 * np.eye(6)[labels]))
    x = graph.reshape(graph.input((1, 16, 16, 1), **input_fields), 1, 256)
    x = graph.dense(x, weight=graph.constant(weight), bias=graph.constant(bias), activation=RELU)
    return graph.model(graph.softmax(graph.dense(x, weight=graph.constant(head.T)))), _patterns


def looked_up_ids():
    """After a hash table, a converter stores no shapes."""

    def table(graph):
        options = {"table_id": 1, "key_dtype": DType.STRING, "value_dtype": DType.INT64}
        return graph.op("HASHTABLE", [], graph.tensor((1,), DType.RESOURCE), "HashtableOptions", **options)

    words = [f"w{number:02}" for number in range(60)]
    offsets = np.array([60, *(4 * 62 + 3 * np.arange(61))], "<i4")
    start, graph = Graph("start"), Graph()
    keys = start.tensor((60,), DType.STRING, data=InMemory(offsets.tobytes() + "".join(words).encode()))
    start.op("HASHTABLE_IMPORT", [table(start), keys, start.constant(range(1, 61), DType.INT64)], [])
    graph.op("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=1)
    inputs = [table(graph), graph.input((1, 3), DType.STRING), graph.constant(0, DType.INT64)]
    ids = graph.op("HASHTABLE_FIND", inputs, graph.tensor((), DType.INT64))
    vectors = graph.op("GATHER", [graph.weight(61, 48, fan_in=0.1), ids], (), "GatherOptions")
    total = graph.op("SUM", [vectors, graph.ints([1])], (), "ReducerOptions")
    hidden = graph.op(
        "FULLY_CONNECTED", [total, graph.weight(80, 48), None], (1, 80), "FullyConnectedOptions"
    )
    model = graph.model(graph.softmax(graph.dense(hidden, 4)), called=[start.subgraph()])
    return model, lambda count, seed: np.random.default_rng(seed).choice(words, (count, 3))
