"""TensorFlow's element types, shapes, constants and attributes in the terms of our model."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quantscope.schema import limits
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import damaged
from quantscope.schema.graphdef.messages import as_text
from quantscope.schema.sources import InMemory, Source

Shape = tuple[int, ...] | None  # None is an unknown rank, and -1 an unknown dimension
_REFERENCE_OFFSET = 100  # the type of a reference to a variable
_LONGEST_SHOWN_TEXT = 4096


class ElementType(NamedTuple):
    name: str
    dtype: DType
    list_field: str = ""  # where a constant without `content` lists its values
    listed_as: str = ""


_TYPES = {
    1: ElementType("float32", DType.FLOAT32, "float_val", "f4"),
    2: ElementType("float64", DType.FLOAT64, "double_val", "f8"),
    3: ElementType("int32", DType.INT32, "int_val", "i4"),
    4: ElementType("uint8", DType.UINT8, "int_val", "u1"),
    5: ElementType("int16", DType.INT16, "int_val", "i2"),
    6: ElementType("int8", DType.INT8, "int_val", "i1"),
    7: ElementType("string", DType.STRING),
    8: ElementType("complex64", DType.COMPLEX64, "scomplex_val", "f4"),
    9: ElementType("int64", DType.INT64, "int64_val", "i8"),
    10: ElementType("bool", DType.BOOL, "bool_val", "?"),
    11: ElementType("qint8", DType.INT8, "int_val", "i1"),
    12: ElementType("quint8", DType.UINT8, "int_val", "u1"),
    13: ElementType("qint32", DType.INT32, "int_val", "i4"),
    14: ElementType("bfloat16", DType.BFLOAT16, "half_val", "u2"),
    15: ElementType("qint16", DType.INT16, "int_val", "i2"),
    16: ElementType("quint16", DType.UINT16, "int_val", "u2"),
    17: ElementType("uint16", DType.UINT16, "int_val", "u2"),
    18: ElementType("complex128", DType.COMPLEX128, "dcomplex_val", "f8"),
    19: ElementType("float16", DType.FLOAT16, "half_val", "u2"),
    20: ElementType("resource", DType.RESOURCE),
    21: ElementType("variant", DType.VARIANT),
    22: ElementType("uint32", DType.UINT32, "uint32_val", "u4"),
    23: ElementType("uint64", DType.UINT64, "uint64_val", "u8"),
}
TYPE_CODES = {element.name: code for code, element in _TYPES.items()}


def element_type(code: int) -> ElementType:
    return (
        _TYPES.get(code) or _TYPES.get(code - _REFERENCE_OFFSET) or ElementType(f"type {code}", DType.UNKNOWN)
    )


def dtype_named(name: object) -> DType:
    return _TYPES[TYPE_CODES[name]].dtype if name in TYPE_CODES else DType.UNKNOWN


@dataclass(frozen=True, slots=True)
class Filled:
    """A constant that lists only its first values: the last one repeats to the end."""

    listed: bytes
    width: int
    nbytes: int

    def read(self, start: int, stop: int) -> Array:
        listed = np.frombuffer(self.listed, np.uint8)
        first = max(start, len(listed))
        if stop <= first:
            return listed[start:stop]
        skipped = first % self.width
        repeats = self.listed[-self.width :] * ((skipped + stop - first) // self.width + 1)
        return np.concatenate([listed[start:], np.frombuffer(repeats, np.uint8, stop - first, skipped)])


class Constant(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    data: Source


def read_shape(shape: Any) -> Shape:
    limits.check(len(shape.dim), limits.RANK, "dimensions in one tensor")
    return None if shape.unknown_rank else tuple(max(-1, dimension.size) for dimension in shape.dim)


def read_constant(name: str, tensor: Any, content: Source | None) -> Constant:
    """`content` is the tensor's own field of that name, if it was left in the file."""
    element, shape = element_type(tensor.dtype), read_shape(tensor.shape)
    if shape is None or -1 in shape:
        raise damaged(f"the constant {name!r} has no definite shape")
    content = content or InMemory(tensor.content or b"".join(tensor.string_val))
    if not element.list_field:
        return Constant(element.dtype, shape, content)
    nbytes = element.dtype.nbytes(math.prod(shape))
    if content.nbytes not in (0, nbytes):
        raise damaged(f"the constant {name!r} holds {content.nbytes:,} bytes, but its shape needs {nbytes:,}")
    if content.nbytes != nbytes:
        width = element.dtype.nbytes(1)
        listed = np.array(getattr(tensor, element.list_field)[:]).astype(element.listed_as).tobytes()
        listed = listed[: min(nbytes, len(listed) // width * width)] or bytes(width)
        content = InMemory(listed) if len(listed) == nbytes else Filled(listed, width, nbytes)
    return Constant(element.dtype, shape, content)


def read_attribute(value: Any) -> Any:
    """A number, text or a tuple. A type is its name; a shape is a `Shape`."""
    for field, content in value.ListFields():
        if field.name != "list":
            return _read_single(field.name, content)
        return tuple(_read_single(kind.name, item) for kind, items in content.ListFields() for item in items)
    return None


def _read_single(kind: str, content: Any) -> Any:
    if isinstance(content, bytes):
        return as_text(content) if len(content) <= _LONGEST_SHOWN_TEXT else f"{len(content):,} bytes"
    if kind == "type":
        return element_type(content).name
    if kind == "shape":
        return read_shape(content)
    if kind == "tensor":
        return f"{element_type(content.dtype).name}{list(read_shape(content.shape) or ())}"
    return as_text(content.name) if kind == "func" else content
