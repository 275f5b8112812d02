"""Operators at the edges of what kernels take: ranks, counts, index types, options and run-time settings."""

from functools import partial

import numpy as np

from quantscope.schema.dtypes import DType
from support import operator_cases
from support.builder import RELU, SAME, TANH, VALID
from support.operator_cases import IMAGE, between, fed, truths, uneven, weight

LIMIT_CASES = {}
BEYOND_LITERT = {}  # so nothing gives their ranges or their right outputs
case = partial(operator_cases.case, into=LIMIT_CASES)
_BOOL, _INT32, _INT64 = DType.BOOL, DType.INT32, DType.INT64
_DATA = between(-1, 3)
_SHAPES = {rank: (2, 3, 2, 3, 2, 4, 2)[:rank] for rank in range(1, 8)}


def typed(values, dtype=_INT64):
    return lambda g: g.constant(values, dtype)


def _data(rank):
    return between(-1, 3, _SHAPES[rank])


def _window(stride=1, padding=SAME, **fields):
    return {"stride_w": stride, "stride_h": stride, "padding": padding} | fields


# Operators that the main cases lack, since they have no integer form that we write.
for _kind in ["CEIL", "COS", "FLOOR", "ROUND", "SIGN", "SIN", "SQUARE", "ZEROS_LIKE"]:
    case(f"{_kind}/plain", [IMAGE], IMAGE)
case("ADD_N/two", [IMAGE] * 2, IMAGE)
case("ADD_N/three", [IMAGE] * 3, IMAGE)
case("ATAN2/plain", [IMAGE, between(1, 2)], IMAGE)
case(
    "L2_POOL_2D/plain", [IMAGE], (1, 3, 3, 4), "Pool2DOptions", **_window(2, filter_width=2, filter_height=2)
)
case("LOGICAL_NOT/plain", [truths(*IMAGE)], IMAGE, dtype=_BOOL)
case("ONE_HOT/plain", [fed([2]), 5, 1.0, 0.0], (1, 5), "OneHotOptions", axis=-1)
case("ONE_HOT/several", [fed([[2, 0], [1, 4]]), 5, 1.0, 0.0], (2, 2, 5), "OneHotOptions", axis=-1)
case("STABLEHLO_ADD/plain", [IMAGE, IMAGE], IMAGE)
case(
    "CONV_3D/plain",
    [(1, 3, 3, 3, 2), weight(1, 1, 1, 2, 4)],
    (1, 3, 3, 3, 4),
    "Conv3DOptions",
    **_window(stride_d=1),
)
for _kind in ("REDUCE_ALL", "REDUCE_ANY"):
    case(f"{_kind}/plain", [truths(1, 6, 6, 2), [3]], (1, 6, 6), "ReducerOptions", dtype=_BOOL)
for _form, _fields in (("plain", {}), ("exclusive", {"exclusive": True}), ("reverse", {"reverse": True})):
    case(f"CUMSUM/{_form}", [IMAGE, 2], IMAGE, "CumsumOptions", **_fields)
for _dtype in (_INT32, _INT64, _BOOL, DType.UINT8, DType.INT16, DType.UINT32, DType.FLOAT16):
    case(f"CAST/to {_dtype.label}", [between(0, 9)], IMAGE, dtype=_dtype)
    case(f"CAST/from {_dtype.label}", [lambda g, dtype=_dtype: g.input(IMAGE, dtype)], IMAGE)
for _form, _start in (("fed", fed([0, 1, 2, 0])), ("int64", fed([0, 1, 2, 0], _INT64))):
    case(f"DYNAMIC_UPDATE_SLICE/{_form} start", [IMAGE, (1, 2, 3, 4), _start], IMAGE)

