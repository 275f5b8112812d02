"""One small float model for each operator row and each of its awkward forms, with ranges stored in it."""

import json
from functools import partial

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.model import Quantization
from support.builder import RELU, RELU6, SAME, VALID, Graph, save

IMAGE = (1, 6, 6, 4)
RELU_N1_TO_1 = 2
# "KIND" or "KIND/form" -> a function that adds that operator, last, to an empty graph.
CASES = {}


def _operand(g, spec):
    """A shape is an input, a list holds int32 constants, an array float ones, a function makes its own."""
    if isinstance(spec, tuple):
        return g.input(spec)
    if isinstance(spec, np.ndarray | float):
        return g.constant(spec)
    return spec(g) if callable(spec) else None if spec is None else g.ints(spec)


def case(
    name, operands, result, options=None, *, count=1, dtype=DType.FLOAT32, into=CASES, indices=None, **fields
):
    def build(g):
        inputs = [_operand(g, spec) for spec in operands]
        outputs = [
            g.tensor(shape, dtype) for shape in (result if isinstance(result, list) else [result] * count)
        ]
        more = [g.tensor(indices, DType.INT32)] if indices else []  # Near ties make them no use as outputs.
        g.op(name.split("/")[0], inputs, outputs + more, options, **fields)
        return outputs

    assert name not in into
    into[name] = build


def between(low, high, shape=IMAGE):
    """An input that is drawn evenly from a range; the name carries it to `samples`."""
    return lambda g: g.input(shape, name=f"{len(g.inputs)} between {low} {high}")


def fed(values, dtype=DType.INT32):
    """An input that always has these values, for a setting that is not constant."""
    return lambda g: g.input(np.shape(values), dtype, f"{len(g.inputs)} always {json.dumps(values)}")


def weight(*shape, fan_in=None):
    return lambda g: g.weight(*shape, fan_in=fan_in)


def uneven(*shape, axis=0):
    """A weight whose channels differ in range, so that a kernel that reads one scale for all shows itself."""
    gains = np.geomspace(1, 0.25, shape[axis]).reshape([-1 if a == axis else 1 for a in range(len(shape))])
    return lambda g: g.constant(g.normal(*shape, fan_in=np.prod(shape) / shape[axis]) * gains)


def truths(*shape):
    return lambda g: g.input(shape, DType.BOOL)


def _window(stride=1, **fields):
    return {"stride_w": stride, "stride_h": stride, "padding": SAME} | fields


def _conv(form, data, filters, result, **fields):
    operands = [data, uneven(*filters), weight(filters[0])]
    case(f"CONV_2D{form}", operands, result, "Conv2DOptions", **_window(**fields))


