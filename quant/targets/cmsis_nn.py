"""What TFLite Micro's CMSIS-NN kernels, which every Cortex-M build has, lack or get wrong."""

from quantscope.quant.operators.table import is_grouped
from quantscope.quant.operators.use import Use
from quantscope.quant.targets import common, forms
from quantscope.quant.targets.constraints import miscomputes, refuses
from quantscope.quant.targets.forms import all_of, beyond, takes
from quantscope.schema.dtypes import DType

_DENSE, _LSTM = "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM"
_int8, _int16 = takes(DType.INT8), takes(DType.INT16)
_MOST_CHANNELS_FOR_ROLLING = 16


def _rolls_out_of_step(use: Use) -> bool:
    """One of its two kernels emits a stride's rows at a time, and so cannot cut or add just a few."""
    data, filters, result = forms.shape(use, 2), forms.shape(use, 1), forms.result_shape(use)
    strides = forms.pair(use, "stride_{}")
    if not len(data) == len(filters) == len(result) == 4 or min(strides) < 1:
        return False
    if max(strides) <= 2 and data[3] > _MOST_CHANNELS_FOR_ROLLING:
        return False
    reach = [(data[a] - 1) * stride + max(filters[a], stride) for a, stride in enumerate(strides, 1)]
    cut_above = max((data[1] - 1) * strides[0] + filters[1] - result[1], 0) // 2
    overruns = data[1] * strides[0] - cut_above > result[1]
    return bool(cut_above % strides[0]) or overruns or result[1] > reach[0] or result[2] > reach[1]


def _fakes_a_convolution(use: Use) -> bool:
    """That path asserts that four scratch buffers came before its own."""
    is_aligned = any(depth % 4 == 0 for depth in forms.shape(use, 1)[-1:])
    return (
        use.weight_type is DType.INT8 and use.scales == 1 and len(forms.result_shape(use)) > 2 and is_aligned
    )


def _garbles_a_matrix(use: Use) -> bool:
    """The kernel counts in 16 bits, and swaps two axes without reading the order."""
    shape = forms.shape(use)
    return len(shape) == 2 and (max(shape) >= 2**16 or (forms.setting(use, 1) == [0, 1] and min(shape) > 1))


def _feeds_an_lstm(use: Use) -> bool:
    reads = ((reader, tensor) for tensor in use.operator.outputs for reader in tensor.consumers)
    return any(reader.kind == _LSTM and tensor in reader.inputs[1:16] for reader, tensor in reads)


_ROWS = (
    refuses(_DENSE, "per-channel dense weights with int16 input", all_of(_int16, lambda use: use.scales > 1)),
    miscomputes(_DENSE, *common.INT32_BIAS),
    refuses(
        _DENSE,
        "a dense output of one axis or over four",
        lambda use: not 2 <= len(forms.result_shape(use)) <= 4,
    ),
    refuses(_DENSE, "one weight scale and an output of over two axes", all_of(_int8, _fakes_a_convolution)),
    miscomputes(
        "CONV_2D",
        "a grouped convolution with int16 input or int4 weights",
        lambda use: (
            is_grouped(use.operator) and (use.activation is DType.INT16 or use.weight_type is DType.INT4)
        ),
    ),
    refuses(
        "TRANSPOSE_CONV",
        "an int16 transposed convolution without a bias",
        all_of(_int16, lambda use: not use.input(3)),
    ),
    miscomputes("TRANSPOSE_CONV", "a fused activation in int16", all_of(_int16, forms.clamps)),
    miscomputes(
        "TRANSPOSE_CONV", "an int8 transposed convolution of these sizes", all_of(_int8, _rolls_out_of_step)
    ),
    refuses("BATCH_MATMUL MAXIMUM MINIMUM", "more than four axes here", beyond(4)),
    miscomputes("TRANSPOSE PAD PADV2", "more than four axes in int8", all_of(_int8, beyond(4))),
    miscomputes(
        "TRANSPOSE",
        "an int8 matrix with a side over 65,535, or whose axes stay",
        all_of(_int8, _garbles_a_matrix),
    ),
    refuses("DEQUANTIZE", "an LSTM's weights or biases behind DEQUANTIZE", _feeds_an_lstm),
    refuses(_LSTM, "an LSTM whose weights or biases are computed", forms.computed(*range(1, 16))),
    miscomputes(
        _LSTM,
        "an integer LSTM whose activation is not TANH",
        all_of(
            takes(DType.INT8, DType.INT16),
            lambda use: use.operator.option("fused_activation_function") != forms.TANH,
        ),
    ),
)
CONSTRAINTS = tuple(row._replace(what=f"{row.what}, with CMSIS-NN") for row in _ROWS)