# Ranks.
_BINARY = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions", "DIV": "DivOptions"}
_BINARY |= dict.fromkeys(
    ["SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM", "PRELU", "POW", "FLOOR_DIV", "FLOOR_MOD"]
)
for _rank in (2, 5, 6):
    _shape = _SHAPES[_rank]
    _sparse = tuple(n if axis % 2 else 1 for axis, n in enumerate(_shape))
    for _form, _other in ((f"{_rank} axes", _shape), (f"broadcast over {_rank} axes", _sparse)):
        for _kind, _table in _BINARY.items():
            _left = between(0.5, 3, _shape) if _kind == "POW" else _shape
            case(f"{_kind}/{_form}", [_left, between(1, 2, _other)], _shape, _table)
        for _kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            case(f"{_kind}/{_form}", [_shape, _other], _shape, dtype=_BOOL)
        for _kind in ("LOGICAL_AND", "LOGICAL_OR"):
            case(f"{_kind}/{_form}", [truths(*_shape), truths(*_other)], _shape, dtype=_BOOL)
        case(f"SELECT_V2/{_form}", [truths(*_shape), _shape, _other], _shape)
for _kind in ("ADD", "MUL", "SUB", "MAXIMUM"):
    case(f"{_kind}/5 axes and a scalar", [_SHAPES[5], 0.7], _SHAPES[5], _BINARY[_kind])
    case(f"{_kind}/5 axes and channels", [_SHAPES[5], (2,)], _SHAPES[5], _BINARY[_kind])
    case(f"{_kind}/fed channels", [IMAGE, (4,)], IMAGE, _BINARY[_kind])
    case(f"{_kind}/fed scalar", [IMAGE, between(1, 2, ())], IMAGE, _BINARY[_kind])
    case(f"{_kind}/constant of fewer axes", [IMAGE, weight(6, 4, fan_in=1)], IMAGE, _BINARY[_kind])
    case(
        f"{_kind}/constant for a sequence", [(1, 6, 4), weight(1, 6, 4, fan_in=1)], (1, 6, 4), _BINARY[_kind]
    )
    case(f"{_kind}/fewer axes", [IMAGE, (6, 4)], IMAGE, _BINARY[_kind])
for _rank in (1, 2, 3, 5, 6):
    _shape, _form, _x = _SHAPES[_rank], f"{_rank} axes", _data(_rank)
    _zeros, _ones = [0] * _rank, [1] * _rank
    _grown, _cut = tuple(n + 1 for n in _shape), (*_shape[:-1], _shape[-1] - 1)
    case(f"TRANSPOSE/{_form}", [_x, list(range(_rank))[::-1]], _shape[::-1])
    _table = LIMIT_CASES if _rank < 6 else BEYOND_LITERT
    case(f"PAD/{_form}", [_x, [[1, 0]] * _rank], _grown, into=_table)
    case(f"PADV2/{_form}", [_x, [[1, 0]] * _rank, 1.5], _grown, into=_table)
    case(f"MIRROR_PAD/{_form}", [_x, [[1, 0]] * _rank], _grown, "MirrorPadOptions")
    case(f"SLICE/{_form}", [_x, [*_zeros[1:], 1], list(_cut)], _cut)
    case(f"STRIDED_SLICE/{_form}", [_x, [*_zeros[1:], 1], list(_shape), _ones], _cut, "StridedSliceOptions")
    case(f"REVERSE_V2/{_form}", [_x, [_rank - 1]], _shape)
    case(f"SOFTMAX/{_form}", [_x], _shape, "SoftmaxOptions", beta=1.0)
    case(f"L2_NORMALIZATION/{_form}", [_x], _shape, "L2NormOptions")
    case(f"TILE/{_form}", [_x, [2, *_ones[1:]]], (4, *_shape[1:]))
    case(f"GATHER/{_form}", [_x, [1, 0, 1]], (3, *_shape[1:]), "GatherOptions")
    for _kind in ("MEAN", "SUM", "REDUCE_MAX"):
        case(f"{_kind}/{_form}", [_x, [_rank - 1]], (*_shape[:-1], 1), "ReducerOptions", keep_dims=True)
