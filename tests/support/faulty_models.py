"""Files such as other tools write: each loads in Quantscope, and some runtime mishandles it."""

import flatbuffers
import numpy as np

from quantscope.quant.recipe.recipe import Recipe
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Metadata, Model, Operator, Subgraph, Tensor
from quantscope.schema.sources import InMemory, read_all
from support import bindings
from support.builder import per_tensor, save
from support.operator_cases import build_case
from support.operator_results import operator_of, preview_for


def _rescale(slot, scale, zero_point=0):
    def spoil(model, operator):
        (operator.outputs[0] if slot is None else operator.inputs[slot]).quantization = per_tensor(
            scale, zero_point
        )

    return spoil


def _refine_dividend(_model, operator):
    operator.inputs[0].quantization = per_tensor(0.03, 0)
    operator.inputs[1].quantization = per_tensor(0.1, -128)
    operator.outputs[0].quantization = per_tensor(0.03, 0)


def _negate_codes(_model, operator):
    operator.kind, operator.inputs, operator.options, operator.version = "NEG", operator.inputs[:1], None, 1
    operator.outputs[0].quantization = per_tensor(0.024, 0)


def _reverse(model, _operator):
    model.subgraphs[0].operators.reverse()


def _drop_bias(_model, operator):
    operator.inputs[2] = None


def _drop_scale(_model, operator):
    operator.inputs[1].quantization = None


def _resize_buffer(change):
    def spoil(_model, operator):
        content = read_all(operator.inputs[1].data)
        operator.inputs[1].data = InMemory((content * 2)[: len(content) + change])

    return spoil


def _halve_bias(model, operator):
    bias, main = operator.inputs[2], model.subgraphs[0]
    half = InMemory(np.frombuffer(read_all(bias.data), np.float32).astype(np.float16).tobytes())
    stored, bias.data = Tensor("half", DType.FLOAT16, bias.shape, half), None
    operators = [Operator("DEQUANTIZE", [stored], [bias], version=3), *main.operators]
    return Model([Subgraph("", [*main.tensors, stored], operators, main.inputs, main.outputs)])


def _future_version(_model, operator):
    operator.version = 40


def _stale_plan(model, _operator):
    model.metadata.append(Metadata("OfflineMemoryAllocation", InMemory(np.int32([1, 1, 1, -1]).tobytes())))


def _pack(tree):
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _list_unused_code(path):
    tree = bindings.unpack(path)
    code = type(tree.operatorCodes[0])()
    code.builtinCode = code.deprecatedBuiltinCode = 9  # FULLY_CONNECTED
    code.version = 12
    tree.operatorCodes.append(code)
    return tree


def _give_empty_buffer(path):
    tree = bindings.unpack(path)
    tree.buffers.append(empty := type(tree.buffers[0])())
    empty.data, tree.subgraphs[0].tensors[-1].buffer = np.zeros(0, np.uint8), len(tree.buffers) - 1
    return tree


def _store_by_offset(path):
    tree, start, tail = bindings.unpack(path), 2**14, b""
    for buffer in tree.buffers:
        if buffer.data is not None:
            buffer.offset, buffer.size = start + len(tail), len(buffer.data)
            tail, buffer.data = tail + bytes(buffer.data).ljust(-(-len(buffer.data) // 16) * 16, b"\0"), None
    return tree, start, tail


EVERY = ("litert", "tflite-2.14", "micro")
# The case and mode that it starts from, how it is spoilt, the targets that mind, and the finding's pattern.
FAULTS = {
    "concatenation": ("CONCATENATION", "int8", _rescale(1, 0.2), EVERY, "scales"),
    "split": ("SPLIT", "int8", _rescale(None, 0.04), EVERY, "different scales"),
    "maximum": ("MAXIMUM", "int8", _rescale(1, 0.2), EVERY, "different scales"),
    "softmax": ("SOFTMAX", "int8", _rescale(None, 0.002), EVERY, "dictates"),
    "logistic": ("LOGISTIC", "int8", _rescale(None, 0.01), EVERY, "dictates"),
    "hard swish": ("HARD_SWISH", "int8", _rescale(None, 1e-4), EVERY, "much finer"),
    "division": ("DIV/wide divisor", "int8", _refine_dividend, EVERY, "fine a dividend|int8 form"),
    "negation": ("NEG/from zero", "int8", _negate_codes, EVERY, "mirror|int8"),
    "order": ("RELU", "int8", _reverse, EVERY, "listed before"),
    "no bias": ("CONV_2D", "int8", _drop_bias, EVERY[:2], "without a bias"),
    "no scale": ("FULLY_CONNECTED/no bias", "dynamic", _drop_scale, EVERY, "without a scale"),
    "bias scale": ("FULLY_CONNECTED/one row", "int8", _rescale(2, 0.1), EVERY, "bias whose scale"),
    "long buffer": ("CONV_2D", "int8", _resize_buffer(16), ("tflite-2.14",), "longer"),
    "float16 bias": ("FULLY_CONNECTED", "dynamic", _halve_bias, ("litert", "micro"), "float16"),
    "future version": ("RELU", "int8", _future_version, EVERY[:2], "no known release"),
    "memory plan": ("RELU", "int8", _stale_plan, ("micro",), "offline memory plan"),
    "unused code": ("RELU", "int8", None, ("tflite-2.14",), "only lists it"),
    "empty buffer": ("RELU", "int8", None, EVERY[:2], "present but empty"),
    "offsets": ("CONV_2D", "int8", None, ("micro",), "by offset"),
}


def build_fault(name, folder):
    """The paths of the float model and of the spoilt one, and samples."""
    case, mode, spoil, _, _ = FAULTS[name]
    model, inputs = build_case(case, folder / f"{name}.float.tflite")
    preview = preview_for(model, Recipe(mode=mode, min_elements=0))
    result, path = preview.result.model, folder / f"{name}.tflite"
    save((spoil and spoil(result, preview.result.operators[operator_of(model)])) or result, path)
    if name == "unused code":
        path.write_bytes(_pack(_list_unused_code(path)))
    if name == "empty buffer":
        path.write_bytes(_pack(_give_empty_buffer(path)))
    if name == "offsets":
        tree, start, tail = _store_by_offset(path)
        path.write_bytes(_pack(tree).ljust(start, b"\0") + tail)
    return model.file.path, path, inputs
