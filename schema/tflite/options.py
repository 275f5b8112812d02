"""Operator codes and option tables, learnt from LiteRT's generated bindings so that we copy no schema."""

import re
import struct
from functools import cache
from typing import Any, NamedTuple

from ai_edge_litert import schema_py_generated as bindings

from quantscope.schema.model import Options
from quantscope.schema.tflite.decoder import Decoder
from quantscope.schema.tflite.encoder import Encoder
from quantscope.schema.tflite.tables import OFFSET, Field, Table

_TEXT = "text"
_MOST_ATTRIBUTES = 20
_CODES = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
    "UOffsetTRelative": OFFSET,
}
_ENUM_OF_FIELD = {
    "fused_activation_function": "ActivationFunctionType",
    "padding": "Padding",
    "kernel_type": "LSTMKernelType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "mode": "MirrorPadMode",
    "combiner": "CombinerType",
    **dict.fromkeys(
        ("quantized_bias_type", "output_type", "out_type", "in_data_type", "out_data_type", "idx_out_type"),
        "TensorType",
    ),
}


@cache
def _enum_names(enum: str) -> dict[int, str]:
    return {value: name for name, value in vars(getattr(bindings, enum)).items() if isinstance(value, int)}


def operator_kind(code: int) -> str:
    return _enum_names("BuiltinOperator").get(code) or f"BUILTIN_{code}"


def operator_code(kind: str) -> int:
    code: int | None = getattr(bindings.BuiltinOperator, kind, None)
    return int(kind.removeprefix("BUILTIN_")) if code is None else code


def option_text(name: str, value: Any) -> str:
    """An option's value as the user knows it: `RELU6`, not 3."""
    if name in _ENUM_OF_FIELD and isinstance(value, int):
        return _enum_names(_ENUM_OF_FIELD[name]).get(value, str(value))
    if name == "composite_attributes" and value:
        return _attributes_text(bytes(value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(list(value) if isinstance(value, tuple) else value)


def _attributes_text(stored: bytes) -> str:
    """A composite's attributes are a FlexBuffers map. What is nested in it is not spelled out."""
    from flatbuffers import flexbuffers

    try:
        found = flexbuffers.GetRoot(stored).AsMap
        values = {found.Keys[n].AsKey: found.Values[n] for n in range(min(len(found), _MOST_ATTRIBUTES))}
        return ", ".join(
            f"{key} = {option_text('', v.Value) if v.IsNumeric or v.IsBool or v.IsString else '…'}"
            for key, v in values.items()
        )
    except (ValueError, TypeError, LookupError, struct.error):
        return f"{len(stored):,} bytes"


class _OptionTable(NamedTuple):
    table: Table
    elements: dict[str, str]  # for each field that points elsewhere: its vector's code, or _TEXT


class _SlotRecorder:
    """Stands in for a flatbuffer builder, to hear which slot, type and default a field has."""

    heard: tuple[int, str, Any]

    def __getattr__(self, method: str) -> Any:
        code = _CODES[method.removeprefix("Prepend").removesuffix("Slot")]
        return lambda slot, _value, default: setattr(self, "heard", (slot, code, default))


@cache
def _option_table(name: str) -> _OptionTable:
    fields: dict[int, Field] = {}
    elements: dict[str, str] = {}
    reader = getattr(bindings, name)
    for accessor in vars(reader):
        if add := getattr(bindings, f"{name}Add{accessor}", None):
            add(recorder := _SlotRecorder(), 0)
            slot, code, default = recorder.heard
            field = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower()
            fields[slot] = Field(field, code, bool(default) if code == "?" else default)
            if as_numpy := getattr(reader, f"{accessor}AsNumpy", None):
                elements[field] = next(
                    c for t, c in _CODES.items() if f"{t}Flags" in as_numpy.__code__.co_names
                )
            elif code == OFFSET:
                elements[field] = _TEXT
    # The bindings skip deprecated slots, which no runtime reads.
    slots = [fields.get(slot, Field("", "B")) for slot in range(max(fields, default=-1) + 1)]
    return _OptionTable(Table(name, *slots), elements)


def default_options(name: str) -> Options:
    table, elements = _option_table(name)
    return Options(
        name, tuple((f.name, None if f.name in elements else f.default) for f in table.fields if f.name)
    )


def read_options(decoder: Decoder, union: str, tag: int, position: int) -> Options | None:
    name = _enum_names(union).get(tag)
    if name is None:
        decoder.unknown.add(f"option table {tag} of {union}")
        return None
    if not tag or not position:
        return None
    table, elements = _option_table(name)
    values = {f.name: v for f, v in zip(table.fields, decoder.table(position, table), strict=True) if f.name}
    for field, code in elements.items():
        start = values[field]
        values[field] = decoder.text(start) if start and code == _TEXT else decoder.scalars(start, code)
    return Options(name, tuple(values.items()))


def write_options(encoder: Encoder, options: Options) -> tuple[int, int, int]:
    """Returns the tag in the first union, the tag in the second (one of them is 0), and the handle."""
    table, elements = _option_table(options.table)
    values = dict(options.fields)
    for field, code in elements.items():
        value = values.get(field)
        values[field] = encoder.text(value) if isinstance(value, str) else encoder.scalars(value, code)
    return (
        getattr(bindings.BuiltinOptions, options.table, 0),
        getattr(bindings.BuiltinOptions2, options.table, 0),
        encoder.table(table, *(values.get(field.name, field.default) for field in table.fields)),
    )