for _rank in (2, 5, 7):
    _shape, _form, _x = _SHAPES[_rank], f"{_rank} axes", _data(_rank)
    case(f"CONCATENATION/{_form}", [_x, _x], (4, *_shape[1:]), "ConcatenationOptions")
    case(f"RESHAPE/{_form}", [_x, list(_shape[::-1])], _shape[::-1])
    case(f"PACK/{_form}", [_x, _x], (2, *_shape), "PackOptions", values_count=2)
    case(f"UNPACK/{_form}", [_x], _shape[1:], "UnpackOptions", count=2, num=2)
    case(f"SPLIT/{_form}", [0, _x], (1, *_shape[1:]), "SplitOptions", count=2, num_splits=2)
    case(f"BROADCAST_TO/{_form}", [between(-1, 3, _shape[1:]), list(_shape)], _shape, version=2)
    for _kind in ("RELU", "LOGISTIC", "LOG_SOFTMAX", "HARD_SWISH"):
        case(f"{_kind}/{_form}", [_shape], _shape)
for _rank in (2, 4, 5):
    _batch = _SHAPES[5][: _rank - 2]
    for _form, _right in (("", (*_batch, 8, 5)), (", constant right", weight(8, 5))):
        case(
            f"BATCH_MATMUL/{_rank} axes{_form}",
            [(*_batch, 3, 8), _right],
            (*_batch, 3, 5),
            "BatchMatMulOptions",
        )
case(
    "BATCH_MATMUL/two ways of broadcasting", [(2, 1, 3, 8), (1, 3, 8, 5)], (2, 3, 3, 5), "BatchMatMulOptions"
)
case("BATCH_MATMUL/fewer axes on the left", [(3, 8), (2, 8, 5)], (2, 3, 5), "BatchMatMulOptions")
case("BATCH_MATMUL/shared keys", [(1, 4, 3, 8), (1, 1, 8, 5)], (1, 4, 3, 5), "BatchMatMulOptions")
case("BATCH_MATMUL/fewer axes on the right", [(1, 3, 8), (8, 5)], (1, 3, 5), "BatchMatMulOptions")
case("BATCH_MATMUL/one batch", [(1, 4, 3, 8), (1, 4, 8, 5)], (1, 4, 3, 5), "BatchMatMulOptions")
for _rank in (1, 4, 5):
    _batch = _SHAPES[5][: _rank - 1]
    _operands = [(*_batch, 16), uneven(8, 16), weight(8)]
    case(
        f"FULLY_CONNECTED/{_rank} axes", _operands, (*_batch, 8), "FullyConnectedOptions", keep_num_dims=True
    )
case("SPACE_TO_BATCH_ND/3 axes", [between(-1, 3, (1, 6, 4)), [2], [[0, 0]]], (2, 3, 4))
case("BATCH_TO_SPACE_ND/3 axes", [between(-1, 3, (2, 3, 4)), [2], [[0, 0]]], (1, 6, 4))

# Counts.
for _count in (10, 11):
    _parts = [between(-1, 3, (1, 2, 2, 2))] * _count
    case(f"CONCATENATION/{_count} inputs", _parts, (1, 2, 2, 2 * _count), "ConcatenationOptions", axis=-1)
