"""How large an arena TFLite Micro needs for a model, with its reference kernels."""

from typing import NamedTuple

from quantscope.quant.base import text
from quantscope.quant.operators.table import facts_of
from quantscope.quant.targets.lifetimes import Buffer, Lifetimes, aligned, tensor_bytes
from quantscope.quant.targets.memory_plan import planned_offsets
from quantscope.quant.targets.packing import extent, live_bytes, micro_offsets
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

# The interpreter's records, as a 64-bit build has them; a 32-bit one needs less.
_FIXED_BYTES = 544
_TENSOR_BYTES, _OPERATOR_BYTES, _SCRATCH_BYTES = 24, 64, 8
_VIEW_BYTES, _QUANTIZATION_BYTES = 64, 32  # of a tensor that the application or a kernel looks at
_VARIABLE_BYTES = 48
_CHANNEL_BYTES = 4  # a multiplier, a shift or a zero point
_INT16_TABLE_BYTES = 1040
# While it plans, the head holds records for each tensor and buffer, and room for a kernel's requests.
_PLANNED_BYTES, _PLACED_BYTES, _REQUEST_BYTES, _SPARE_REQUESTS = 32, 40, 16, 12
# Each kernel's options and its own data.
_KINDS_BY_BYTES = {
    0: "BATCH_TO_SPACE_ND BROADCAST_TO DYNAMIC_UPDATE_SLICE EXP EXPAND_DIMS FILL LOG MAXIMUM MINIMUM NEG "
    "REVERSE_V2 SLICE SQRT TRANSPOSE",
    8: "ARG_MAX ARG_MIN PACK RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SHAPE SPLIT SPLIT_V UNPACK",
    20: "GATHER_ND L2_NORMALIZATION LOGISTIC RELU6 SELECT_V2 SPACE_TO_BATCH_ND TANH "
    "ASSIGN_VARIABLE READ_VARIABLE VAR_HANDLE",
    32: "ABS EMBEDDING_LOOKUP EQUAL GREATER GREATER_EQUAL HARD_SWISH LESS LESS_EQUAL NOT_EQUAL PRELU "
    "QUANTIZE RELU RSQRT",
    36: "DEPTH_TO_SPACE DIV LEAKY_RELU MIRROR_PAD RESHAPE SPACE_TO_DEPTH SQUEEZE",
    52: "MEAN MUL REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM",
    72: "ADD AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D PAD PADV2 SUB SVDF",
    88: "CONCATENATION SOFTMAX",
    108: "CONV_2D DEPTHWISE_CONV_2D",
    112: "FULLY_CONNECTED SQUARED_DIFFERENCE",
    120: "STRIDED_SLICE",
    160: "BATCH_MATMUL TRANSPOSE_CONV",
    256: "ELU",
    800: "UNIDIRECTIONAL_SEQUENCE_LSTM",
}
_KERNEL_BYTES = {kind: count for count, kinds in _KINDS_BY_BYTES.items() for kind in kinds.split()}
_OTHER_KERNEL_BYTES = 48


class Arena(NamedTuple):
    activations: int  # with the kernels' scratch space; shared between tensors that are not alive together
    persistent: int  # the interpreter's records, and variables
    loading: int = 0  # what it needs beyond those while it loads a model with small activations

    @property
    def total(self) -> int:
        return self.activations + self.persistent + self.loading

    @property
    def text(self) -> str:
        parts = [
            f"{text.size(self.activations)} of activations",
            f"{text.size(self.persistent)} of records and state",
        ]
        parts += [f"{text.size(self.loading)} more while it loads"] if self.loading else []
        return f"about {self.total:,} bytes ({', '.join(parts)})"


class Moment(NamedTuple):
    """The shared part of the arena while one operator runs."""

    operator: Operator
    step: int
    live: int  # bytes


