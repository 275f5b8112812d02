"""Lays a model out as a `.tflite` file without reading any weight, so its size is known beforehand."""

from collections.abc import Callable

import numpy as np

from quantscope.schema.dtypes import Array
from quantscope.schema.errors import ModelError
from quantscope.schema.model import (
    Metadata,
    Model,
    Operator,
    Options,
    Quantization,
    ScaleTensors,
    Signature,
    Sparsity,
    Subgraph,
    Tensor,
)
from quantscope.schema.sources import InMemory, Source, total_size
from quantscope.schema.tflite import tables
from quantscope.schema.tflite.encoder import ALIGNMENT, Encoder
from quantscope.schema.tflite.options import operator_code, write_options
from quantscope.schema.tflite.packed import write_trailer

FLATBUFFER_LIMIT = 2**31 - 1
_BUFFER_LOCATION = Metadata("buffer_location", InMemory(b"outside flatbuffers"))
_LARGEST_OLD_CODE = 127
# By type and not by its letter, which for int32 is another on Windows.
_SPARSE_INDEX_TAGS = {np.dtype(code): tag for tag, code in tables.SPARSE_INDEX_CODES.items()}


def lay_out_tflite(
    model: Model, inline_limit: int = FLATBUFFER_LIMIT, check: Callable[[], object] = lambda: None
) -> list[Source]:
    """The file as consecutive pieces. Beyond `inline_limit` bytes, weights follow the flatbuffer."""
    if model.unknown_parts:
        raise ModelError(
            f"The model uses a newer format than Quantscope knows ({', '.join(model.unknown_parts)}), and "
            "writing it would lose that. Update Quantscope and ai-edge-litert."
        )
    custom_options = (operator.custom_options for operator in model.operators())
    large = list(dict.fromkeys(filter(None, (*(tensor.data for tensor in model.tensors()), *custom_options))))
    pieces = _Writer(model, {}, check).pieces() if total_size(large) <= inline_limit else None
    if pieces is None or total_size(pieces) > inline_limit:
        pieces = _with_data_outside(model, large, check)
    return [*pieces, InMemory(write_trailer(model.packed_files, total_size(pieces)))]


def _with_data_outside(model: Model, large: list[Source], check: Callable[[], object]) -> list[Source]:
    # The flatbuffer's size does not depend on the offsets in it, so a first pass can measure it.
    end = total_size(_Writer(model, dict.fromkeys(large, ALIGNMENT), check).pieces())
    offsets: dict[Source, int] = {}
    following: list[Source] = []
    for source in large:
        padding = -source.nbytes % ALIGNMENT
        offsets[source] = end
        following += [source, InMemory(bytes(padding))]
        end += source.nbytes + padding
    return _Writer(model, offsets, check).pieces() + following