case("PACK/12 inputs", [between(-1, 3, (2, 3))] * 12, (2, 3, 12), "PackOptions", axis=-1, values_count=12)
case("UNPACK/12 outputs", [between(-1, 3, (9, 12))], (9,), "UnpackOptions", count=12, num=12, axis=-1)
case("SPLIT/12 outputs", [-1, between(-1, 3, (9, 12))], (9, 1), "SplitOptions", count=12, num_splits=12)
case(
    "SPLIT_V/inferred size", [_DATA, [1, -1], -1], [(1, 6, 6, 1), (1, 6, 6, 3)], "SplitVOptions", num_splits=2
)
case("REVERSE_V2/two axes", [_DATA, [1, 2]], IMAGE)
case("REVERSE_V2/channels", [_DATA, [-1]], IMAGE)
case("REVERSE_V2/width", [_DATA, [2]], IMAGE)
for _kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
    for _form, _axes in (("height", [1]), ("picture", [1, 2]), ("channels", [3]), ("all but one", [1, 2, 3])):
        _left = tuple(n for axis, n in enumerate(IMAGE) if axis not in _axes)
        case(f"{_kind}/{_form}", [_DATA, _axes], _left, "ReducerOptions")
    case(f"{_kind}/five of six axes", [_data(6), [0, 1, 2, 3, 4]], (4,), "ReducerOptions")
    case(f"{_kind}/features", [between(-1, 3, (1, 6, 8)), [2]], (1, 6, 1), "ReducerOptions", keep_dims=True)
for _length in (4096, 4097):
    case(f"MEAN/{_length} long", [between(0, 2, (1, _length, 2)), [1]], (1, 2), "ReducerOptions")
for _depth in (127, 128):
    case(
        f"ARG_MAX/{_depth} deep",
        [fed([[0] * (_depth - 3) + [1, 3, 2]], DType.FLOAT32), 1],
        (1,),
        "ArgMaxOptions",
        dtype=_INT32,
        output_type=2,
    )

# The types of indices and shapes, and settings that are not constant.
_MARGINS = [[0, 0], [1, 2], [2, 1], [0, 0]]
for _form, _as in (("int64", typed), ("fed", fed)):
    case(f"PAD/{_form} margins", [_DATA, _as(_MARGINS)], (1, 9, 9, 4))
    case(f"PADV2/{_form} margins", [_DATA, _as(_MARGINS), 1.5], (1, 9, 9, 4))
    case(f"MIRROR_PAD/{_form} margins", [_DATA, _as(_MARGINS)], (1, 9, 9, 4), "MirrorPadOptions")
    case(f"SLICE/{_form} bounds", [_DATA, _as([0, 1, 2, 0]), _as([1, 4, 3, 4])], (1, 4, 3, 4))
    case(f"GATHER/{_form} indices", [_DATA, _as([4, 0, 2])], (1, 3, 6, 4), "GatherOptions", axis=1)
    case(f"GATHER_ND/{_form} indices", [_DATA, _as([[0, 1], [0, 5]])], (2, 6, 4))
    case(f"TILE/{_form} multiples", [_DATA, _as([1, 2, 1, 2])], (1, 12, 6, 8))
    case(f"BROADCAST_TO/{_form} shape", [_DATA, _as([2, 6, 6, 4])], (2, 6, 6, 4), version=2)
    case(f"FILL/{_form} shape", [_as([3, 4]), between(-1, 3, ())], (3, 4))
    case(f"EXPAND_DIMS/{_form} axis", [between(-1, 3, (6, 4)), _as([1])], (6, 1, 4))
    case(f"ARG_MAX/{_form} axis", [IMAGE, _as([3])], (1, 6, 6), "ArgMaxOptions", dtype=_INT32, output_type=2)
    case(
        f"SPLIT_V/{_form} sizes",
        [_DATA, _as([1, 3]), 3],
        [(1, 6, 6, 1), (1, 6, 6, 3)],
        "SplitVOptions",
        num_splits=2,
    )