class Profile(NamedTuple):
    """Memory over the run."""

    moments: list[Moment]
    buffers: list[Buffer]

    @property
    def peak(self) -> Moment | None:
        return max(self.moments, key=lambda moment: moment.live, default=None)

    def alive(self, moment: Moment) -> list[Buffer]:
        """The largest first."""
        found = (buffer for buffer in self.buffers if buffer.first <= moment.step <= buffer.last)
        return sorted(found, key=lambda buffer: -buffer.size)


def memory_profile(model: Model) -> Profile:
    lifetimes = Lifetimes(model)
    live = live_bytes(lifetimes.buffers, len(lifetimes.steps))
    moments = [
        Moment(operator, step, live[step]) for step, operator in enumerate(lifetimes.steps) if operator
    ]
    return Profile(moments, lifetimes.buffers)


def estimate_arena(model: Model) -> Arena:
    """With the file's own memory plan, if it has one."""
    main, tensors, buffers = model.subgraphs[0], list(model.tensors()), Lifetimes(model).buffers
    scratch = sum(isinstance(buffer.owner, Operator) for buffer in buffers)
    requests = _REQUEST_BYTES * (scratch + _SPARE_REQUESTS)
    operators = list(model.operators())
    kept = _FIXED_BYTES + _TENSOR_BYTES * len(tensors) + sum(map(_record_bytes, operators))
    kept += _variable_bytes(operators)
    preparing = 0
    for operator in operators:
        kept += _prepared_bytes(operator)
        views = sum(map(_view_bytes, filter(None, (*operator.inputs, *operator.outputs))))
        preparing = max(preparing, kept + views)
    kept += _SCRATCH_BYTES * scratch + sum(tensor_bytes(tensor) for tensor in tensors if tensor.is_variable)
    planning = kept + _PLANNED_BYTES * (len(tensors) + scratch) + _PLACED_BYTES * len(buffers)
    persistent = aligned(kept + sum(map(_view_bytes, (*main.inputs, *main.outputs))))
    activations = extent(buffers, micro_offsets(buffers, planned_offsets(model, buffers)))
    return Arena(
        activations, persistent, aligned(max(preparing, planning) + requests - activations - persistent)
    )


def _scales(tensor: Tensor) -> int:
    scale = tensor.quantization.scale if tensor.quantization else None
    return 0 if scale is None else len(scale)


def _view_bytes(tensor: Tensor) -> int:
    scales = _scales(tensor)
    return _VIEW_BYTES + (_QUANTIZATION_BYTES + _CHANNEL_BYTES * (scales - scales % 2) if scales else 0)


def _record_bytes(operator: Operator) -> int:
    return _OPERATOR_BYTES + _KERNEL_BYTES.get(operator.kind, _OTHER_KERNEL_BYTES)


def _variable_bytes(operators: list[Operator]) -> int:
    """Resource variables, each of which has one buffer however often it is assigned."""
    sizes = {
        maker.options if (maker := handle.producer) else handle: tensor_bytes(value)
        for operator in operators
        if operator.kind == "ASSIGN_VARIABLE"
        and (handle := operator.input(0))
        and (value := operator.input(1))
    }
    return sum(_VARIABLE_BYTES + size for size in sizes.values())


def _prepared_bytes(operator: Operator) -> int:
    """What its kernel keeps once it has seen the tensors."""
    kind, axis, data, weight = operator.kind, facts_of(operator).axis, operator.input(0), operator.input(1)
    if kind == "SOFTMAX" and data and data.dtype is DType.INT16:
        return 2 * _INT16_TABLE_BYTES
    if not data or not weight:
        return 0
    if kind == "BATCH_MATMUL":  # It keeps transposed copies.
        copied = [data] * bool(operator.option("adj_x")) + [weight] * (not operator.option("adj_y"))
        return sum(map(tensor_bytes, copied))
    if axis is not None and axis < len(weight.shape) and (kind != "FULLY_CONNECTED" or _scales(weight) > 1):
        return 2 * aligned(_CHANNEL_BYTES * weight.shape[axis])
    return 0
