"""Turns each training-time annotation into the integer tensor that it stood for."""

from collections.abc import Mapping

import numpy as np

from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import INT8_ACTIVATION, INT16
from quantscope.quant.numerics.values import float_constant
from quantscope.quant.operators.use import Use
from quantscope.quant.operators.versions import operator_version
from quantscope.quant.plan.draft import Draft
from quantscope.quant.plan.plan import Kernel, OperatorDecision, TensorDecision
from quantscope.quant.plan.qat import QatNode
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor


def qat_encoding(annotation: QatNode) -> Encoding | None:
    """The annotation's own grid in int8, or its range in symmetric int16. None if it must stay as it is."""
    operator, grid = annotation.operator, annotation.grid
    if len(grid.scale) > 1:
        return None
    coded = operator.inputs[0] if operator.kind == "DEQUANTIZE" else operator.outputs[0]
    assert coded is not None
    if operator.kind != "FAKE_QUANT" and not _is_half_of_a_pair(coded):
        return grid  # real integer kernels, or the caller, are on the other side
    if grid.dtype is DType.INT16 and not grid.zero_point.any():
        return grid
    if annotation.width == 16:
        return INT16.fit(*annotation.range)
    # A grid of fewer bits starts at int8's lowest code, so that only its upper end needs clipping.
    shift = 128 + grid.codes[0] if annotation.bits < 8 else 0 if grid.dtype is DType.INT8 else 128
    return INT8_ACTIVATION.exactly(float(grid.scale[0]), int(grid.zero_point[0]) - shift)


def plan_qat_node(
    draft: Draft, annotation: QatNode, held: Mapping[Tensor, Encoding]
) -> dict[Tensor, Encoding]:
    """The operator disappears if its input is already as it asks. Returns what now exists as integers."""
    operator, encoding = annotation.operator, qat_encoding(annotation)
    source, result = operator.inputs[0], operator.outputs[0]
    if encoding is None or source is None:
        return {}
    if operator.kind == "DEQUANTIZE":
        # No kernel of ours reads uint8, and it has to pass through float to reach int16.
        if encoding.dtype not in (DType.INT8, DType.INT16):
            return {}
        draft.operators[operator] = OperatorDecision("its readers take the integers directly", "bypassed")
    else:
        decision = _conversion(annotation, encoding, held.get(source))
        if decision.kernel == "unchanged":
            return {}
        draft.operators[operator] = decision
    is_new = operator.kind == "FAKE_QUANT" or encoding != annotation.grid
    draft.tensors[result] = TensorDecision(
        f"{encoding.label}, as {annotation.label} asks", encoding if is_new else None
    )
    return {result: encoding}


def _conversion(annotation: QatNode, encoding: Encoding, arriving: Encoding | None) -> OperatorDecision:
    operator = annotation.operator
    kernel: Kernel = "int8" if encoding.dtype.bits == 8 else "int16"
    (least,), (greatest,) = encoding.limits
    low, high = annotation.range
    # Saturation does the annotation's clipping only at an end where the type stops too.
    slack = 1.5 * float(max(encoding.scale[0], annotation.grid.scale[0]))
    for kind, limit, beyond in (("MINIMUM", high, greatest - high), ("MAXIMUM", low, low - least)):
        if beyond > slack:
            version = operator_version(Use(Operator(kind, [], []), [encoding] * 2, [encoding]))
            bound = {1: float_constant(f"{operator.outputs[0].name}_limit", np.array(limit))}
            reason = f"becomes {kind}, since {encoding.label} reaches beyond its range"
            return OperatorDecision(
                reason, kernel, {0: encoding, 1: encoding}, version, constants=bound, kind=kind
            )
    if arriving == encoding:
        return OperatorDecision("its input is already on its grid", "bypassed")
    if arriving is None and operator.kind == "QUANTIZE" and encoding == annotation.grid:
        return OperatorDecision("it quantizes already")
    version = operator_version(Use.conversion(arriving or encoding, encoding))
    reads = {0: arriving} if arriving else {}
    return OperatorDecision("becomes a real QUANTIZE", kernel, reads, version, kind="QUANTIZE")


def _is_half_of_a_pair(coded: Tensor) -> bool:
    producer = coded.producer
    if producer is None or producer.kind != "QUANTIZE" or coded in coded.subgraph.outputs:
        return False
    is_from_float = (source := producer.input(0)) is not None and source.dtype is DType.FLOAT32
    return is_from_float and all(reader.kind == "DEQUANTIZE" for reader in coded.consumers)
