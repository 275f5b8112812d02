"""Builds small models for tests."""

import numpy as np

from quantscope.schema.dtypes import DType
from quantscope.schema.files import write_model
from quantscope.schema.model import Model, Operator, Quantization, Signature, Subgraph, Tensor
from quantscope.schema.sources import InMemory
from quantscope.schema.tflite.options import default_options

SAME, VALID = 0, 1
RELU, RELU6, TANH = 1, 3, 4


class Graph:
    """One subgraph under construction. Weights are seeded, and scaled to keep activations near 1."""

    def __init__(self, name="main", seed=0):
        self.name = name
        self.random = np.random.default_rng(seed)
        self.tensors, self.operators, self.inputs = [], [], []

    def tensor(self, shape, dtype=DType.FLOAT32, name=None, **fields):
        name = f"t{len(self.tensors)}" if name is None else name
        self.tensors.append(Tensor(name, dtype, tuple(shape), **fields))
        return self.tensors[-1]

    def input(self, shape, dtype=DType.FLOAT32, name=None, **fields):
        self.inputs.append(self.tensor(shape, dtype, name or f"input{len(self.inputs)}", **fields))
        return self.inputs[-1]

    def constant(self, values, dtype=DType.FLOAT32, name=None, **fields):
        values = np.asarray(values, dtype.numpy)
        return self.tensor(values.shape, dtype, name, data=InMemory(values.tobytes()), **fields)

    def ints(self, values):
        return self.constant(values, DType.INT32)

    def normal(self, *shape, fan_in=None):
        """Random values for a weight whose first axis is its output."""
        fan_in = fan_in or (np.prod(shape[1:]) if len(shape) > 1 else 100)
        return (self.random.standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)

    def weight(self, *shape, name=None, fan_in=None):
        return self.constant(self.normal(*shape, fan_in=fan_in), name=name)

    def state(self, *shape):
        return self.tensor(shape, is_variable=True)

    def op(self, kind, inputs, output, options=None, *, version=1, **fields):
        """`output` is a shape, a tensor or a list of tensors; `fields` go into the option table `options`."""
        result = self.tensor(output) if isinstance(output, tuple) else output
        table = default_options(options).replace(**fields) if options else None
        outputs = result if isinstance(result, list) else [result]
        self.operators.append(Operator(kind, list(inputs), outputs, table, version))
        return result

    def dense(self, x, units=None, *, weight=None, bias=True, activation=0, name=None):
        weight = weight or self.weight(units, x.shape[-1], name=name)
        bias = self.weight(weight.shape[0]) if bias is True else bias
        shape = (x.size // weight.shape[1], weight.shape[0])
        inputs = [x, weight, bias]
        return self.op(
            "FULLY_CONNECTED", inputs, shape, "FullyConnectedOptions", fused_activation_function=activation
        )

    def conv(self, x, filters=None, *, weight=None, bias=None, kernel=3, stride=1, activation=0, name=None):
        weight = weight or self.weight(filters, kernel, kernel, x.shape[3], name=name)
        return self._window("CONV_2D", "Conv2DOptions", x, weight, bias, weight.shape[0], stride, activation)

    def depthwise(self, x, *, weight=None, kernel=3, stride=1, activation=0, name=None):
        weight = weight or self.weight(1, kernel, kernel, x.shape[3], name=name, fan_in=kernel**2)
        kind, table, channels = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", weight.shape[3]
        multiplier = channels // x.shape[3]
        return self._window(
            kind, table, x, weight, None, channels, stride, activation, depth_multiplier=multiplier
        )

    def _window(self, kind, table, x, weight, bias, channels, stride, activation, **fields):
        shape = (x.shape[0], -(-x.shape[1] // stride), -(-x.shape[2] // stride), channels)
        fields |= {"stride_w": stride, "stride_h": stride, "fused_activation_function": activation}
        return self.op(kind, [x, weight, bias or self.weight(channels)], shape, table, **fields)

    def add(self, a, b):
        return self.op("ADD", [a, b], np.broadcast_shapes(a.shape, b.shape), "AddOptions")

    def mul(self, a, b):
        return self.op("MUL", [a, b], np.broadcast_shapes(a.shape, b.shape), "MulOptions")

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, self.ints(shape)], shape)

    def softmax(self, x):
        return self.op("SOFTMAX", [x], x.shape, "SoftmaxOptions", beta=1.0)

    def subgraph(self, *outputs):
        return Subgraph(self.name, self.tensors, self.operators, self.inputs, list(outputs))

    def model(self, *outputs, called=(), signed=True, **fields):
        """A model of this graph, followed by the subgraphs that it calls."""
        main = self.subgraph(*outputs)
        return Model([main, *called], [signature("serving_default", main)] if signed else [], **fields)

    def save(self, path, *outputs, **fields):
        return save(self.model(*outputs, **fields), path)


def per_tensor(scale, zero_point):
    return Quantization(np.array([scale], np.float32), np.array([zero_point], np.int64))


def signature(key, subgraph):
    inputs = tuple((tensor.name, tensor) for tensor in subgraph.inputs)
    outputs = tuple((f"output{number}", tensor) for number, tensor in enumerate(subgraph.outputs))
    return Signature(key, subgraph, inputs, outputs)


def save(model, path):
    write_model(model, path, flush=False)
    return path


def framed_model(first_operator=None):
    """Cuts its input into 16 rows, of which the stored shapes know nothing."""
    graph = Graph()
    x = graph.input((1, 128), shape_signature=(-1, 128))
    if first_operator:
        x = graph.op("CUSTOM", [x], graph.tensor((1, 128), shape_signature=(-1, 128)))
        graph.operators[-1].custom_code = first_operator
    rows = graph.op("RESHAPE", [x, graph.ints([-1, 8])], graph.tensor((1, 8), shape_signature=(-1, 8)))
    result = graph.dense(rows, 4)
    result.shape_signature = (-1, 4)
    return graph.model(result)


def small_cnn(seed=0):
    """Conv, depthwise, a skip connection and dense; three weights of at least 1,024 elements."""
    graph = Graph(seed=seed)
    stem = graph.conv(graph.input((1, 8, 8, 3), name="image"), 48, activation=RELU, name="stem/filter")
    mixed = graph.depthwise(stem, kernel=5, activation=RELU, name="block/depthwise")
    joined = graph.add(stem, graph.conv(mixed, 48, kernel=1, name="block/pointwise"))
    pooled = graph.op("MEAN", [joined, graph.ints([1, 2])], (1, 48), "ReducerOptions")
    return graph.model(graph.softmax(graph.dense(pooled, 10, name="head/weights")))