case("GATHER/int16 indices", [_DATA, typed([4, 0, 2], DType.INT16)], (1, 3, 6, 4), "GatherOptions", axis=1)
case("GATHER/one index", [_DATA, 4], (1, 6, 4), "GatherOptions", axis=1)
case("GATHER/rows of indices", [uneven(9, 8), fed([[4, 0, 2]])], (1, 3, 8), "GatherOptions")
case(
    "GATHER/batches",
    [between(-1, 3, (2, 5, 4)), [[4, 0], [1, 2]]],
    (2, 2, 4),
    "GatherOptions",
    axis=1,
    batch_dims=1,
)
case("GATHER_ND/six coordinates", [_data(6), [[1, 2, 1, 2, 1, 3], [0, 1, 0, 1, 0, 1]]], (2,))
case("TRANSPOSE/fed order", [_DATA, fed([0, 3, 1, 2])], (1, 4, 6, 6))
case("TRANSPOSE/negative order", [_DATA, [0, -1, 1, 2]], (1, 4, 6, 6))
case("RESHAPE/fed shape", [_DATA, fed([6, 24])], (6, 24))
case("RESHAPE/shape in the options", [_DATA], (6, 24), "ReshapeOptions", new_shape=(6, 24))
case("REVERSE_V2/fed axis", [_DATA, fed([1])], IMAGE)
case("SPLIT/fed axis", [fed(3), _DATA], (1, 6, 6, 2), "SplitOptions", count=2, num_splits=2)
case("PADV2/fed value", [_DATA, _MARGINS, between(0, 1, ())], (1, 9, 9, 4))
case("SPACE_TO_BATCH_ND/fed blocks", [_DATA, fed([2, 2]), [[0, 0], [0, 0]]], (4, 3, 3, 4))
for _kind in ("MEAN", "SUM", "REDUCE_MAX"):
    case(f"{_kind}/fed axes", [_DATA, fed([1, 2])], (1, 4), "ReducerOptions")
for _kind, _table in (("ARG_MAX", "ArgMaxOptions"), ("ARG_MIN", "ArgMinOptions")):
    case(f"{_kind}/int64 result", [IMAGE, [3]], (1, 6, 6), _table, dtype=_INT64, output_type=int(_INT64))
    case(f"{_kind}/over the height", [IMAGE, [1]], (1, 6, 4), _table, dtype=_INT32, output_type=int(_INT32))
case("SHAPE/int64 result", [IMAGE], (4,), "ShapeOptions", dtype=_INT64, out_type=int(_INT64))


# Options.
def _slice(form, begin, end, strides, result, **fields):
    case(f"STRIDED_SLICE/{form}", [_DATA, begin, end, strides], result, "StridedSliceOptions", **fields)


_ALL, _ONES = [1, 6, 6, 4], [1, 1, 1, 1]
_slice("masks", [0, 3, 1, 0], [0, 4, 2, 0], _ONES, (1, 4, 5, 4), begin_mask=2, end_mask=13)
_slice("shrinking", [0, 2, 0, 0], [1, 3, 6, 4], _ONES, (1, 6, 4), shrink_axis_mask=2)
_slice("backwards", [0, 5, 0, 0], [1, 1, 6, 4], [1, -1, 1, 1], (1, 4, 6, 4))
_slice("every other channel", [0, 0, 0, 0], _ALL, [1, 1, 1, 2], (1, 6, 6, 2))
_slice("ellipsis", [0, 1], [0, 3], [1, 1], (1, 6, 6, 2), ellipsis_mask=1)
_slice("new axis", [0, 0, 1, 0], [1, 1, 4, 6], _ONES, (1, 1, 3, 6, 4), new_axis_mask=2)
_slice("offset", [0, 1, 2, 0], [1, 3, 3, 4], _ONES, (1, 3, 3, 4), offset=True)
_slice("fewer bounds", [0, 1], [1, 4], [1, 1], (1, 3, 6, 4))
_slice("fed bounds", fed([0, 1, 0, 0]), _ALL, _ONES, (1, 5, 6, 4))
case("SLICE/to the end", [_DATA, [0, 1, 2, 0], [-1, -1, 3, -1]], (1, 5, 3, 4))
case("MIRROR_PAD/symmetric", [_DATA, _MARGINS], (1, 9, 9, 4), "MirrorPadOptions", mode=1)
case("PAD/batch and channels", [_DATA, [[1, 0], [0, 0], [0, 0], [1, 2]]], (2, 6, 6, 7))
for _form, _shape, _margins in (
    ("batch", IMAGE, [[1, 0], [0, 0], [0, 0], [0, 0]]),
    ("channels", IMAGE, [[0, 0], [0, 0], [0, 0], [1, 2]]),
    ("a sequence", (1, 6, 4), [[0, 0], [2, 1], [0, 0]]),
    ("a sequence's channels", (1, 6, 4), [[0, 0], [0, 0], [2, 1]]),
):
    _result = tuple(n + sum(pair) for n, pair in zip(_shape, _margins, strict=True))
    case(f"PAD/{_form}", [between(-1, 3, _shape), _margins], _result)
    if _form != "batch":
        case(f"MIRROR_PAD/{_form}", [between(-1, 3, _shape), _margins], _result, "MirrorPadOptions")
