"""A model as objects joined by references. It knows no wire format: writers assign file indices.

A model is not changed once it is built, so threads share it freely and its tensors and operators
serve as dictionary keys. A rewrite builds a new one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from quantscope.schema.dtypes import Array, DType
from quantscope.schema.sources import FileSpan, OpenFile, Source

MODEL_METADATA = "TFLITE_METADATA"  # the entry in which a model describes its inputs and outputs
MEMORY_PLAN = "OfflineMemoryAllocation"  # the entry that gives tensors their places in Micro's arena
COMPOSITE = "STABLEHLO_COMPOSITE"
MODEL_PART = "TFLiteModel"  # the kind of a bundle's parts that are models
NODE_ATTRIBUTES = "Attributes"  # the name of every GraphDef operator's options


class _Unnamed(str):
    __slots__ = ()


# Reads as "", but lets a writer tell a name that was absent from one that was empty.
UNNAMED: str = _Unnamed()


@dataclass(frozen=True, slots=True)
class ScaleTensors:
    """Blockwise or multi-axis quantization, whose parameters are tensors that no operator reads."""

    kind: Literal["blockwise", "multi-axis"]
    scales: Tensor | None
    zero_points: Tensor | None
    block_size: int
    dimensions: tuple[int, ...] | None = None  # blockwise: the block's shape; multi-axis: the axes


@dataclass(slots=True, eq=False)
class Quantization:
    """`real = scale * (stored - zero_point)`, with one pair per index of `axis` or one for all."""

    scale: Array | None = None
    zero_point: Array | None = None
    axis: int = 0
    minimum: Array | None = None
    maximum: Array | None = None
    details: ScaleTensors | bytes | None = None  # overrides the rest; bytes are a custom scheme's


@dataclass(frozen=True, slots=True, eq=False)
class SparseDimension:
    format: int
    dense_size: int
    segments: Array | None
    indices: Array | None


@dataclass(frozen=True, slots=True, eq=False)
class Sparsity:
    traversal_order: tuple[int, ...] | None
    block_map: tuple[int, ...] | None
    dimensions: tuple[SparseDimension, ...]


@dataclass(frozen=True, slots=True)
class VariantSubtype:
    shape: tuple[int, ...] | None
    dtype: DType
    has_rank: bool


@dataclass(slots=True, eq=False, repr=False)
class Tensor:
    name: str
    dtype: DType
    shape: tuple[int, ...]
    data: Source | None = None
    quantization: Quantization | None = None
    shape_signature: tuple[int, ...] | None = None  # -1 marks a dynamic dimension
    is_variable: bool = False
    has_rank: bool = False
    sparsity: Sparsity | None = None
    variants: tuple[VariantSubtype, ...] = ()
    external_buffer: int = 0

    # Filled in by the Subgraph that takes the tensor.
    subgraph: Subgraph = field(init=False)
    index: int = field(init=False)
    producer: Operator | None = field(init=False)
    consumers: list[Operator] = field(init=False)  # each once, in execution order

    @property
    def size(self) -> int:
        """Elements according to the shape."""
        return math.prod(self.shape)

    @property
    def stored_size(self) -> int:
        """Elements that `data` holds, fewer than `size` if sparse; 0 if they cannot be read as numbers."""
        if self.data is None or self.dtype.numpy is None or (self.shape and min(self.shape) < 0):
            return 0
        held = self.data.nbytes * 8 // self.dtype.bits
        if self.sparsity:
            return held
        size = self.size
        return size if size <= held else 0

    @property
    def is_quantized(self) -> bool:
        parameters = self.quantization
        if parameters is None or self.dtype in (DType.FLOAT32, DType.FLOAT16):
            return False
        return parameters.details is not None or (parameters.scale is not None and len(parameters.scale) > 0)

    @property
    def label(self) -> str:
        return self.name or f"tensor {self.index}"

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r} {self.dtype.label}{list(self.shape)}>"


@dataclass(frozen=True, slots=True)
class Options:
    """An operator's options: the name of their table, and each field under its snake_case name."""

    table: str
    fields: tuple[tuple[str, Any], ...] = ()  # values are numbers, text, tuples or None

    def replace(self, **changes: Any) -> Options:
        return Options(self.table, tuple((dict(self.fields) | changes).items()))


