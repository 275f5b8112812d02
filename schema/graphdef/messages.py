"""The parts of TensorFlow's messages that we look at. protobuf carries all other fields along."""

from functools import cache
from typing import Any

from quantscope.schema.graphdef.wire import Malformed

# The fields that we find or frame ourselves.
GRAPH_NODE, GRAPH_LIBRARY, GRAPH_VERSIONS = 1, 2, 4
LIBRARY_FUNCTION = 1
NODE_NAME, NODE_OP, NODE_ATTRIBUTE = 1, 2, 5
ATTRIBUTE_KEY, ATTRIBUTE_VALUE = 1, 2
VALUE_TENSOR = 8
TENSOR_CONTENT = 4

# Name, number and type; `*` marks a list. proto2 tells an absent field from a zero. Enums are int32 so that
# unknown values survive, text is bytes so that bad UTF-8 does, and the attribute map is an ordered list.
_MESSAGES = {
    "Node": "name 1 bytes, op 2 bytes, input 3 *bytes, device 4 bytes, attr 5 *Attribute",
    "Attribute": "key 1 bytes, value 2 Value",
    "Value": "list 1 List, s 2 bytes, i 3 int64, f 4 float, b 5 bool, type 6 int32, shape 7 Shape, "
    "tensor 8 Tensor, placeholder 9 bytes, func 10 Function",
    "List": "s 2 *bytes, i 3 *int64, f 4 *float, b 5 *bool, type 6 *int32, shape 7 *Shape, tensor 8 *Tensor, "
    "func 9 *Function",
    "Function": "name 1 bytes",
    "Shape": "dim 2 *Dimension, unknown_rank 3 bool",
    "Dimension": "size 1 int64",
    "Tensor": "dtype 1 int32, shape 2 Shape, content 4 bytes, float_val 5 *float, double_val 6 *double, "
    "int_val 7 *int32, string_val 8 *bytes, scomplex_val 9 *float, int64_val 10 *int64, bool_val 11 *bool, "
    "dcomplex_val 12 *double, half_val 13 *int32, uint32_val 16 *uint32, uint64_val 17 *uint64",
    "Versions": "producer 1 int32",
}


@cache
def _classes() -> dict[str, Any]:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="graph.proto", package="graph", syntax="proto2")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field_name, number, marked_type in map(str.split, fields.split(",")):
            field = described.field.add(name=field_name, number=int(number))
            kind = marked_type.removeprefix("*")
            field.label = field.LABEL_OPTIONAL if kind == marked_type else field.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".graph.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
                if kind not in (marked_type, "bytes"):
                    field.options.packed = True
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return {name: classes[f"graph.{name}"] for name in _MESSAGES}


def message(kind: str, /, **fields: Any) -> Any:
    return _classes()[kind](**fields)


def parse(kind: str, content: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return _classes()[kind].FromString(content)
    except DecodeError as error:
        raise Malformed from error


def as_text(content: bytes) -> str:
    return content.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