case("SELECT/by rows", [truths(6), (6, 4), (6, 4)], (6, 4))
case("PRELU/one slope for each channel", [IMAGE, np.array([0.1, -0.3, 0.5, 0.25])], IMAGE)
case("PRELU/one slope", [IMAGE, np.array([0.25])], IMAGE)
case("PRELU/one slope for each value", [IMAGE, weight(6, 6, 4)], IMAGE)
case(
    "CONCATENATION/relu",
    [IMAGE, IMAGE],
    (2, 6, 6, 4),
    "ConcatenationOptions",
    fused_activation_function=RELU,
    into=BEYOND_LITERT,
)
for _kind in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
    _table = f"{_kind.title().replace('_', '')}Options"
    for _form, _size, _fields in (
        ("twice", (12, 12), {}),
        ("three times", (18, 18), {}),
        ("four times", (24, 24), {}),
        ("four times, half_pixel_centers", (24, 24), {"half_pixel_centers": True}),
        ("twice, align_corners", (11, 11), {"align_corners": True}),
        ("unevenly", (12, 24), {}),
        ("smaller", (3, 3), {}),
    ):
        case(f"{_kind}/{_form}", [_DATA, list(_size)], (1, *_size, 4), _table, **_fields)
    case(f"{_kind}/one pixel", [between(-1, 3, (1, 1, 1, 4)), [5, 7]], (1, 5, 7, 4), _table)
    case(f"{_kind}/one row", [between(-1, 3, (1, 1, 6, 4)), [1, 12]], (1, 1, 12, 4), _table)
    case(f"{_kind}/fed size", [_DATA, fed([12, 12])], (1, 12, 12, 4), _table)

_LARGE = (1, 12, 12, 4)
for _form, _size, _fields in (
    ("stride 3", 4, _window(3)),
    ("stride 4", 3, _window(4)),
    ("stride 4, valid", 3, _window(4, VALID)),
    ("tanh", 12, _window(fused_activation_function=TANH)),
):
    _result = (1, _size, _size, 4)
    case(f"CONV_2D/{_form}", [_LARGE, uneven(4, 3, 3, 4), weight(4)], _result, "Conv2DOptions", **_fields)
    _operands = [_LARGE, uneven(1, 3, 3, 4, axis=3), weight(4)]
    case(
        f"DEPTHWISE_CONV_2D/{_form}",
        _operands,
        _result,
        "DepthwiseConv2DOptions",
        depth_multiplier=1,
        **_fields,
    )
    for _kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
        case(
            f"{_kind}/{_form}",
            [between(0, 3, _LARGE)],
            _result,
            "Pool2DOptions",
            filter_width=3,
            filter_height=3,
            **_fields,
        )
for _kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    _pool = partial(_window, filter_width=9, filter_height=9)
    case(f"{_kind}/wide window", [between(0, 3, _LARGE)], _LARGE, "Pool2DOptions", **_pool())
    case(
        f"{_kind}/wide window, valid",
        [between(0, 3, _LARGE)],
        (1, 4, 4, 4),
        "Pool2DOptions",
        **_pool(1, VALID),
    )
    case(f"{_kind}/global", [between(0, 3, (1, 9, 9, 4))], (1, 1, 1, 4), "Pool2DOptions", **_pool(9, VALID))
    case(f"{_kind}/batch", [between(0, 3, (2, 9, 9, 4))], (2, 1, 1, 4), "Pool2DOptions", **_pool(1, VALID))
