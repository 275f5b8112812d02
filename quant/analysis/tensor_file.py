"""A tensor as a `.npy` file, written a stretch at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np

from quantscope.quant.analysis.stored import Stored
from quantscope.quant.base import text
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.sparse import dense_values
from quantscope.quant.numerics.values import float_constant, stored_values
from quantscope.schema.dtypes import Array
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Tensor
from quantscope.schema.output import staged

Column = Literal["Value", "After", "Code"]  # of `Stored.columns`
_STRETCH = 2**20
_ABSENCES = {"After": "it does not change", "Code": "it is not quantized"}


def write_npy(
    tensor: Tensor, stored: Stored, column: Column, path: Path, progress: Progress = SILENT
) -> None:
    """`tensor` is the model's. An activation's values are in `stored` alone."""
    shape, read = _reader(tensor, stored, column)
    size = int(np.prod(shape))
    with staged(path) as draft, draft.open("wb") as stream:
        for start in range(0, size, _STRETCH):
            progress.report("Saving the tensor", start / size)
            values = read(start, min(size, start + _STRETCH))
            if not start:
                header = np.lib.format.header_data_from_array_1_0(values) | {"shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
            stream.write(values.tobytes())


def _reader(
    tensor: Tensor, stored: Stored, column: Column
) -> tuple[tuple[int, ...], Callable[[int, int], Array]]:
    name = text.elided(tensor.label)
    if stored.values.sparsity and stored.values.stored_size:
        if (dense := dense_values(stored.values)) is None:
            raise QuantscopeError(f'"{name}" is sparse, and its indices do not add up.')
        tensor = float_constant(tensor.name, dense)
        stored = Stored(tensor)
    if not stored.values.stored_size:
        raise QuantscopeError(f'"{name}" holds no numbers in this file.')
    tensor = tensor if tensor.data else stored.values
    if column not in stored.columns(tensor, 0, 1):
        raise QuantscopeError(f'"{name}" has no such values, since {_ABSENCES[column]}.')

    def read(start: int, stop: int) -> Array:
        if column == "Value" and not tensor.is_quantized and not tensor.sparsity:
            return stored_values(tensor, start, stop)  # in its own type, and before any equalization
        return stored.columns(tensor, start, stop)[column]

    return tuple(map(int, stored.values.shape)), read
