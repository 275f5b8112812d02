"""Recipes in litert-quantizer's format, and a model with every kind of weight that it knows."""

import json

import numpy as np

from quantscope.schema.dtypes import DType
from support import bindings
from support.builder import Graph

MIN_MAX = "min_max_uniform_quantize"
WEIGHTS = ("stem", "depthwise", "up", "first", "second", "small", "matmul", "table")


def rule(way, bits=8, regex=".*", operation="*", algorithm=MIN_MAX, least=0, **weights):
    """`way` is float, float16, weight-only, dynamic, or the bits of the activations."""
    head = {"regex": regex, "operation": operation}
    if way == "float":
        return head | {"algorithm_key": "no_quantize"}
    if way == "float16":
        algorithm, bits, weights = "float_casting", 16, {"dtype": "FLOAT"}
    is_float = way in ("float16", "weight-only")
    config = {
        "weight_tensor_config": {"num_bits": bits, "granularity": "CHANNELWISE"} | weights,
        "compute_precision": "FLOAT" if is_float else "INTEGER",
        "explicit_dequantize": is_float,
        "min_weight_elements": least,
    }
    if way in (8, 16):
        config["activation_tensor_config"] = {"num_bits": way, "symmetric": way == 16}
    return head | {"algorithm_key": algorithm, "op_config": config}


def saved(path, content):
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def mixed_model():
    """Each layer's output is called as its weight, with `/out`."""
    graph = Graph()

    def named(output, name):
        output.name = f"{name}/out"
        return output

    x = named(graph.conv(graph.input((1, 4, 4, 32), name="image"), 32, kernel=1, name="stem"), "stem")
    x = named(graph.depthwise(x, name="depthwise"), "depthwise")
    inputs = [graph.ints([1, 4, 4, 4]), graph.weight(4, 3, 3, 32, name="up"), x]
    x = named(
        graph.op("TRANSPOSE_CONV", inputs, (1, 4, 4, 4), "TransposeConvOptions", stride_w=1, stride_h=1), "up"
    )
    x = named(graph.dense(graph.reshape(x, 1, 64), 64, name="first"), "first")
    x = named(graph.dense(x, 64, name="second"), "second")
    table = graph.weight(20, 64, name="table")
    ids = graph.constant([3], DType.INT32)
    x = graph.add(x, named(graph.op("EMBEDDING_LOOKUP", [ids, table], (1, 64)), "table"))
    x = named(
        graph.op("BATCH_MATMUL", [x, graph.weight(64, 64, name="matmul")], (1, 64), "BatchMatMulOptions"),
        "matmul",
    )
    return graph.model(named(graph.dense(x, 4, name="small"), "small"))


def types_of(path):
    """Of the file's named weights and its ports, read with LiteRT's bindings."""
    model = bindings.unpack(path)
    main = model.subgraphs[0]
    stored = (t for t in main.tensors if np.size(model.buffers[t.buffer].data) > 1)
    found = {t.name.decode(): DType(t.type).label for t in stored if t.name.decode() in WEIGHTS}
    ports = {"in": main.inputs[0], "out": main.outputs[0]}
    return found | {name: DType(main.tensors[index].type).label for name, index in ports.items()}
