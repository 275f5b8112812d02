"""Says why a plan leaves a model about as large as it was."""

from collections import Counter

from quantscope.quant.base import text
from quantscope.quant.plan.draft import Draft
from quantscope.quant.recipe.recipe import threshold
from quantscope.schema.dtypes import DType
from quantscope.schema.model import Tensor


def why_nothing(draft: Draft) -> str:
    weights = [tensor for tensor, decision in draft.tensors.items() if decision.is_weight]
    largest = max(weights, key=lambda tensor: tensor.size, default=None)
    coded = [tensor for tensor in draft.model.tensors() if tensor.is_quantized and tensor.data]
    if largest is None and any(tensor.is_quantized for tensor in draft.model.tensors()):
        return "the model is already quantized"
    if largest and draft.tensors[largest].code == "below-threshold" and _bytes(coded) > _bytes([largest]):
        kind = max(coded, key=lambda tensor: tensor.size).dtype.label
        return (
            f"the model is already quantized: its large weights are {kind}, and {_too_small(draft, largest)}"
        )
    if said := bulk_left_float(draft):
        return said
    if largest is None:
        return "the model has no float weights"
    reason = draft.tensors[largest].reason
    if draft.tensors[largest].code == "below-threshold":
        return _too_small(draft, largest)
    if Counter(draft.tensors[tensor].reason for tensor in weights)[reason] == len(weights) > 1:
        return f"for every weight, {reason}"
    return f'the largest weight, "{text.elided(largest.label)}", stays as it is ({reason})'


def bulk_left_float(draft: Draft) -> str:
    """Empty, unless most of the constants' bytes are large float ones that are no layer's weights."""
    constants = [tensor for tensor in draft.model.tensors() if tensor.data]
    left = [
        tensor
        for tensor in constants
        if tensor.dtype is DType.FLOAT32 and tensor.size >= max(1024, threshold(draft.recipe))
        if not (decision := draft.tensors.get(tensor)) or not (decision.is_weight or decision.encoding)
    ]
    if 2 * _bytes(left) <= _bytes(constants):
        return ""
    share = text.share(_bytes(left) / _bytes(constants))
    readers = sorted({reader.label for tensor in left for reader in tensor.consumers})
    if "ASSIGN_VARIABLE" in readers:
        return (
            f"{share} of its constants' bytes are the first values of variables, which stay float since the "
            "model can change them as it runs. Convert it with its variables frozen"
        )
    return (
        f"{share} of its constants' bytes are no layer's weights, and stay float for "
        f"{text.listed(readers) or 'no operator'}. The float16 mode may halve them"
    )


def _too_small(draft: Draft, largest: Tensor) -> str:
    elements, least = text.counted(largest.size, "element"), threshold(draft.recipe)
    return f"the largest float weight has {elements}, below the threshold of {least:,} (--min-elements)"


def _bytes(tensors: list[Tensor]) -> int:
    return sum(tensor.dtype.nbytes(tensor.size) for tensor in tensors if tensor.dtype.bits)
