"""Where on the picture a detector's anchors lie, as far as the graph shows it."""

import numpy as np

from quantscope.quant.analysis.outputs import RESHAPING
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

_IN_PLACE = (*RESHAPING, "SOFTMAX", "LOGISTIC", "QUANTIZE", "DEQUANTIZE")


def anchor_cells(scores: Tensor, width: int) -> Array | None:
    """For each row of `width` scores, the corners of its cell in its head's grid, as fractions.

    The anchors' sizes are not in the file, but each head is a map of the picture, flattened row by row.
    """
    found = []
    for head in _heads(scores):
        if len(head.shape) != 4 or head.shape[0] != 1 or head.shape[3] % width or not head.size:
            return None
        rows, columns = head.shape[1:3]
        y, x = np.indices((rows, columns)).reshape(2, -1)
        corners = np.column_stack([x / columns, y / rows, (x + 1) / columns, (y + 1) / rows])
        found.append(np.repeat(corners, head.shape[3] // width, axis=0))
    return np.concatenate(found) if found else None


def _heads(tensor: Tensor) -> list[Tensor]:
    """The tensors that were flattened and joined into it, in order."""
    while tensor.producer and tensor.producer.kind in _IN_PLACE and (source := tensor.producer.input(0)):
        if source.producer and source.producer.index >= tensor.producer.index:
            break
        tensor = source
    joining = tensor.producer
    if joining and joining.kind == "CONCATENATION":
        axis = joining.option("axis", 0) % len(tensor.shape)
        if np.prod(tensor.shape[:axis]) == 1:
            return [head for part in joining.inputs if part for head in _heads(part)]
    return [tensor]
