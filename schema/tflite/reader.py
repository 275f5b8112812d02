"""Reads a `.tflite` file's structure. Weights stay in the file until somebody asks for them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from quantscope.schema import limits
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import damaged
from quantscope.schema.model import (
    ExternalBuffer,
    Metadata,
    Model,
    Operator,
    Quantization,
    ScaleTensors,
    Signature,
    SparseDimension,
    Sparsity,
    Subgraph,
    Tensor,
    VariantSubtype,
)
from quantscope.schema.sources import FileSpan, Source
from quantscope.schema.tflite import tables
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.options import operator_kind, read_options
from quantscope.schema.tflite.packed import read_trailer

_Item = TypeVar("_Item")
_DTYPES = {int(dtype): dtype for dtype in DType if dtype is not DType.UNKNOWN}
_NO_PARAMETERS = Quantization()


def read_tflite(whole: FileSpan) -> Model:
    """`whole` is a file, or a part of a bundle."""
    return _Reader(whole).model()


def _pick(items: Sequence[_Item], index: int, what: str) -> _Item:
    if not 0 <= index < len(items):
        raise damaged(f"it refers to {what} {index} but has {len(items)}")
    return items[index]


class _Reader:
    def __init__(self, whole: FileSpan) -> None:
        self._whole = whole
        self._decoder = Decoder(whole)
        self._buffers: list[Source | None] = []
        self._codes: list[tuple[str, str, int]] = []
        self._tensor_count = self._operator_count = 0
        self._details: list[tuple[Tensor, int, int]] = []

    def model(self) -> Model:
        decoder = self._decoder
        version, codes, graphs, description, buffers, unnamed, metadata, signatures, groups, external = (
            decoder.table(decoder.root(), tables.MODEL)
        )
        self._codes = [
            (operator_kind(max(old_code, code)), decoder.text(custom_code), operator_version)
            for old_code, custom_code, operator_version, code in decoder.tables(codes, tables.OPERATOR_CODE)
        ]
        # Runtimes ignore data in buffer 0.
        stored = [
            self._span(data, offset, size, "weights")
            for data, offset, size in decoder.tables(buffers, tables.BUFFER)
        ]
        self._buffers = [None, *stored[1:]]
        positions = decoder.positions(graphs)
        limits.check(len(positions), limits.SUBGRAPHS, "subgraphs")
        if not positions:
            raise damaged("it holds no graph")
        subgraphs = [self._subgraph(position) for position in positions]
        model = Model(
            subgraphs,
            [self._signature(fields, subgraphs) for fields in decoder.tables(signatures, tables.SIGNATURE)],
            [
                Metadata(decoder.text(name), _pick(self._buffers, buffer, "buffer"))
                for name, buffer in decoder.tables(metadata, tables.METADATA)
            ],
            description=decoder.text(description),
            version=version,
            unnamed_metadata=[_pick(self._buffers, i, "buffer") for i in decoder.scalars(unnamed) or ()],
            external_groups=[decoder.text(name) for (name,) in decoder.tables(groups, tables.EXTERNAL_GROUP)],
            external_buffers=[
                ExternalBuffer(number, group, offset, length, decoder.text(packing))
                for number, group, offset, length, packing in decoder.tables(external, tables.EXTERNAL_BUFFER)
            ],
            file=self._whole.file,
        )
        model.packed_files, stray_bytes = read_trailer(self._whole, decoder.extent)
        model.unknown_parts = sorted(decoder.unknown)
        model.warnings = _warnings(model, stray_bytes)
        return model

    def _span(self, vector: int, offset: int, size: int, part: str) -> Source | None:
        if offset <= 1:  # 1 is the converter's placeholder
            offset, size = vector + 4, self._decoder.count(vector)
        if not size:
            return None
        self._decoder.claim(offset, size, part)
        return FileSpan(self._whole.file, self._whole.offset + offset, size)

    def _subgraph(self, position: int) -> Subgraph:
        decoder = self._decoder
        tensor_list, inputs, outputs, operator_list, name, debug = decoder.table(position, tables.SUBGRAPH)
        tensor_positions, operator_positions = (
            decoder.positions(tensor_list),
            decoder.positions(operator_list),
        )
        self._tensor_count += len(tensor_positions)
        self._operator_count += len(operator_positions)
        limits.check(self._tensor_count, limits.TENSORS, "tensors")
        limits.check(self._operator_count, limits.OPERATORS, "operators")
        tensors = [self._tensor(entry) for entry in tensor_positions]
        while self._details:
            self._attach_details(*self._details.pop(), tensors)
        return Subgraph(
            decoder.text(name),
            tensors,
            [self._operator(entry, tensors) for entry in operator_positions],
            self._tensors(inputs, tensors),
            self._tensors(outputs, tensors),
            debug,
        )

    def _tensors(self, position: int, tensors: list[Tensor]) -> list[Tensor]:
        return [_pick(tensors, index, "tensor") for index in self._decoder.scalars(position) or ()]

    def _tensor(self, position: int) -> Tensor:
        decoder = self._decoder
        shape, dtype, buffer, name, parameters, variable, sparsity, signature, ranked, variants, external = (
            decoder.table(position, tables.TENSOR)
        )
        tensor = Tensor(
            decoder.text(name),
            self._dtype(dtype),
            self._shape(shape) or (),
            _pick(self._buffers, buffer, "buffer"),
            None,
            self._shape(signature),
            variable,
            ranked,
            self._sparsity(sparsity) if sparsity else None,
            self._variants(variants) if variants else (),
            external,
        )
        if parameters:
            fields = decoder.table(parameters, tables.QUANTIZATION)
            tensor.quantization = self._quantization(fields, tensor) if any(fields) else _NO_PARAMETERS
        return tensor

    def _shape(self, position: int) -> tuple[int, ...] | None:
        shape = self._decoder.scalars(position)
        if shape and len(shape) > limits.RANK:
            limits.check(len(shape), limits.RANK, "dimensions in one tensor")
        return shape

    def _dtype(self, code: int) -> DType:
        if code not in _DTYPES:
            self._decoder.unknown.add(f"tensor type {code}")
        return _DTYPES.get(code, DType.UNKNOWN)

    def _variants(self, position: int) -> tuple[VariantSubtype, ...]:
        return tuple(
            VariantSubtype(self._shape(shape), self._dtype(dtype), has_rank)
            for shape, dtype, has_rank in self._decoder.tables(position, tables.VARIANT)
        )

    def _quantization(self, fields: list[Any], tensor: Tensor) -> Quantization:
        minimum, maximum, scale, zero_point, tag, details, axis = fields
        if tag and details:  # they may name tensors that are not read yet
            self._details.append((tensor, tag, details))
        array = self._decoder.array
        return Quantization(
            array(scale, "f"), array(zero_point, "q"), axis, array(minimum, "f"), array(maximum, "f")
        )

    def _attach_details(self, tensor: Tensor, tag: int, position: int, tensors: list[Tensor]) -> None:
        decoder = self._decoder
        details: ScaleTensors | bytes = b""
        if tag == tables.CUSTOM_DETAILS:
            details = decoder.content(*decoder.table(position, tables.CUSTOM_QUANTIZATION))
        elif tag in (tables.BLOCKWISE_DETAILS, tables.MULTI_AXIS_DETAILS):
            *indices, block_size, dimensions = decoder.table(position, tables.SCALE_TENSORS)
            scales, zero_points = (None if i == -1 else _pick(tensors, i, "tensor") for i in indices)
            kind: Literal["blockwise", "multi-axis"]
            kind = "blockwise" if tag == tables.BLOCKWISE_DETAILS else "multi-axis"
            details = ScaleTensors(kind, scales, zero_points, block_size, self._shape(dimensions))
        else:
            decoder.unknown.add(f"quantization scheme {tag}")
        tensor.quantization = replace(tensor.quantization or _NO_PARAMETERS, details=details)

    def _sparsity(self, position: int) -> Sparsity:
        decoder = self._decoder
        order, block_map, dimensions = decoder.table(position, tables.SPARSITY)
        return Sparsity(
            decoder.scalars(order),
            decoder.scalars(block_map),
            tuple(
                SparseDimension(form, size, self._sparse_indices(*rest[:2]), self._sparse_indices(*rest[2:]))
                for form, size, *rest in decoder.tables(dimensions, tables.SPARSE_DIMENSION)
            ),
        )

    def _sparse_indices(self, tag: int, position: int) -> Array | None:
        if not tag or not position:
            return None
        if tag not in tables.SPARSE_INDEX_CODES:
            self._decoder.unknown.add(f"sparse index type {tag}")
            return None
        (values,) = self._decoder.table(position, tables.SPARSE_INDICES)
        return self._decoder.array(values, tables.SPARSE_INDEX_CODES[tag])

    def _operator(self, position: int, tensors: list[Tensor]) -> Operator:
        decoder = self._decoder
        code, inputs, outputs, tag, options, custom, custom_format, mutating, intermediates, *rest = (
            decoder.table(position, tables.OPERATOR)
        )
        custom_offset, custom_size, second_tag, second_options, debug = rest
        kind, custom_code, version = _pick(self._codes, code, "operator code")
        return Operator(
            kind,
            [None if i == -1 else _pick(tensors, i, "tensor") for i in decoder.scalars(inputs) or ()],
            self._tensors(outputs, tensors),
            read_options(decoder, "BuiltinOptions2", second_tag, second_options)
            if second_tag
            else read_options(decoder, "BuiltinOptions", tag, options),
            version,
            custom_code,
            self._span(custom, custom_offset, custom_size, "custom options"),
            custom_format,
            tuple(self._tensors(intermediates, tensors)) if intermediates else (),
            decoder.scalars(mutating, "?"),
            debug,
        )

    def _signature(self, fields: list[Any], subgraphs: list[Subgraph]) -> Signature:
        *ends, key, _deprecated_tag, index = fields
        subgraph = _pick(subgraphs, index, "subgraph")
        inputs, outputs = (
            tuple(
                (self._decoder.text(name), _pick(subgraph.tensors, tensor, "tensor"))
                for name, tensor in self._decoder.tables(end, tables.TENSOR_MAP)
            )
            for end in ends
        )
        return Signature(self._decoder.text(key), subgraph, inputs, outputs)


def _warnings(model: Model, stray_bytes: int) -> list[str]:
    warnings = []
    if model.unknown_parts:
        warnings.append(
            f"The file uses a newer format than Quantscope knows ({', '.join(model.unknown_parts)}). "
            "It can be inspected, but not exported."
        )
    elif stray_bytes:
        warnings.append(
            f"{stray_bytes:,} bytes after the model are no part of it; an export leaves them out."
        )
    if model.version != 3:
        warnings.append(f"The file has schema version {model.version}; runtimes load only version 3.")
    if model.external_buffers:
        warnings.append(
            "Some weights are stored outside the model. They are neither shown nor quantized, and an "
            "export keeps the references."
        )
    return warnings
