"""A GATHER of whole rows as an EMBEDDING_LOOKUP, which takes only a flat list of int32 ids."""

from collections.abc import Callable

import numpy as np

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Operator, Tensor
from quantscope.schema.sources import InMemory
from quantscope.schema.tflite.options import default_options


def as_embedding_lookup(
    table: Tensor, ids: Tensor, result: Tensor, version: int, name: Callable[[str], str]
) -> tuple[list[Operator], list[Tensor]]:
    """The operators in order, and the tensors that they add. `name` makes a free name from a suffix."""
    operators: list[Operator] = []
    added: list[Tensor] = []
    is_dynamic, width = -1 in (ids.shape_signature or ()), table.shape[1]

    def constant(suffix: str, *values: int) -> Tensor:
        data = InMemory(np.array(values, np.int32).tobytes())
        added.append(Tensor(name(suffix), DType.INT32, (len(values),), data))
        return added[-1]

    def made(suffix: str, dtype: DType, shape: tuple[int, ...], varies: bool = False) -> Tensor:
        added.append(Tensor(name(suffix), dtype, shape, shape_signature=(-1, *shape[1:]) if varies else None))
        return added[-1]

    def apply(kind: str, inputs: list[Tensor | None], output: Tensor) -> Tensor:
        operators.append(Operator(kind, inputs, [output]))
        return output

    flat = ids
    if len(ids.shape) != 1:
        flat = apply("RESHAPE", [ids, constant("flat", -1)], made("ids", ids.dtype, (ids.size,), is_dynamic))
    if ids.dtype is not DType.INT32:
        flat = apply("CAST", [flat], made("int32_ids", DType.INT32, flat.shape, is_dynamic))
    rows = result if len(ids.shape) == 1 else made("rows", DType.FLOAT32, (ids.size, width), is_dynamic)
    operators.append(Operator("EMBEDDING_LOOKUP", [flat, table], [rows], None, version))
    if rows is result:
        return operators, added
    if is_dynamic:
        leading = apply("SHAPE", [ids], made("ids_shape", DType.INT32, (len(ids.shape),)))
        operators[-1].options = default_options("ShapeOptions").replace(out_type=int(DType.INT32))
        shape = made("shape", DType.INT32, (len(result.shape),))
        apply("CONCATENATION", [leading, constant("width", width)], shape)
        operators[-1].options = default_options("ConcatenationOptions")
    else:
        shape = constant("shape", *result.shape)
    apply("RESHAPE", [rows, shape], result)
    return operators, added