@dataclass(slots=True, eq=False, repr=False)
class Operator:
    kind: str  # "CONV_2D"; "CUSTOM" goes with `custom_code`
    inputs: list[Tensor | None]  # None is an omitted optional input
    outputs: list[Tensor]
    options: Options | None = None
    version: int = 1
    custom_code: str = UNNAMED
    custom_options: Source | None = None
    custom_options_format: int = 0
    intermediates: tuple[Tensor, ...] = ()
    mutating_inputs: tuple[bool, ...] | None = None
    debug_index: int = -1

    # Filled in by the Subgraph that takes the operator.
    subgraph: Subgraph = field(init=False)
    index: int = field(init=False)

    @property
    def code(self) -> str:
        """What a runtime finds its kernel by."""
        return self.custom_code if self.kind == "CUSTOM" and self.custom_code else self.kind

    @property
    def composite_name(self) -> str:
        """Such as `odml.rms_norm`; empty for any other operator."""
        return (self.option("name") or "") if self.kind == COMPOSITE else ""

    @property
    def label(self) -> str:
        return self.composite_name or self.code

    def input(self, slot: int) -> Tensor | None:
        return self.inputs[slot] if slot < len(self.inputs) else None

    def option(self, name: str, default: Any = None) -> Any:
        for key, value in self.options.fields if self.options else ():
            if key == name:
                return value
        return default

    @property
    def called_subgraphs(self) -> dict[str, int]:
        """The subgraphs that it runs, by role: `{"cond": 1, "body": 2}`."""
        called: dict[str, int] = {}
        if not self.options or self.options.table == NODE_ATTRIBUTES:
            return called
        for name, value in self.options.fields:
            if name == "subgraph" or name.endswith("_subgraph_index"):
                called[name.removesuffix("_subgraph_index")] = value
            elif name in ("branch_subgraph_indices", "called_computations"):
                called |= {f"branch {number}": index for number, index in enumerate(value or ())}
        return called

    def __repr__(self) -> str:
        return f"<Operator {self.label} v{self.version}>"


@dataclass(slots=True, eq=False, repr=False)
class Subgraph:
    """Takes ownership of its tensors and operators, and links them."""

    name: str
    tensors: list[Tensor]
    operators: list[Operator]  # in execution order
    inputs: list[Tensor]
    outputs: list[Tensor]
    debug_index: int = -1

    index: int = field(init=False)  # filled in by the Model

    def __post_init__(self) -> None:
        for index, tensor in enumerate(self.tensors):
            tensor.subgraph, tensor.index, tensor.producer, tensor.consumers = self, index, None, []
        for index, operator in enumerate(self.operators):
            operator.subgraph, operator.index = self, index
            for read in operator.inputs:
                if read is not None and (not read.consumers or read.consumers[-1] is not operator):
                    read.consumers.append(operator)
            for written in operator.outputs:
                written.producer = operator

    @property
    def label(self) -> str:
        return self.name or f"subgraph {self.index}"


@dataclass(frozen=True, slots=True, eq=False)
class Signature:
    key: str
    subgraph: Subgraph
    inputs: tuple[tuple[str, Tensor], ...]
    outputs: tuple[tuple[str, Tensor], ...]


@dataclass(frozen=True, slots=True)
class Metadata:
    name: str
    data: Source | None


@dataclass(frozen=True, slots=True)
class PackedFile:
    """A label or vocabulary file in the zip that trails a model. Its name is text, never a path to open."""

    name: str
    content: bytes = field(repr=False)
    modified: tuple[int, int, int, int, int, int] = (1980, 1, 1, 0, 0, 0)
    compression: int = 0


@dataclass(frozen=True, slots=True)
class ExternalBuffer:
    """A slice of another file. We carry the reference along and never open that file."""

    id: int
    group: int
    offset: int
    length: int
    packing: str