def _depthwise(form, data, filters, result, **fields):
    operands = [data, uneven(*filters, axis=3), weight(filters[3])]
    fields = _window(depth_multiplier=filters[3] // data[3], **fields)
    case(f"DEPTHWISE_CONV_2D{form}", operands, result, "DepthwiseConv2DOptions", **fields)


def _dense(form, data, weights, bias, result, **fields):
    case(f"FULLY_CONNECTED{form}", [data, weights, bias], result, "FullyConnectedOptions", **fields)


_DILATED = {"dilation_w_factor": 2, "dilation_h_factor": 2}
_conv("", IMAGE, (8, 3, 3, 4), (1, 6, 6, 8))
_conv("/odd", (1, 7, 7, 3), (5, 3, 3, 3), (1, 3, 3, 5), stride=2, padding=VALID)
_conv("/dilated", IMAGE, (8, 3, 3, 4), (1, 6, 6, 8), **_DILATED)
_conv("/grouped", (1, 6, 6, 8), (6, 3, 3, 4), (1, 6, 6, 6))
_conv("/pointwise batch", (3, 4, 4, 8), (6, 1, 1, 8), (3, 4, 4, 6))
_conv("/relu6", IMAGE, (8, 3, 3, 4), (1, 6, 6, 8), fused_activation_function=RELU6)
_conv("/relu1", IMAGE, (8, 3, 3, 4), (1, 6, 6, 8), fused_activation_function=RELU_N1_TO_1)
_depthwise("", (1, 6, 6, 8), (1, 3, 3, 8), (1, 6, 6, 8))
_depthwise("/odd", (1, 7, 7, 5), (1, 3, 3, 5), (1, 4, 4, 5), stride=2, fused_activation_function=RELU)
_depthwise("/multiplier", IMAGE, (1, 3, 3, 12), (1, 6, 6, 12))
_depthwise("/dilated", IMAGE, (1, 3, 3, 4), IMAGE, **_DILATED)
_dense("", (2, 64), uneven(16, 64), weight(16), (2, 16))
_dense("/odd", (1, 63), uneven(31, 63), weight(31), (1, 31))
_dense("/odd batch", (5, 33), uneven(7, 33), weight(7), (5, 7))
_dense("/tiny", (3, 6), uneven(2, 6), weight(2), (3, 2))
_dense("/three rows", (3, 64), uneven(3, 64), weight(3), (3, 3))
_dense("/five rows", (7, 96), uneven(5, 96), weight(5), (7, 5))
_dense("/one row", (4, 64), weight(1, 64), weight(1), (4, 1))
_dense("/no bias", (2, 64), uneven(16, 64), None, (2, 16))
_dense("/relu", (2, 64), uneven(16, 64), weight(16), (2, 16), fused_activation_function=RELU)
_dense("/flattening", (1, 4, 4, 4), uneven(16, 64), weight(16), (1, 16))
_dense("/keep_num_dims", (2, 3, 64), uneven(16, 64), weight(16), (2, 3, 16), keep_num_dims=True)
_dense("/run-time weights", (2, 16), between(-1, 3, (8, 16)), weight(8), (2, 8))
_dense("/constant data", weight(4, 16), (8, 16), None, (4, 8))
for _form, _bias, _fields in (("", [], {}), ("/bias", [weight(5)], {})):
    _operands = [[1, 12, 12, 5], uneven(5, 3, 3, 4), IMAGE, *_bias]
    case(f"TRANSPOSE_CONV{_form}", _operands, (1, 12, 12, 5), "TransposeConvOptions", **_window(2))
case(
    "TRANSPOSE_CONV/relu",
    [[1, 12, 12, 5], uneven(5, 3, 3, 4), IMAGE, weight(5)],
    (1, 12, 12, 5),
    "TransposeConvOptions",
    **_window(2, fused_activation_function=RELU),
)

for _form, _left, _right, _fields in (
    ("", (2, 3, 8), (2, 8, 5), {}),
    ("/offset", between(-1, 3, (2, 3, 8)), between(-3, 1, (2, 8, 5)), {}),
    ("/adj_x", (2, 8, 3), (2, 8, 5), {"adj_x": True}),
    ("/adj_y", (2, 3, 8), (2, 5, 8), {"adj_y": True}),
    ("/adj_x and adj_y", (2, 8, 3), (2, 5, 8), {"adj_x": True, "adj_y": True}),
    ("/broadcast", (2, 3, 8), (1, 8, 5), {}),
    ("/constant right", (2, 3, 8), uneven(8, 5, axis=1), {}),
    ("/constant right in batches", (2, 3, 8), uneven(2, 8, 5, axis=2), {}),
    ("/constant right, adj_y", (2, 3, 8), uneven(5, 8), {"adj_y": True}),
    ("/constant right, adj_x", (2, 8, 3), uneven(8, 5, axis=1), {"adj_x": True}),
    ("/constant left", weight(3, 8), (2, 8, 5), {}),
):
    case(f"BATCH_MATMUL{_form}", [_left, _right], (2, 3, 5), "BatchMatMulOptions", **_fields)

_CHANNELS = np.array([0.5, -1.5, 2.0, 0.25])
_PAIRS = {
    "": [IMAGE, between(-1, 4)],
    "/broadcast": [(1, 6, 1, 4), between(-1, 4, (1, 1, 6, 1))],
    "/constant right": [IMAGE, _CHANNELS],
    "/constant left": [_CHANNELS, IMAGE],
    "/scalar": [IMAGE, 0.7],
}
_ARITHMETIC = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions"}
for _form, _pair in _PAIRS.items():
    for _kind in (*_ARITHMETIC, "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM"):
        case(_kind + _form, _pair, IMAGE, _ARITHMETIC.get(_kind))
for _kind, _table in _ARITHMETIC.items():
    case(f"{_kind}/relu", _PAIRS[""], IMAGE, _table, fused_activation_function=RELU)
    case(f"{_kind}/five axes", [(2, 1, 3, 1, 4), (1, 3, 1, 2, 4)], (2, 3, 3, 2, 4), _table)
for _kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
    case(_kind, _PAIRS[""], IMAGE, dtype=DType.BOOL)
    case(f"{_kind}/scalar", _PAIRS["/scalar"], IMAGE, dtype=DType.BOOL)
for _kind in ("ADD", "SUB"):
    case(f"{_kind}/zero", [IMAGE, 0.0], IMAGE, _ARITHMETIC[_kind])
    case(f"{_kind}/epsilon", [IMAGE, 1e-7], IMAGE, _ARITHMETIC[_kind])
for _kind, _table in (("ADD", "AddOptions"), ("SUB", "SubOptions"), ("SQUARED_DIFFERENCE", None)):
    case(f"{_kind}/small values and zero", [0.0, between(-1e-4, 2e-4)], IMAGE, _table)
for _form, _pair in {
    "": [IMAGE, between(1, 4)],
    "/broadcast": [(1, 6, 1, 4), between(-3, -1, (1, 1, 6, 1))],
    "/constant right": [IMAGE, np.array([0.5, -1.5, 2.0, 1.0])],
    "/constant left": [_CHANNELS, between(1, 3)],
    "/near zero": [IMAGE, between(1e-4, 4)],
    "/wide divisor": [(1, 24, 24, 4), between(1, 6, (1, 24, 24, 4))],
}.items():
    case(f"DIV{_form}", _pair, (1, 24, 24, 4) if "wide" in _form else IMAGE, "DivOptions")
case("NEG/from zero", [between(0, 3)], IMAGE)
case("MUL/tiny factor", [IMAGE, 1e-6], IMAGE, "MulOptions")
case("MEAN/wide", [between(-900, 2000), [1, 2]], (1, 4), "ReducerOptions")
case("LOGISTIC/wide", [between(-12, 12)], IMAGE)
case("RSQRT/small", [between(1e-4, 1e-3)], IMAGE)
case("GREATER/zero", [IMAGE, 0.0], IMAGE, dtype=DType.BOOL)
case("LESS/wide", [between(-900, 900), between(-300, 900)], IMAGE, dtype=DType.BOOL)
case("LESS/narrow", [between(-1e-3, 1e-3), between(-1e-4, 1e-3)], IMAGE, dtype=DType.BOOL)
case("MAXIMUM/constant below the range", [IMAGE, -1000.0], IMAGE)
case("MINIMUM/constant above the range", [IMAGE, 1000.0], IMAGE)
case("PRELU", [IMAGE, np.array([[[0.1, -0.3, 0.5, 0.25]]])], IMAGE)
case("PRELU/run-time slopes", [IMAGE, between(0, 0.5)], IMAGE)

for _kind in ["HARD_SWISH", "RELU_N1_TO_1", "RELU", "ABS", "LOGISTIC", "TANH", "LOG_SOFTMAX", "NEG", "ELU"]:
    case(_kind, [IMAGE], IMAGE)
for _kind in ("LOG", "SQRT", "RSQRT"):
    case(_kind, [between(0.5, 4)], IMAGE)
case("RELU_0_TO_1", [between(-1, 2)], IMAGE)
case("ABS/offset", [between(-1, 5)], IMAGE)
case("RELU6", [between(-4, 9)], IMAGE)
case("EXP", [between(-2, 1)], IMAGE)
case("GELU", [IMAGE], IMAGE, "GeluOptions")
case("GELU/approximate", [IMAGE], IMAGE, "GeluOptions", approximate=True)
case("LEAKY_RELU", [IMAGE], IMAGE, "LeakyReluOptions", alpha=0.2)
case("LEAKY_RELU/steep", [IMAGE], IMAGE, "LeakyReluOptions", alpha=2.0)
case("LEAKY_RELU/negative", [IMAGE], IMAGE, "LeakyReluOptions", alpha=-0.5)
case("SOFTMAX", [(3, 10)], (3, 10), "SoftmaxOptions", beta=1.0)
case("SOFTMAX/beta", [IMAGE], IMAGE, "SoftmaxOptions", beta=0.5)
case("L2_NORMALIZATION", [between(-1, 3)], IMAGE, "L2NormOptions")
for _kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    _pool = partial(_window, 2, filter_width=3, filter_height=3)
    case(_kind, [between(-1, 3)], (1, 3, 3, 4), "Pool2DOptions", **_pool())
    case(f"{_kind}/relu", [IMAGE], (1, 3, 3, 4), "Pool2DOptions", **_pool(fused_activation_function=RELU))

for _kind in ("MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
    _data = between(0.5, 1.5, (2, 3, 2, 4)) if _kind == "REDUCE_PROD" else between(-1, 2, (2, 3, 2, 4))
    for _form, _axes, _keep, _result in (
        ("", [1, 2], False, (2, 4)),
        ("/keep_dims", [1, 2], True, (2, 1, 1, 4)),
        ("/last", [-1], True, (2, 3, 2, 1)),
        ("/first", [0], False, (3, 2, 4)),
        ("/apart", [0, 2], False, (3, 4)),
    ):
        case(_kind + _form, [_data, _axes], _result, "ReducerOptions", keep_dims=_keep)
for _kind in ("MEAN", "SUM"):
    case(f"{_kind}/all", [between(-1, 2, (3, 4)), [0, 1]], (), "ReducerOptions")
    case(f"{_kind}/many", [between(0, 2, (1, 48, 48, 4)), [1, 2]], (1, 4), "ReducerOptions")
    case(f"{_kind}/axis of one", [between(-1, 2, (3, 1, 4)), [1]], (3, 4), "ReducerOptions")
for _kind, _table in (("ARG_MAX", "ArgMaxOptions"), ("ARG_MIN", "ArgMinOptions")):
    case(_kind, [IMAGE, [3]], (1, 6, 6), _table, dtype=DType.INT32, output_type=int(DType.INT32))
case("SHAPE", [IMAGE], (4,), "ShapeOptions", dtype=DType.INT32, out_type=int(DType.INT32))
case("RANK", [IMAGE], (), dtype=DType.INT32)

# Zero is far from the middle of this range, so a kernel that pads with code 0 shows itself.
_DATA = between(-1, 3)
_MARGINS = [[0, 0], [1, 2], [2, 1], [0, 0]]
case("PAD", [_DATA, _MARGINS], (1, 9, 9, 4))
case("PADV2", [_DATA, _MARGINS, 1.5], (1, 9, 9, 4))
case("PADV2/value outside the range", [_DATA, _MARGINS, -6.0], (1, 9, 9, 4))
case("MIRROR_PAD", [_DATA, _MARGINS], (1, 9, 9, 4), "MirrorPadOptions")
case("RESHAPE", [_DATA, [6, 24]], (6, 24))
case("SQUEEZE", [_DATA], (6, 6, 4), "SqueezeOptions", squeeze_dims=(0,))
case("EXPAND_DIMS", [between(-1, 3, (6, 4)), [1]], (6, 1, 4))
case("TRANSPOSE", [_DATA, [0, 3, 1, 2]], (1, 4, 6, 6))
case("SLICE", [_DATA, [0, 1, 2, 0], [1, 4, 3, 4]], (1, 4, 3, 4))
case("STRIDED_SLICE", [_DATA, [0, 0, 1, 0], [1, 6, 6, 4], [1, 2, 2, 1]], (1, 3, 3, 4), "StridedSliceOptions")
for _kind, _table in (
    ("RESIZE_BILINEAR", "ResizeBilinearOptions"),
    ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions"),
):
    case(_kind, [_DATA, [9, 11]], (1, 9, 11, 4), _table)
    case(f"{_kind}/align_corners", [_DATA, [9, 11]], (1, 9, 11, 4), _table, align_corners=True)
    case(f"{_kind}/half_pixel_centers", [_DATA, [12, 12]], (1, 12, 12, 4), _table, half_pixel_centers=True)
case("SPACE_TO_BATCH_ND", [_DATA, [2, 2], [[1, 1], [0, 2]]], (4, 4, 4, 4))
case("SPACE_TO_BATCH_ND/no padding", [_DATA, [2, 2], [[0, 0], [0, 0]]], (4, 3, 3, 4))
case("BATCH_TO_SPACE_ND", [between(-1, 3, (4, 3, 3, 4)), [2, 2], [[0, 0], [1, 0]]], (1, 6, 5, 4))
case("SPACE_TO_DEPTH", [_DATA], (1, 3, 3, 16), "SpaceToDepthOptions", block_size=2)
case("DEPTH_TO_SPACE", [_DATA], (1, 12, 12, 1), "DepthToSpaceOptions", block_size=2)
case("REVERSE_V2", [_DATA, [1]], IMAGE)
case("BROADCAST_TO", [_DATA, [2, 6, 6, 4]], (2, 6, 6, 4), version=2)
case("TILE", [_DATA, [1, 2, 1, 2]], (1, 12, 6, 8))
case("FILL", [[3, 4], between(-1, 3, ())], (3, 4))
case("GATHER", [_DATA, [4, 0, 2]], (1, 3, 6, 4), "GatherOptions", axis=1)
case("GATHER/table", [uneven(9, 7), lambda g: g.input((5,), DType.INT32)], (5, 7), "GatherOptions")
case("EMBEDDING_LOOKUP", [lambda g: g.input((5,), DType.INT32), uneven(9, 7)], (5, 7))
case("GATHER_ND", [_DATA, [[0, 1], [0, 5]]], (2, 6, 4))
case("TOPK_V2", [_DATA, 2], (1, 6, 6, 2), indices=(1, 6, 6, 2))
case("REVERSE_SEQUENCE", [between(-1, 3, (2, 5, 3)), [4, 2]], (2, 5, 3), "ReverseSequenceOptions", seq_dim=1)
case("DYNAMIC_UPDATE_SLICE", [_DATA, between(-6, 1, (1, 2, 3, 4)), [0, 1, 2, 0]], IMAGE)
case("MATRIX_DIAG", [between(-1, 3, (2, 5))], (2, 5, 5))
case("MATRIX_SET_DIAG", [between(-1, 3, (2, 5, 5)), between(-4, 1, (2, 5))], (2, 5, 5))
case("DILATE", [between(-1, 3, (3, 4)), [2, 3], -1.5], (5, 10))
case("ONE_HOT", [lambda g: g.input((5,), DType.INT32), 9, 2.0, -0.5], (5, 9), "OneHotOptions", axis=-1)
case("SPARSE_TO_DENSE", [[1, 3, 4], [6], between(-1, 3, (3,)), -1.5], (6,), "SparseToDenseOptions")
for _kind in ("STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"):
    case(_kind, _PAIRS[""], IMAGE)
_EDGES = {"edge_padding_low": (1, 0), "edge_padding_high": (0, 2), "interior_padding": (1, 0)}
case("STABLEHLO_PAD", [between(-1, 3, (3, 4)), -1.5], (6, 6), "StablehloPadOptions", **_EDGES)
_WHOLE_ROWS = {
    "offset_dims": (1,),
    "collapsed_slice_dims": (0,),
    "start_index_map": (0,),
    "slice_sizes": (1, 4),
}
case(
    "STABLEHLO_GATHER",
    [between(-1, 3, (5, 4)), [[3], [0]]],
    (2, 4),
    "StablehloGatherOptions",
    index_vector_dim=1,
    **_WHOLE_ROWS,
)


def _lookup_with_a_miss(g):
    found, hits = g.tensor((3, 8)), g.tensor((3,), DType.UINT8)
    operands = [g.ints([4, 5, 1]), g.ints([1, 2, 4]), between(-1, 3, (3, 8))(g)]
    return g.op("HASHTABLE_LOOKUP", operands, [found, hits])[:1]


CASES["HASHTABLE_LOOKUP"] = _lookup_with_a_miss


def _centred(g):
    return g.op("TANH", [g.input((2, 4))], (2, 4))


case("SCATTER_ND", [[[3], [0]], _centred, [5, 4]], (5, 4))
case("SCATTER_ND/zero point", [[[3], [0]], between(-1, 3, (2, 4)), [5, 4]], (5, 4))
case("SCATTER_ND/repeated index", [[[1], [1]], _centred, [2, 4]], (2, 4))

_UNLIKE = [between(-1, 3), between(-6, 1), IMAGE]
case("CONCATENATION", _UNLIKE, (1, 6, 6, 12), "ConcatenationOptions", axis=3)
case(
    "CONCATENATION/constant",
    [weight(1, 2, 6, 4, fan_in=1), _DATA],
    (1, 8, 6, 4),
    "ConcatenationOptions",
    axis=1,
)
case("PACK", [between(-1, 3, (6, 4)), (6, 4)], (6, 2, 4), "PackOptions", axis=1, values_count=2)
case("SELECT", [truths(*IMAGE), *_UNLIKE[:2]], IMAGE)
case("SELECT/constant", [truths(*IMAGE), weight(*IMAGE, fan_in=1), _DATA], IMAGE)
case("SELECT_V2", [truths(1, 6, 6, 1), *_UNLIKE[:2]], IMAGE)
case("SELECT_V2/scalar", [truths(*IMAGE), _DATA, -2.0], IMAGE)


def _unlike_channels(g):
    return g.mul(g.input(IMAGE), g.constant([1, 0.5, 2, 3]))


case("SPLIT", [3, _unlike_channels], (1, 6, 6, 1), "SplitOptions", count=4, num_splits=4)
case("SPLIT_V", [_unlike_channels, [1, 3], 3], [(1, 6, 6, 1), (1, 6, 6, 3)], "SplitVOptions", num_splits=2)
case("UNPACK", [_unlike_channels], (1, 6, 6), "UnpackOptions", count=4, num=4, axis=3)


def samples(model, count=8):
    random = np.random.default_rng(1)

    def draw(tensor):
        if " always " in tensor.name:
            values = json.loads(tensor.name.split(" always ")[1])
        elif tensor.dtype is not DType.FLOAT32:
            values = random.integers(0, 2 if tensor.dtype is DType.BOOL else 9, tensor.shape)
        elif "between" in tensor.name:
            values = random.uniform(*map(float, tensor.name.split()[2:]), tensor.shape)
        else:
            values = random.standard_normal(tensor.shape)
        return np.asarray(values, tensor.dtype.numpy)

    return [[draw(tensor) for tensor in model.subgraphs[0].inputs] for _ in range(count)]


def store_ranges(model, path, inputs):
    """Saves `model` with the range that each activation takes on `inputs`, which spares a calibration."""
    loaded = Interpreter(
        model_content=save(model, path).read_bytes(),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    loaded.allocate_tensors()
    seen = {tensor: [] for tensor in model.tensors() if tensor.dtype is DType.FLOAT32 and not tensor.data}
    for sample in inputs:
        for tensor, values in zip(model.subgraphs[0].inputs, sample, strict=True):
            loaded.set_tensor(tensor.index, values)
        loaded.invoke()
        for tensor, history in seen.items():
            history.append(loaded.get_tensor(tensor.index))
    for tensor, history in seen.items():
        assert history[0].shape == tensor.shape, f"{tensor} is really {history[0].shape}"
        low, high = np.float32([np.min(history)]), np.float32([np.max(history)])
        tensor.quantization = Quantization(minimum=low, maximum=high)
    return read_model(save(model, path))


def build_case(name, path, cases=CASES):
    """The case's model as read from `path`, and samples for it."""
    graph = Graph()
    model = graph.model(*cases[name](graph))
    inputs = samples(model)
    return store_ranges(model, path, inputs), inputs