case("CONV_2D/fed filter", [IMAGE, (4, 3, 3, 4), weight(4)], IMAGE, "Conv2DOptions", **_window())
case("CONV_2D/fed bias", [IMAGE, uneven(4, 3, 3, 4), (4,)], IMAGE, "Conv2DOptions", **_window())
for _form, _x, _channels, _bias, _multiplier in (
    ("batch", (2, 6, 6, 4), 4, [weight(4)], 1),
    ("no bias", IMAGE, 4, [], 1),
    ("one input channel", (1, 6, 6, 1), 8, [weight(8)], 8),
    ("multiplier left at 0", IMAGE, 8, [weight(8)], 0),
):
    _operands, _fields = (
        [_x, uneven(1, 3, 3, _channels, axis=3), *_bias],
        _window(depth_multiplier=_multiplier),
    )
    case(
        f"DEPTHWISE_CONV_2D/{_form}",
        _operands,
        (*_x[:3], _channels),
        "DepthwiseConv2DOptions",
        into=LIMIT_CASES if _bias else BEYOND_LITERT,
        **_fields,
    )
for _form, _batch, _size, _kernel, _fields in (
    ("stride 1", 1, 6, 3, _window()),
    ("stride 3", 1, 18, 3, _window(3)),
    ("valid", 1, 13, 3, _window(2, VALID)),
    ("odd size", 1, 11, 3, _window(2)),
    ("even filter", 1, 12, 4, _window(2)),
    ("filter of 2", 1, 12, 2, _window(2, VALID)),
    ("batch", 2, 12, 3, _window(2)),
):
    _result = (_batch, _size, _size, 5)
    _operands = [list(_result), uneven(5, _kernel, _kernel, 4), (_batch, 6, 6, 4), weight(5)]
    case(f"TRANSPOSE_CONV/{_form}", _operands, _result, "TransposeConvOptions", **_fields)
