"""How a file is laid out, which is no part of a Model. Our own writer gives none of these forms."""

from collections.abc import Iterator
from typing import Any

from quantscope.quant.targets.constraints import ANY, refuses
from quantscope.schema.model import Model
from quantscope.schema.tflite import tables
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.options import operator_kind


def _listed(model: Model, place: int, table: tables.Table) -> Iterator[tuple[Decoder, Any]]:
    """The tables in one of the root's lists."""
    if stored := model.stored:
        decoder = Decoder(stored)
        for fields in decoder.tables(decoder.table(decoder.root(), tables.MODEL)[place], table):
            yield decoder, fields


def unused_operators(model: Model) -> list[tuple[str, int]]:
    """The kinds and versions that the file only lists."""
    used = {(operator.kind, operator.version) for operator in model.operators()}
    codes = (fields for _, fields in _listed(model, 1, tables.OPERATOR_CODE))
    listed = ((operator_kind(max(old_code, code)), version) for old_code, _, version, code in codes)
    return [form for form in listed if form not in used]


def _names_an_empty_buffer(model: Model) -> bool:
    buffers = enumerate(_listed(model, 4, tables.BUFFER))
    empty = {
        n for n, (decoder, (data, offset, _)) in buffers if n and data and not offset + decoder.count(data)
    }
    graphs = _listed(model, 2, tables.SUBGRAPH) if empty else ()
    return any(
        buffer in empty and tensor.size and tensor.dtype.bits
        for subgraph, (decoder, (listed, *_)) in zip(model.subgraphs, graphs, strict=False)
        for tensor, (_, _, buffer, *_) in zip(
            subgraph.tensors, decoder.tables(listed, tables.TENSOR), strict=True
        )
    )


def _has_offsets(model: Model) -> bool:
    return any(offset > 1 and size for _, (_, offset, size) in _listed(model, 4, tables.BUFFER))


OFFSET_BUFFERS = (ANY, "buffers stored by offset, after the flatbuffer", _has_offsets)
INTERPRETER = (
    refuses(ANY, "a schema version other than 3", lambda model: model.version != 3),
    refuses(ANY, "a tensor whose buffer is present but empty", _names_an_empty_buffer),
)
