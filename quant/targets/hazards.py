"""Uses of operators that a runtime refuses or, worse, gets wrong without a word."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from quantscope.quant.operators.runtimes import Release, first_runtime, release_text
from quantscope.quant.operators.table import facts_of, is_grouped
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.targets.target import Target
from quantscope.schema.dtypes import DType


class Objection(NamedTuple):
    is_silent: bool  # wrong numbers rather than an error
    text: str  # a clause: "TFLite Micro refuses hybrid kernels"


_Where = Callable[[Target], bool]


def _everywhere(_target: Target) -> bool:
    return True


def _micro(target: Target) -> bool:
    return target.is_micro


def _tflite(target: Target) -> bool:
    return target.release is not None


def _not_litert(target: Target) -> bool:
    return _micro(target) or _tflite(target)


def _before(*release: int) -> _Where:
    first: Release = release
    return lambda target: target.release is not None and target.release < first


@dataclass(frozen=True)
class Hazard:
    kinds: str
    what: str
    applies: Callable[[Use], object]
    refused: _Where = lambda _target: False
    wrong: _Where = lambda _target: False


def _scales(use: Use) -> int:
    return len(use.weight.scale) if use.weight else 0


def _weights_are(use: Use, dtype: DType) -> bool:
    return use.weight is not None and use.weight.dtype is dtype


def _int4(activation: DType | None = None) -> Callable[[Use], bool]:
    return lambda use: _weights_are(use, DType.INT4) and activation in (None, use.activation)


def _in(*dtypes: DType) -> Callable[[Use], bool]:
    return lambda use: use.activation in dtypes


def _has_wrong_axis(use: Use) -> bool:
    return use.weight is not None and use.weight.axis not in (None, facts_of(use.operator).axis)


def _is_unfit_for_blocks(use: Use) -> bool:
    weight, tensor = use.weight, use.operator.input(1)
    if not weight or not weight.block or not tensor:
        return False
    return not use.is_hybrid or weight.dtype is not DType.INT4 or tensor.shape[0] < 4


_CONVS = "CONV_2D DEPTHWISE_CONV_2D"
_RECURRENT = "RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN LSTM BIDIRECTIONAL_SEQUENCE_LSTM"

# The first row that applies speaks.
HAZARDS = (
    Hazard(
        f"{_CONVS} FULLY_CONNECTED BATCH_MATMUL SVDF",
        "hybrid kernels",
        lambda use: use.is_hybrid,
        refused=_micro,
    ),
    Hazard("UNIDIRECTIONAL_SEQUENCE_LSTM", "a hybrid LSTM", lambda use: use.is_hybrid, wrong=_micro),
    Hazard(
        f"{_CONVS} FULLY_CONNECTED TRANSPOSE_CONV",
        "scales along that axis",
        _has_wrong_axis,
        wrong=_everywhere,
    ),
    Hazard(
        f"{_RECURRENT} UNIDIRECTIONAL_SEQUENCE_LSTM SVDF GATHER",
        "per-channel weights here",
        lambda use: _scales(use) > 1,
        wrong=_everywhere,
    ),
    Hazard(
        "DEPTHWISE_CONV_2D",
        "a hybrid depthwise convolution with one scale",
        lambda use: use.is_hybrid and _scales(use) == 1 and use.operator.outputs[0].shape[-1:] != (1,),
        wrong=_everywhere,
    ),
    Hazard(
        "CONV_2D",
        "a hybrid grouped convolution with one scale",
        # The kernel takes equal scales for a single one.
        lambda use: (
            use.is_hybrid and is_grouped(use.operator) and use.weight and len(set(use.weight.scale)) == 1
        ),
        refused=lambda target: not _tflite(target),
        wrong=_tflite,
    ),
    Hazard(
        "FULLY_CONNECTED",
        "hybrid weights with a zero point",
        lambda use: (
            use.is_hybrid and _weights_are(use, DType.INT8) and use.weight and use.weight.zero_point.any()
        ),
        refused=lambda target: not _tflite(target),
        wrong=_tflite,
    ),
    Hazard("FULLY_CONNECTED", "blockwise weights of this kind", _is_unfit_for_blocks, refused=_everywhere),
    Hazard(
        "FULLY_CONNECTED",
        "per-channel hybrid dense weights",
        lambda use: use.is_hybrid and _scales(use) > 1,
        wrong=_before(2, 17),
    ),
    Hazard("BATCH_MATMUL", "per-channel matrix products", lambda use: _scales(use) > 1, wrong=_not_litert),
    Hazard(
        "TRANSPOSE_CONV", "a hybrid transposed convolution", lambda use: use.is_hybrid, refused=_not_litert
    ),
    Hazard("CONV_2D FULLY_CONNECTED", "int4 weights with float input", _int4(DType.FLOAT32), wrong=_tflite),
    Hazard("CONV_2D FULLY_CONNECTED", "int4 weights with int16 input", _int4(DType.INT16), wrong=_not_litert),
    Hazard("DEPTHWISE_CONV_2D", "int4 weights with float input", _int4(DType.FLOAT32), refused=_everywhere),
    Hazard("DEPTHWISE_CONV_2D", "int4 weights with int16 input", _int4(DType.INT16), wrong=_everywhere),
    Hazard(
        "FULLY_CONNECTED",
        "per-channel int4 dense weights",
        lambda use: _weights_are(use, DType.INT4) and _scales(use) > 1,
        wrong=_not_litert,
    ),
    Hazard(
        f"TRANSPOSE_CONV BATCH_MATMUL {_RECURRENT} UNIDIRECTIONAL_SEQUENCE_LSTM SVDF",
        "int4 weights here",
        _int4(),
        refused=_everywhere,
    ),
    Hazard("DEQUANTIZE", "float16", _in(DType.FLOAT16), refused=_micro),
    Hazard("DEQUANTIZE", "int4 behind DEQUANTIZE", _in(DType.INT4), refused=_micro),
    Hazard(
        "DEQUANTIZE",
        "blockwise weights behind DEQUANTIZE",
        lambda use: any(e and e.block for e in use.inputs),
        refused=_everywhere,
    ),
    Hazard(
        "DEQUANTIZE",
        "per-channel weights behind DEQUANTIZE",
        lambda use: any(e and len(e.scale) > 1 for e in use.inputs),
        wrong=_micro,
    ),
    Hazard(
        "QUANTIZE",
        "a conversion from int8 to int16",
        lambda use: use.activation is DType.INT8 and use.result is DType.INT16,
        refused=_tflite,
    ),
    Hazard(
        "QUANTIZE",
        "a conversion between uint8 and int16",
        lambda use: {use.activation, use.result} == {DType.UINT8, DType.INT16},
        refused=_everywhere,
    ),
    Hazard("GELU TILE SUM", "its int16 form", _in(DType.INT16), refused=_tflite),
    Hazard("EXP LOG SQRT", "its integer forms", _in(DType.INT8, DType.INT16), refused=_micro),
    Hazard(
        "GATHER GATHER_ND MIRROR_PAD RESIZE_BILINEAR REDUCE_MAX REDUCE_MIN SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND",
        "its int16 form",
        _in(DType.INT16),
        refused=_micro,
    ),
    Hazard(
        "RELU6",
        "an output scale that differs from the input's",
        lambda use: list(use.inputs) != list(use.outputs),
        wrong=_micro,
    ),
)
_BY_KIND = defaultdict(list)
for _hazard in HAZARDS:
    for _kind in _hazard.kinds.split():
        _BY_KIND[_kind].append(_hazard)


def objection(target: Target, use: Use, version: int | None = None) -> Objection | None:
    """Why `target` cannot be trusted with `use`. `version` is what a file declares; by default, what is due."""
    if target.release:
        version = version or operator_version(use)
        first = first_runtime(use.kind, version)
        if first and first > target.release:
            needs = f"which needs TFLite {release_text(first[:2])}"
            return Objection(False, f"{target.label} refuses {use.kind} version {version}, {needs}")
    for hazard in _BY_KIND.get(use.kind, ()):
        if hazard.refused(target) and hazard.applies(use):
            return Objection(False, f"{target.label} refuses {hazard.what}")
        if hazard.wrong(target) and hazard.applies(use):
            return Objection(True, f"{target.label} computes wrong numbers for {hazard.what}")
    return None
