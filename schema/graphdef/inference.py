"""Types and shapes of outputs. A GraphDef seldom stores them, so those of common operators are worked out.

Anything else is unknown rather than guessed.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from quantscope.schema import limits
from quantscope.schema.dtypes import DType
from quantscope.schema.graphdef.nodes import Node
from quantscope.schema.graphdef.values import Shape, dtype_named
from quantscope.schema.model import Tensor
from quantscope.schema.sources import read_elements


def _each(ops: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(ops.split(), value)


_COMPARISONS = "Equal NotEqual Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr"
_FAKE_QUANT = "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel"
_BATCH_NORMS = "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3"
# The first of these attributes that a node has names its output's type, unless its operator is listed below.
_TYPE_ATTRIBUTES = ("out_type", "output_type", "DstT", "Tout", "Toutput", "dtype", "Tparams", "T", "Tidx")
_TYPE_WITHOUT_ATTRIBUTE: dict[str, DType] = {
    **_each(f"{_FAKE_QUANT} Dequantize AudioSpectrogram Mfcc DecodeWav CropAndResize", DType.FLOAT32),
    **_each("ResizeBilinear ResizeBicubic ResizeArea TensorArrayScatterV3 TensorArrayWriteV3", DType.FLOAT32),
    **_each(f"{_COMPARISONS} LogicalNot LoopCond All Any IsNan IsInf IsFinite InTopKV2", DType.BOOL),
    **_each("Shape Size Rank TensorArraySizeV3", DType.INT32),
    **_each(" ".join(f"NonMaxSuppressionV{version}" for version in range(2, 6)), DType.INT32),
    **_each("ArgMax ArgMin Where", DType.INT64),
    **_each("TensorArrayV3 VarHandleOp", DType.RESOURCE),
}
_ALL_OUTPUTS_ALIKE = ("Split", "SplitV", "Unpack", "Switch")


def output_dtype(node: Node, output: int) -> DType:
    if output and node.op not in _ALL_OUTPUTS_ALIKE:
        return DType.UNKNOWN
    keys: Sequence[str] = _TYPE_ATTRIBUTES
    if node.op in _TYPE_WITHOUT_ATTRIBUTE:
        keys = ("dtype",) if node.op == "Dequantize" else ("out_type", "output_type")
    names = (node.attributes[key] for key in keys if key in node.attributes)
    return next(map(dtype_named, names), _TYPE_WITHOUT_ATTRIBUTE.get(node.op, DType.UNKNOWN))


_Known = tuple[int, ...]
_LAST_VERSION_WITHOUT_SCALAR_INPUTS = 21  # until then, a Placeholder's empty shape meant "unknown"


def output_shape(
    node: Node, output: int, inputs: Sequence[Tensor | None], shapes: Mapping[Tensor, Shape], producer: int
) -> Shape:
    if node.constant:
        return node.constant.shape
    stored = node.attributes.get("_output_shapes")
    if (
        isinstance(stored, tuple)
        and output < len(stored)
        and (shape := _as_shape(stored[output])) is not None
    ):
        return shape
    if node.op.startswith("Placeholder"):
        shape = _as_shape(node.attributes.get("shape"))
        return None if shape == () and producer <= _LAST_VERSION_WITHOUT_SCALAR_INPUTS else shape
    if output or node.op not in _RULES:
        return None
    known = [shapes[tensor] if tensor else None for tensor in inputs]
    try:
        return _as_shape(_RULES[node.op](node.attributes, known, inputs))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        # An input of unknown rank, or attributes that TensorFlow would refuse; the graph can still be shown.
        return None


def _as_shape(value: object) -> Shape:
    if not isinstance(value, tuple) or len(value) > limits.RANK:
        return None
    return value if all(type(size) is int and -1 <= size < 2**63 for size in value) else None


def _same(_attributes: Any, shapes: Any, _inputs: Any) -> Any:
    return shapes[0]


def _broadcast(_attributes: Any, shapes: Any, _inputs: Any) -> _Known:
    pairs = zip_longest(shapes[0][::-1], shapes[1][::-1], fillvalue=1)
    return tuple(b if a == 1 else a if b == 1 else max(a, b) for a, b in pairs)[::-1]


def _matmul(attributes: Any, shapes: Any, _inputs: Any) -> _Known:
    left, right = (shape or (-1, -1) for shape in shapes)
    return left[bool(attributes.get("transpose_a"))], right[not attributes.get("transpose_b")]


def _slide(attributes: Any, image: Shape, window: _Known, channels: int | None) -> Shape:
    channels_first = attributes.get("data_format") == "NCHW"
    result = list(image or (-1,) * 4)
    if channels is not None:
        result[1 if channels_first else 3] = channels
    for axis, size in zip((2, 3) if channels_first else (1, 2), window, strict=True):
        reach = (size - 1) * attributes.get("dilations", (1,) * 4)[axis]
        lost = {"SAME": 0, "VALID": reach}[attributes["padding"]]
        is_known = result[axis] >= 0 and size >= 0
        result[axis] = -((lost - result[axis]) // attributes["strides"][axis]) if is_known else -1
    return tuple(result)


def _conv(attributes: Any, shapes: Any, _inputs: Any) -> Shape:
    return _slide(attributes, shapes[0], shapes[1][:2], shapes[1][3])


def _depthwise(attributes: Any, shapes: Any, _inputs: Any) -> Shape:
    channels = -1 if -1 in shapes[1][2:] else shapes[1][2] * shapes[1][3]
    return _slide(attributes, shapes[0], shapes[1][:2], channels)


def _pool(attributes: Any, shapes: Any, _inputs: Any) -> Shape:
    window = attributes["ksize"][2:] if attributes.get("data_format") == "NCHW" else attributes["ksize"][1:3]
    return _slide(attributes, shapes[0], window, None)


def _integers(tensor: Tensor | None) -> list[int]:
    if not tensor or not tensor.data or tensor.dtype not in (DType.INT32, DType.INT64):
        raise LookupError
    return list(read_elements(tensor.data, tensor.dtype, 0, min(tensor.size, 2 * limits.RANK)).tolist())


def _reshape(_attributes: Any, shapes: Any, inputs: Any) -> _Known:
    wanted = _integers(inputs[1])
    if wanted.count(-1) == 1 and shapes[0] is not None and -1 not in shapes[0]:
        wanted[wanted.index(-1)] = math.prod(shapes[0]) // -math.prod(wanted)
    return tuple(wanted)


def _transpose(_attributes: Any, shapes: Any, inputs: Any) -> _Known:
    return tuple(shapes[0][axis] for axis in _integers(inputs[1]))


def _squeeze(attributes: Any, shapes: Any, _inputs: Any) -> Shape:
    axes = {axis % len(shapes[0]) for axis in attributes.get("squeeze_dims", ())}
    if not axes:
        return None if -1 in shapes[0] else tuple(size for size in shapes[0] if size != 1)
    return tuple(size for axis, size in enumerate(shapes[0]) if axis not in axes)


def _reduce(attributes: Any, shapes: Any, inputs: Any) -> _Known:
    axes = {axis % len(shapes[0]) for axis in _integers(inputs[1])}
    kept = (
        (axis, size) for axis, size in enumerate(shapes[0]) if attributes.get("keep_dims") or axis not in axes
    )
    return tuple(1 if axis in axes else size for axis, size in kept)


def _pad(_attributes: Any, shapes: Any, inputs: Any) -> _Known:
    margins = _integers(inputs[1])
    sides = zip(shapes[0], margins[::2], margins[1::2], strict=True)
    return tuple(-1 if size < 0 else before + size + after for size, before, after in sides)


def _concatenate(_attributes: Any, shapes: Any, inputs: Any) -> _Known:
    (axis,) = _integers(inputs[-1])
    columns = list(zip(*shapes[:-1], strict=True))
    result = [max(sizes) for sizes in columns]
    result[axis] = -1 if -1 in columns[axis] else sum(columns[axis])
    return tuple(result)


_RULES: dict[str, Callable[[Any, Any, Any], Shape]] = {
    **_each(f"{_FAKE_QUANT} {_BATCH_NORMS} Identity StopGradient Cast Dequantize BiasAdd LRN", _same),
    **_each("Relu Relu6 LeakyRelu Elu Selu Sigmoid Tanh Softplus Softmax LogSoftmax", _same),
    **_each("Abs Neg Exp Log Sqrt Rsqrt Square Erf Floor", _same),
    **_each(f"{_COMPARISONS} Add AddV2 Sub Mul RealDiv Pow Maximum Minimum SquaredDifference", _broadcast),
    **_each("AvgPool MaxPool", _pool),
    **_each("Mean Sum Max Min Prod", _reduce),
    **_each("Pad PadV2 MirrorPad", _pad),
    "MatMul": _matmul,
    "Conv2D": _conv,
    "DepthwiseConv2dNative": _depthwise,
    "Reshape": _reshape,
    "Transpose": _transpose,
    "Squeeze": _squeeze,
    "ConcatV2": _concatenate,
}
