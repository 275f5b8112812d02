"""The tables that we read and write directly, because the generated bindings are too slow for them.

Fields stand in slot order. A slot beyond the last one here is from a newer schema.
"""

import struct
from functools import lru_cache
from typing import Any, NamedTuple

OFFSET = "@"  # a field that points at a table, a vector or a string


class Field(NamedTuple):
    name: str
    code: str = OFFSET  # otherwise a `struct` code
    default: Any = 0


class Table:
    def __init__(self, name: str, *fields: Field | str) -> None:
        self.name = name
        self.fields = tuple(Field(field) if isinstance(field, str) else field for field in fields)
        self.defaults = [field.default for field in self.fields]


@lru_cache(1024)
def vector_format(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")


MODEL = Table(
    "Model",
    Field("version", "I"),
    "operator_codes",
    "subgraphs",
    "description",
    "buffers",
    "metadata_buffer",
    "metadata",
    "signature_defs",
    "external_buffer_groups",
    "external_buffers",
)
OPERATOR_CODE = Table(
    "OperatorCode",
    Field("deprecated_builtin_code", "b"),
    "custom_code",
    Field("version", "i", 1),
    Field("builtin_code", "i"),
)
SUBGRAPH = Table(
    "SubGraph", "tensors", "inputs", "outputs", "operators", "name", Field("debug_metadata_index", "i", -1)
)
TENSOR = Table(
    "Tensor",
    "shape",
    Field("type", "b"),
    Field("buffer", "I"),
    "name",
    "quantization",
    Field("is_variable", "?", False),
    "sparsity",
    "shape_signature",
    Field("has_rank", "?", False),
    "variant_tensors",
    Field("external_buffer", "I"),
)
OPERATOR = Table(
    "Operator",
    Field("opcode_index", "I"),
    "inputs",
    "outputs",
    Field("builtin_options_type", "B"),
    "builtin_options",
    "custom_options",
    Field("custom_options_format", "b"),
    "mutating_variable_inputs",
    "intermediates",
    Field("large_custom_options_offset", "Q"),
    Field("large_custom_options_size", "Q"),
    Field("builtin_options_2_type", "B"),
    "builtin_options_2",
    Field("debug_metadata_index", "i", -1),
)
BUFFER = Table("Buffer", "data", Field("offset", "Q"), Field("size", "Q"))
QUANTIZATION = Table(
    "QuantizationParameters",
    "min",
    "max",
    "scale",
    "zero_point",
    Field("details_type", "B"),
    "details",
    Field("quantized_dimension", "i"),
)
CUSTOM_QUANTIZATION = Table("CustomQuantization", "custom")
SCALE_TENSORS = Table(  # BlockwiseQuantization and MultiAxisQuantization have the same slots
    "QuantizationDetails",
    Field("scales", "i"),
    Field("zero_points", "i"),
    Field("block_size", "i"),
    "dimensions",
)
SPARSITY = Table("SparsityParameters", "traversal_order", "block_map", "dim_metadata")
SPARSE_DIMENSION = Table(
    "DimensionMetadata",
    Field("format", "b"),
    Field("dense_size", "i"),
    Field("array_segments_type", "B"),
    "array_segments",
    Field("array_indices_type", "B"),
    "array_indices",
)
SPARSE_INDICES = Table("SparseIndexVector", "values")
VARIANT = Table("VariantSubType", "shape", Field("type", "b"), Field("has_rank", "?", False))
METADATA = Table("Metadata", "name", Field("buffer", "I"))
SIGNATURE = Table(
    "SignatureDef", "inputs", "outputs", "signature_key", "deprecated_tag", Field("subgraph_index", "I")
)
TENSOR_MAP = Table("TensorMap", "name", Field("tensor_index", "I"))
EXTERNAL_GROUP = Table("ExternalBufferGroup", "name")
EXTERNAL_BUFFER = Table(
    "ExternalBuffer",
    Field("id", "I"),
    Field("group", "I"),
    Field("offset", "Q"),
    Field("length", "Q"),
    "packing",
)

IDENTIFIER = b"TFL3"
CUSTOM_DETAILS, BLOCKWISE_DETAILS, MULTI_AXIS_DETAILS = 1, 2, 3
SPARSE_INDEX_CODES = {1: "i", 2: "H", 3: "B"}