@dataclass(frozen=True, slots=True, eq=False)
class Part:
    """A section of a `.litertlm`, or an entry of a `.task`. Its name is text, never a path to open."""

    name: str  # unique in the file; within an inner bundle, it starts with that one's
    kind: str
    data: FileSpan  # as stored
    items: tuple[tuple[str, str], ...] = ()  # what the header says about it
    parts: tuple[Part, ...] = ()  # of an inner bundle
    compression: int | None = 0  # the zip's method; None if it is encrypted
    checksum: int | None = None

    def walk(self) -> Iterator[Part]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True, eq=False)
class Bundle:
    """The file that a model came in. Writing the model writes all the other parts around it."""

    format: Literal["litertlm", "task"]
    whole: FileSpan
    parts: tuple[Part, ...]
    opened: Part

    @property
    def label(self) -> str:
        return "LiteRT-LM bundle" if self.format == "litertlm" else "MediaPipe bundle"

    @property
    def models(self) -> list[Part]:
        return [part for part in self.walk() if part.kind == MODEL_PART]

    def walk(self) -> Iterator[Part]:
        return (each for part in self.parts for each in part.walk())


@dataclass(slots=True, eq=False, repr=False)
class Model:
    subgraphs: list[Subgraph]
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[Metadata] = field(default_factory=list)
    packed_files: list[PackedFile] = field(default_factory=list)
    description: str = UNNAMED
    format: Literal["tflite", "graphdef"] = "tflite"
    version: int = 3
    unnamed_metadata: list[Source | None] = field(default_factory=list)
    external_groups: list[str] = field(default_factory=list)
    external_buffers: list[ExternalBuffer] = field(default_factory=list)
    frozen_graph: object = None  # a GraphDef is written from its own nodes; `subgraphs` is a view of them

    file: OpenFile | None = None  # None for a model built in memory
    bundle: Bundle | None = None
    warnings: list[str] = field(default_factory=list)
    unknown_parts: list[str] = field(default_factory=list)  # from a newer schema; writing would lose them

    def __post_init__(self) -> None:
        for index, subgraph in enumerate(self.subgraphs):
            subgraph.index = index

    @property
    def stored(self) -> FileSpan | None:
        """Its own bytes on disk: a whole file, or a part of a bundle."""
        if not self.file:
            return None
        return self.bundle.opened.data if self.bundle else FileSpan(self.file, 0, self.file.size)

    def tensors(self) -> Iterator[Tensor]:
        return (tensor for subgraph in self.subgraphs for tensor in subgraph.tensors)

    def operators(self) -> Iterator[Operator]:
        return (operator for subgraph in self.subgraphs for operator in subgraph.operators)

    def outermost_subgraphs(self) -> list[Subgraph]:
        """Those that callers feed, and that no operator calls."""
        called = {index for operator in self.operators() for index in operator.called_subgraphs.values()}
        entries = [signature.subgraph for signature in self.signatures] or self.subgraphs[:1]
        return [subgraph for subgraph in dict.fromkeys(entries) if subgraph.index not in called]

    def decompositions(self) -> dict[Subgraph, Operator]:
        """The subgraphs that only spell out a composite operator, each with the first such operator."""
        found: dict[int, Operator] = {}
        others = {0, *(signature.subgraph.index for signature in self.signatures)}
        for operator in self.operators() if len(self.subgraphs) > 1 else ():
            for index in operator.called_subgraphs.values():
                found.setdefault(index, operator) if operator.kind == COMPOSITE else others.add(index)
        only = found.keys() - others
        return {subgraph: found[subgraph.index] for subgraph in self.subgraphs if subgraph.index in only}

    def own_subgraphs(self) -> list[Subgraph]:
        """Without the decompositions: a composite is listed and counted as the one operator that it is."""
        hidden = self.decompositions()
        return [subgraph for subgraph in self.subgraphs if subgraph not in hidden]

    def metadata_named(self, name: str) -> Source | None:
        return next((entry.data for entry in self.metadata if entry.name == name), None)

    def dismantle(self) -> None:
        """Only for a model that nobody else has. It is then freed at once.

        Otherwise its cycles wait for Python's collector, which stops every thread, the window's too.
        """
        for subgraph in self.subgraphs:
            for tensor in subgraph.tensors:
                tensor.producer, tensor.consumers = None, []
            subgraph.tensors, subgraph.operators, subgraph.inputs, subgraph.outputs = [], [], [], []
