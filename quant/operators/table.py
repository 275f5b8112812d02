"""One row of facts for each operator that we can quantize. A new operator is a new row."""

from dataclasses import dataclass
from enum import Enum, auto

from quantscope.quant.operators import lstm
from quantscope.schema.model import Operator, Tensor


class Scale(Enum):
    """Where the scale of an integer operator's outputs comes from."""

    CALIBRATED = auto()
    FIXED = auto()  # the kernel dictates it
    OF_INPUT = auto()  # every output has the input's
    SHARED = auto()  # calibrated, and every input must have it too
    NONE = auto()  # the outputs are indices, shapes or truth values


@dataclass(frozen=True)
class Integer:
    """An operator's integer kernels, by operator version; None where there is no kernel."""

    int8: int | None
    int16: int | None
    scale: Scale = Scale.CALIBRATED
    inputs: tuple[int, ...] | None = (0,)  # those that hold activations; None for all
    fixed: tuple[float, int] = (0.0, 0)  # the int8 output's scale and zero point; int16 has 1/32768 and 0
    options: tuple[tuple[str, object], ...] = ()  # what the int16 kernel needs set
    outputs: int | None = None  # how many hold activations, if indices follow them
    is_symmetric: bool = False  # the kernel writes code 0 for zero
    becomes: tuple[str, float] | None = None  # a safer operator that takes its place, and its constant

    def results(self, operator: Operator) -> list[Tensor]:
        return [] if self.scale is Scale.NONE else operator.outputs[: self.outputs]

    def slots(self, operator: Operator) -> list[int]:
        listed = range(len(operator.inputs)) if self.inputs is None else self.inputs
        return [slot for slot in listed if operator.input(slot)]


@dataclass(frozen=True)
class Hybrid:
    """Versions of the kernel with float activations and int8 weights, in each scheme."""

    updated: int
    previous: int | None
    # Convolutions show the updated scheme by scales per channel, the others by `asymmetric_quantize_inputs`.
    per_channel: bool = False


@dataclass(frozen=True)
class Facts:
    integer: Integer | None = None
    weights: tuple[int, ...] = ()
    axis: int | None = None  # of the weight's output channels
    bias: int | None = None
    hybrid: Hybrid | None = None
    is_lookup: bool = False  # copies rows out of its weight, so int8 passes straight through
    options_table: str = ""  # to create if the file has none and we must set an option
    input_names: tuple[str, ...] = ()
    states: tuple[int, ...] = ()  # the variables of an integer recurrent kernel


def _span(first: int, last: int) -> tuple[int, ...]:
    return tuple(range(first, last + 1))


def _rows(kinds: str, integer: Integer, options_table: str = "") -> dict[str, Facts]:
    return dict.fromkeys(kinds.split(), Facts(integer, options_table=options_table))


def _recurrent(
    table: str,
    weights: tuple[int, ...],
    hybrid: Hybrid,
    names: tuple[str, ...],
    integer: Integer | None = None,
    states: tuple[int, ...] = (),
) -> Facts:
    return Facts(
        integer, weights, hybrid=hybrid, options_table=table, input_names=("input", *names), states=states
    )