_operands = [[1, 6, 6, 5], uneven(5, 3, 3, 24), (1, 3, 3, 24), weight(5)]
case("TRANSPOSE_CONV/many channels", _operands, (1, 6, 6, 5), "TransposeConvOptions", **_window(2))
case("FULLY_CONNECTED/a sequence as rows", [(1, 6, 16), uneven(8, 16)], (6, 8), "FullyConnectedOptions")
case("FULLY_CONNECTED/pooled picture", [(1, 1, 1, 16), uneven(8, 16)], (1, 8), "FullyConnectedOptions")
case(
    "CONV_2D/grouped pointwise",
    [(1, 6, 6, 8), uneven(6, 1, 1, 4), weight(6)],
    (1, 6, 6, 6),
    "Conv2DOptions",
    **_window(),
)
case("FULLY_CONNECTED/two inputs", [(2, 64), uneven(16, 64)], (2, 16), "FullyConnectedOptions")
for _kernel, _stride in ((1, 2), (2, 3)):  # the last window ends before the picture does
    _form, _result = f"filter of {_kernel}, stride {_stride}", (1, 12 // _stride, 12 // _stride, 4)
    _operands = [_LARGE, uneven(4, _kernel, _kernel, 4), weight(4)]
    case(f"CONV_2D/{_form}", _operands, _result, "Conv2DOptions", **_window(_stride))
    _operands = [_LARGE, uneven(1, _kernel, _kernel, 4, axis=3), weight(4)]
    case(
        f"DEPTHWISE_CONV_2D/{_form}",
        _operands,
        _result,
        "DepthwiseConv2DOptions",
        **_window(_stride, depth_multiplier=1),
    )
_operands = [_LARGE, uneven(4, 5, 5, 4), weight(4)]
case("CONV_2D/stride 4, padded", _operands, (1, 3, 3, 4), "Conv2DOptions", **_window(4))
for _kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
    _fields = _window(4, filter_width=5, filter_height=5)
    case(f"{_kind}/stride 4, padded", [between(0, 3, _LARGE)], (1, 3, 3, 4), "Pool2DOptions", **_fields)
_operands = [[1, 12, 12, 5], uneven(5, 4, 4, 24), (1, 6, 6, 24), weight(5)]
case(
    "TRANSPOSE_CONV/even filter, many channels",
    _operands,
    (1, 12, 12, 5),
    "TransposeConvOptions",
    **_window(2),
)
_operands = [[1, 1, 12, 5], uneven(5, 1, 3, 4), (1, 1, 6, 4), weight(5)]
case("TRANSPOSE_CONV/one row", _operands, (1, 1, 12, 5), "TransposeConvOptions", stride_w=2, stride_h=1)
case("TRANSPOSE/same order", [between(-1, 3, (3, 4)), [0, 1]], (3, 4))
case("TRANSPOSE/long", [between(-1, 3, (2, 2**16 + 1)), [1, 0]], (2**16 + 1, 2))
case("RELU/scalar", [between(-1, 3, ())], ())
case("RELU/varying width", [lambda g: g.input(IMAGE, shape_signature=(1, 6, -1, 4))], IMAGE)
case("RELU/varying batch", [lambda g: g.input(IMAGE, shape_signature=(-1, 6, 6, 4))], IMAGE)


# Operators whose fate depends on their neighbours.
def _positive(g):
    return g.op(
        "GREATER", [g.inputs[0] if g.inputs else g.input(IMAGE), g.constant(0.0)], g.tensor(IMAGE, _BOOL)
    )


def _dilated_by_batches(g):
    spread = g.op(
        "SPACE_TO_BATCH_ND", [g.input(IMAGE), g.ints([2, 2]), g.ints([[0, 0], [0, 0]])], (4, 3, 3, 4)
    )
    return g.conv(spread, 4)


case("SELECT_V2/computed condition", [_positive, lambda g: g.inputs[0], 0.0], IMAGE)
case("BATCH_TO_SPACE_ND/after a convolution", [_dilated_by_batches, [2, 2], [[0, 0], [0, 0]]], IMAGE)
case(
    "BATCH_TO_SPACE_ND/after an activation",
    [lambda g: g.op("TANH", [_dilated_by_batches(g)], (4, 3, 3, 4)), [2, 2], [[0, 0], [0, 0]]],
    IMAGE,
)


def _own_shape(g):
    return g.op("SHAPE", [g.inputs[0]], g.tensor((4,), _INT32), "ShapeOptions", out_type=int(_INT32))


def _sliced_shape(g, begin, end, shrinks=False):
    operands = [_own_shape(g), g.ints([begin]), g.ints([end]), g.ints([1])]
    result = g.tensor(() if shrinks else (end - begin,), _INT32)
    return g.op("STRIDED_SLICE", operands, result, "StridedSliceOptions", shrink_axis_mask=int(shrinks))


def _packed_shape(g):
    """As Keras flattens a batch of any size."""
    sizes = [_sliced_shape(g, 0, 1, shrinks=True), g.ints(144)]
    return g.op("PACK", sizes, g.tensor((2,), _INT32), "PackOptions", values_count=2)


case("RESHAPE/to its own shape", [_DATA, _own_shape], IMAGE)
case("RESHAPE/to a sliced shape", [_DATA, lambda g: _sliced_shape(g, 1, 4)], IMAGE[1:])
case("RESHAPE/to a packed shape", [_DATA, _packed_shape], (1, 144))
case("WHERE/plain", [fed([True, False, True], _BOOL)], (2, 1), dtype=_INT64)
case("MUL/square", [IMAGE, lambda g: g.inputs[0]], IMAGE, "MulOptions")
case("MAXIMUM/one input twice", [IMAGE, lambda g: g.inputs[0]], IMAGE)