class _Writer:
    def __init__(self, model: Model, outside: dict[Source, int], check: Callable[[], object]) -> None:
        self._model, self._check = model, check
        self._outside = outside
        self._encoder = Encoder()
        self._buffers: dict[Source | None, int] = {None: 0}
        self._codes: dict[tuple[str, str, int], int] = {}
        self._options: dict[Options | None, tuple[int, int, int]] = {None: (0, 0, 0)}
        self._parameters: dict[Quantization | None, int] = {None: 0}

    def pieces(self) -> list[Source]:
        model, encoder = self._model, self._encoder
        # This entry describes a file's layout, not the model.
        metadata = [entry for entry in model.metadata if entry.name != _BUFFER_LOCATION.name]
        metadata += [_BUFFER_LOCATION] if self._outside else []
        for source in (
            *(t.data for t in model.tensors()),
            *(m.data for m in metadata),
            *model.unnamed_metadata,
        ):
            if source is None or source.nbytes:
                self._buffers.setdefault(source, len(self._buffers))
        buffers = self._buffer_list()
        subgraphs = encoder.tables([self._subgraph(subgraph) for subgraph in model.subgraphs])
        codes = encoder.tables([self._code(*code) for code in self._codes])
        entries = [
            encoder.table(tables.METADATA, encoder.text(m.name), self._buffer(m.data)) for m in metadata
        ]
        groups = [encoder.table(tables.EXTERNAL_GROUP, encoder.text(name)) for name in model.external_groups]
        external = [
            encoder.table(tables.EXTERNAL_BUFFER, b.id, b.group, b.offset, b.length, encoder.text(b.packing))
            for b in model.external_buffers
        ]
        root = encoder.table(
            tables.MODEL,
            model.version,
            codes,
            subgraphs,
            encoder.text(model.description),
            buffers,
            encoder.scalars([self._buffer(source) for source in model.unnamed_metadata] or None),
            self._optional_list(entries),
            self._optional_list([self._signature(signature) for signature in model.signatures]),
            self._optional_list(groups),
            self._optional_list(external),
        )
        return encoder.finish(root, tables.IDENTIFIER)

    def _optional_list(self, handles: list[int]) -> int:
        return self._encoder.tables(handles) if handles else 0

    def _buffer(self, source: Source | None) -> int:
        # Empty data maps to buffer 0: a vector of length 0 would make a constant that fails to load.
        return self._buffers.get(source, 0)

    def _buffer_list(self) -> int:
        # Data first, so that it ends up last and a reader finds all the tables in a few pages.
        places = [self._place(source) for source in reversed(self._buffers)]
        return self._encoder.tables(
            [self._encoder.table(tables.BUFFER, *place) for place in reversed(places)]
        )

    def _place(self, source: Source | None) -> tuple[int, int, int]:
        """The inline vector, or else the offset and size."""
        if source is None:
            return 0, 0, 0
        if self._outside and source in self._outside:
            return 0, self._outside[source], source.nbytes
        return self._encoder.lazy_bytes(source), 0, 0

    def _code(self, kind: str, custom_code: str, version: int) -> int:
        code = operator_code(kind)
        name = self._encoder.text(custom_code)
        return self._encoder.table(tables.OPERATOR_CODE, min(code, _LARGEST_OLD_CODE), name, version, code)

    def _subgraph(self, subgraph: Subgraph) -> int:
        encoder = self._encoder
        return encoder.table(
            tables.SUBGRAPH,
            encoder.tables([self._tensor(tensor) for tensor in subgraph.tensors]),
            encoder.scalars([tensor.index for tensor in subgraph.inputs]),
            encoder.scalars([tensor.index for tensor in subgraph.outputs]),
            encoder.tables([self._operator(operator) for operator in subgraph.operators]),
            encoder.text(subgraph.name),
            subgraph.debug_index,
        )

    def _tensor(self, tensor: Tensor) -> int:
        self._check()
        encoder = self._encoder
        if tensor.quantization is not None and tensor.quantization not in self._parameters:
            self._parameters[tensor.quantization] = self._quantization(tensor.quantization)
        variants = self._variants(tensor) if tensor.variants else []
        return encoder.table(
            tables.TENSOR,
            encoder.scalars(tensor.shape),
            tensor.dtype,
            self._buffer(tensor.data),
            encoder.text(tensor.name),
            self._parameters[tensor.quantization],
            tensor.is_variable,
            self._sparsity(tensor.sparsity) if tensor.sparsity else 0,
            encoder.scalars(tensor.shape_signature),
            tensor.has_rank,
            self._optional_list(variants),
            tensor.external_buffer,
        )

    def _variants(self, tensor: Tensor) -> list[int]:
        encoder = self._encoder
        return [
            encoder.table(tables.VARIANT, encoder.scalars(variant.shape), variant.dtype, variant.has_rank)
            for variant in tensor.variants
        ]

    def _quantization(self, parameters: Quantization) -> int:
        encoder = self._encoder
        return encoder.table(
            tables.QUANTIZATION,
            encoder.array(parameters.minimum, "f"),
            encoder.array(parameters.maximum, "f"),
            encoder.array(parameters.scale, "f"),
            encoder.array(parameters.zero_point, "q"),
            *self._details(parameters.details),
            parameters.axis,
        )

    def _details(self, details: ScaleTensors | bytes | None) -> tuple[int, int]:
        encoder = self._encoder
        if details is None:
            return 0, 0
        if isinstance(details, bytes):
            content = encoder.lazy_bytes(InMemory(details))
            return tables.CUSTOM_DETAILS, encoder.table(tables.CUSTOM_QUANTIZATION, content)
        tag = tables.BLOCKWISE_DETAILS if details.kind == "blockwise" else tables.MULTI_AXIS_DETAILS
        return tag, encoder.table(
            tables.SCALE_TENSORS,
            details.scales.index if details.scales else -1,
            details.zero_points.index if details.zero_points else -1,
            details.block_size,
            encoder.scalars(details.dimensions),
        )

    def _sparsity(self, sparsity: Sparsity) -> int:
        encoder = self._encoder
        dimensions = [
            encoder.table(
                tables.SPARSE_DIMENSION,
                dimension.format,
                dimension.dense_size,
                *self._sparse_indices(dimension.segments),
                *self._sparse_indices(dimension.indices),
            )
            for dimension in sparsity.dimensions
        ]
        return encoder.table(
            tables.SPARSITY,
            encoder.scalars(sparsity.traversal_order),
            encoder.scalars(sparsity.block_map),
            self._optional_list(dimensions),
        )

    def _sparse_indices(self, values: Array | None) -> tuple[int, int]:
        if values is None:
            return 0, 0
        tag = _SPARSE_INDEX_TAGS[values.dtype]
        vector = self._encoder.array(values, tables.SPARSE_INDEX_CODES[tag])
        return tag, self._encoder.table(tables.SPARSE_INDICES, vector)

    def _operator(self, operator: Operator) -> int:
        self._check()
        encoder = self._encoder
        if operator.options is not None and operator.options not in self._options:
            self._options[operator.options] = write_options(encoder, operator.options)
        tag, second_tag, options = self._options[operator.options]
        custom, custom_offset, custom_size = self._place(operator.custom_options)
        return encoder.table(
            tables.OPERATOR,
            self._codes.setdefault((operator.kind, operator.custom_code, operator.version), len(self._codes)),
            encoder.scalars([tensor.index if tensor else -1 for tensor in operator.inputs]),
            encoder.scalars([tensor.index for tensor in operator.outputs]),
            tag,
            options if tag else 0,
            custom,
            operator.custom_options_format,
            encoder.scalars(operator.mutating_inputs, "?"),
            encoder.scalars([tensor.index for tensor in operator.intermediates] or None),
            custom_offset,
            custom_size,
            second_tag,
            options if second_tag else 0,
            operator.debug_index,
        )

    def _signature(self, signature: Signature) -> int:
        encoder = self._encoder
        inputs, outputs = (
            encoder.tables([encoder.table(tables.TENSOR_MAP, encoder.text(name), t.index) for name, t in end])
            for end in (signature.inputs, signature.outputs)
        )
        key = encoder.text(signature.key)
        return encoder.table(tables.SIGNATURE, inputs, outputs, key, 0, signature.subgraph.index)