def _both_ways(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{way} {name}" for way in ("forward", "backward") for name in names)


_GATES = tuple(lstm.GATES)
_LSTM_NAMES = (
    *(f"{source} to {gate}" for source in ("input", "recurrent") for gate in _GATES),
    *(f"cell to {gate}" for gate in _GATES if gate != "cell"),
    *(f"{gate} bias" for gate in _GATES),
    "projection",
    "projection bias",
)
_LSTM_STATES = ("output state", "cell state")
_ONE_WAY_NAMES = (*_LSTM_NAMES, *_LSTM_STATES, *(f"{gate} norm" for gate in _GATES))
_LSTM_STATE_SLOTS = (lstm.OUTPUT_STATE, lstm.CELL_STATE)
_LSTM_WEIGHTS = (*_span(1, 11), 16)
_RNN_NAMES = ("weights", "recurrent weights", "bias", "state")
_CONV_NAMES = ("input", "filter", "bias")
_FREE_SCALES = (("pot_scale_int16", False),)
_SAME, _SHARED = Scale.OF_INPUT, Scale.SHARED
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"

TABLE: dict[str, Facts] = {
    "CONV_2D": Facts(Integer(3, 4), (1,), 0, 2, Hybrid(5, 2, per_channel=True), input_names=_CONV_NAMES),
    "DEPTHWISE_CONV_2D": Facts(
        Integer(3, 5), (1,), 3, 2, Hybrid(6, None, per_channel=True), input_names=_CONV_NAMES
    ),
    "FULLY_CONNECTED": Facts(
        Integer(4, 7), (1,), 0, 2, Hybrid(9, 3), False, "FullyConnectedOptions", ("input", "weights", "bias")
    ),
    "TRANSPOSE_CONV": Facts(
        Integer(2, 2, inputs=(2,)), (1,), 0, 3, input_names=("output shape", "filter", "input", "bias")
    ),
    "BATCH_MATMUL": Facts(
        Integer(2, 3, inputs=(0, 1)), (1,), hybrid=Hybrid(4, 1), options_table="BatchMatMulOptions"
    ),
    "CONV_3D": Facts(weights=(1,), input_names=_CONV_NAMES),
    "CONV_3D_TRANSPOSE": Facts(weights=(1,), input_names=("output shape", "filter", "input", "bias")),
    "GATHER": Facts(Integer(2, 4, _SAME), (0,), is_lookup=True, input_names=("table", "indices")),
    "EMBEDDING_LOOKUP": Facts(
        Integer(3, None, _SAME, (1,)), (1,), is_lookup=True, input_names=("ids", "table")
    ),
    "SVDF": _recurrent(
        "SVDFOptions",
        (1, 2),
        Hybrid(4, 2),
        ("feature weights", "time weights", "bias", "state"),
        Integer(3, None),
        (4,),
    ),
    "RNN": _recurrent("RNNOptions", (1, 2), Hybrid(3, 2), _RNN_NAMES),
    "UNIDIRECTIONAL_SEQUENCE_RNN": _recurrent("SequenceRNNOptions", (1, 2), Hybrid(3, 2), _RNN_NAMES),
    "BIDIRECTIONAL_SEQUENCE_RNN": _recurrent(
        "BidirectionalSequenceRNNOptions", (1, 2, 5, 6, 10, 11), Hybrid(3, 2), _both_ways(_RNN_NAMES)
    ),
    "LSTM": _recurrent(
        "LSTMOptions", _LSTM_WEIGHTS, Hybrid(4, 3), _ONE_WAY_NAMES, Integer(3, None), _LSTM_STATE_SLOTS
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _recurrent(
        "UnidirectionalSequenceLSTMOptions",
        _LSTM_WEIGHTS,
        Hybrid(3, 2),
        _ONE_WAY_NAMES,
        Integer(1, None),
        _LSTM_STATE_SLOTS,
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": _recurrent(
        "BidirectionalSequenceLSTMOptions",
        (*_LSTM_WEIGHTS, *_span(18, 28), 33, *_span(40, 47)),
        Hybrid(3, 3),
        _both_ways(_LSTM_NAMES) + _both_ways(_LSTM_STATES),
    ),
    **_rows("ADD", Integer(2, 3, inputs=(0, 1), options=_FREE_SCALES), "AddOptions"),
    **_rows("SUB", Integer(2, 5, inputs=(0, 1), options=_FREE_SCALES), "SubOptions"),
    **_rows("MUL", Integer(2, 4, inputs=(0, 1)), "MulOptions"),
    **_rows("DIV", Integer(1, 1, inputs=(0, 1))),
    # Its own kernel negates codes, so a value that saturates at the lowest one keeps its sign.
    **_rows("NEG", Integer(2, 4, becomes=("MUL", -1))),
    **_rows("SQUARED_DIFFERENCE", Integer(2, None, inputs=(0, 1))),
    **_rows("PRELU", Integer(1, None, inputs=(0, 1))),
    **_rows("HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1 ELU", Integer(1, None)),
    **_rows("RELU RELU6 ABS RSQRT MEAN", Integer(2, 3)),
    **_rows("LEAKY_RELU", Integer(1, 2)),
    **_rows("GELU EXP LOG SQRT REDUCE_PROD SUM", Integer(2, 2)),
    **_rows("SOFTMAX LOGISTIC", Integer(2, 3, Scale.FIXED, fixed=(1 / 256, -128))),
    **_rows("TANH", Integer(2, 3, Scale.FIXED, fixed=(1 / 128, 0))),
    **_rows("L2_NORMALIZATION", Integer(2, None, Scale.FIXED, fixed=(1 / 128, 0))),
    **_rows("LOG_SOFTMAX", Integer(2, None, Scale.FIXED, fixed=(1 / 16, 127))),
    **_rows("AVERAGE_POOL_2D MAX_POOL_2D PAD MIRROR_PAD REDUCE_MAX REDUCE_MIN", Integer(2, 3, _SAME)),
    **_rows("RESHAPE SQUEEZE EXPAND_DIMS", Integer(1, 1, _SAME)),
    **_rows("TRANSPOSE", Integer(2, 5, _SAME)),
    **_rows("SLICE UNPACK RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", Integer(2, 4, _SAME)),
    **_rows("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", Integer(2, 4, _SAME)),
    **_rows("STRIDED_SLICE SPLIT_V", Integer(2, 2, _SAME)),
    **_rows("SPACE_TO_DEPTH DEPTH_TO_SPACE", Integer(2, None, _SAME)),
    **_rows("REVERSE_V2 BROADCAST_TO GATHER_ND TILE", Integer(3, 3, _SAME)),
    **_rows("FILL", Integer(3, 3, _SAME, (1,))),
    **_rows("SCATTER_ND", Integer(1, None, _SAME, (1,))),
    **_rows("SPLIT", Integer(2, 4, _SAME, (1,))),
    **_rows("TOPK_V2", Integer(2, 3, _SAME, outputs=1)),
    **_rows("REVERSE_SEQUENCE", Integer(None, 1, _SAME)),
    **_rows("STABLEHLO_GATHER", Integer(1, 1, _SAME)),
    **_rows("DYNAMIC_UPDATE_SLICE", Integer(1, 4, _SHARED, (0, 1))),
    **_rows("MATRIX_DIAG", Integer(1, 1, _SHARED, is_symmetric=True)),
    **_rows("HASHTABLE_LOOKUP", Integer(1, 1, _SHARED, (2,), outputs=1, is_symmetric=True)),
    **_rows(
        "MATRIX_SET_DIAG STABLEHLO_PAD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", Integer(1, 1, _SHARED, (0, 1))
    ),
    **_rows("DILATE", Integer(1, 1, _SHARED, (0, 2))),
    **_rows("ONE_HOT", Integer(1, None, _SHARED, (2, 3))),
    **_rows("SPARSE_TO_DENSE", Integer(3, None, _SHARED, (2, 3))),
    **_rows("READ_VARIABLE", Integer(1, 1, inputs=())),
    **_rows("ASSIGN_VARIABLE", Integer(1, 1, Scale.NONE, (1,))),
    **_rows("PADV2", Integer(2, 3, _SHARED, (0, 2))),
    **_rows("CONCATENATION PACK", Integer(2, 3, _SHARED, None)),
    **_rows("MAXIMUM MINIMUM", Integer(2, 4, _SHARED, None)),
    **_rows("SELECT SELECT_V2", Integer(1, 1, _SHARED, (1, 2))),
    **_rows("ARG_MAX ARG_MIN", Integer(2, None, Scale.NONE)),
    **_rows(COMPARISONS, Integer(2, None, Scale.NONE, (0, 1))),
    **_rows("SHAPE RANK", Integer(1, 1, Scale.NONE)),
}
_NO_FACTS = Facts()


def facts_of(operator: Operator) -> Facts:
    return TABLE.get(operator.kind, _NO_FACTS)


def bias_of(operator: Operator) -> Tensor | None:
    slot = facts_of(operator).bias
    return None if slot is None else operator.input(slot)


def keeps_scale(operator: Operator) -> bool:
    """Whether its integer kernel only moves, picks or averages codes."""
    integer = facts_of(operator).integer
    return integer is not None and integer.scale in (Scale.OF_INPUT, Scale.SHARED)


def input_name(operator: Operator, slot: int) -> str:
    names = facts_of(operator).input_names
    return names[slot] if slot < len(names) else f"input {slot}"


def is_grouped(operator: Operator) -> bool:
    data, weight = operator.input(0), operator.input(1)
    if operator.kind != "CONV_2D" or not data or not weight or not len(data.shape) == len(weight.shape) == 4:
        return False
    return data.shape[3] > weight.shape[3]


def weight_axis(operator: Operator, rank: int) -> int:
    """Where the output channels lie in a weight of this rank."""
    if operator.kind == "BATCH_MATMUL":
        return max(rank - (2 if operator.option("adj_y") else 1), 0)
    return facts_of(operator).axis or 0
