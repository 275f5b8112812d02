"""The oldest runtime from which on all can be trusted with a model.

Operator versions alone promise too much: some encodings have no version of their own, so an older release
loads them and computes the wrong numbers.
"""

from collections.abc import Hashable

from quantscope.quant.operators.runtimes import needed_runtime, parse_release
from quantscope.quant.operators.use import Use
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.tflite import LAST_MINOR, REGRESSIONS, tflite
from quantscope.schema.model import Model, Operator


def oldest_runtime(model: Model) -> str | None:
    """Such as `TFLite 2.14`, or `LiteRT` if no TFLite release will do. None if the operators are unknown."""
    if not (needed := needed_runtime(model)):
        return None
    major, minor, _ = parse_release(needed)
    uses = map(Use.of, {_form(operator): operator for operator in model.operators()}.values())
    doubtful = [use for use in uses if not LITERT.violation(use, use.operator.version)]
    for spoilt in REGRESSIONS:
        if (major, minor) < (2, spoilt) and any(
            tflite(2, spoilt).violation(u, u.operator.version) for u in doubtful
        ):
            major, minor = 2, spoilt
    first = tflite(major, minor)
    later = range(minor + 1 if major == 2 else 0, LAST_MINOR + 1)
    for target in (first, *(tflite(2, n) for n in later)):
        doubtful = [use for use in doubtful if target.violation(use, use.operator.version)]
        if not doubtful:
            return target.label
    return LITERT.label


def _form(operator: Operator) -> Hashable:
    """Operators of one form get the same kernel, so a large model needs few checks."""
    form: list[Hashable] = [operator.kind, operator.version, operator.options]
    for tensor in (*operator.inputs, *operator.outputs):
        scale = tensor.quantization.scale if tensor and tensor.quantization else None
        form.append(tensor and (tensor.dtype, tensor.shape, scale is not None and len(scale)))
    return tuple(form)
