"""Follows an input to the tables that it indexes."""

from quantscope.schema.dtypes import DType
from quantscope.schema.model import Model, Operator, Tensor

_KEEPS_VALUES = ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "STRIDED_SLICE", "SLICE", "SPLIT")
_INTEGERS = (DType.INT32, DType.INT64)


def smallest_table(model: Model, start: Tensor) -> int | None:
    """Rows of the smallest table that the tensor's values reach as indices."""
    tables, seen, waiting = [], {start}, [start]
    while waiting:
        tensor = waiting.pop()
        for reader in tensor.consumers:
            if (rows := _rows_indexed(reader, tensor)) is not None:
                tables.append(rows)
                continue
            onward = [
                result
                for result in reader.outputs
                if (reader.kind in _KEEPS_VALUES and tensor is reader.input(0))
                or (tensor.dtype in _INTEGERS and result.dtype in _INTEGERS and reader.kind != "SHAPE")
            ]
            for index in reader.called_subgraphs.values():
                if 0 <= index < len(model.subgraphs):  # a branch's selector is not passed on
                    passed = zip(reader.inputs[::-1], model.subgraphs[index].inputs[::-1], strict=False)
                    onward += [inner for outer, inner in passed if outer is tensor]
            waiting += set(onward) - seen
            seen.update(onward)
    return min((rows for rows in tables if rows > 0), default=None)


def _rows_indexed(reader: Operator, indices: Tensor) -> int | None:
    table, given = reader.input(0), reader.input(1)
    if reader.kind == "EMBEDDING_LOOKUP":
        table, given = given, table
    if given is not indices or table is None or not table.shape:
        return None
    if reader.kind in ("GATHER", "EMBEDDING_LOOKUP"):
        return int(table.shape[reader.option("axis", 0) % len(table.shape)])
    if reader.kind == "GATHER_ND":
        return min(table.shape[: indices.shape[-1] if indices.shape else 1], default=None)
    return None
