"""Writes and reads GraphDef bytes by hand, independently of our reader and of protobuf."""

import struct

import numpy as np

FLOAT, DOUBLE, INT32, STRING, INT64, BOOL, QINT8, QUINT8, HALF = 1, 2, 3, 7, 9, 10, 11, 12, 19
_CODES = {"float32": FLOAT, "float64": DOUBLE, "int32": INT32, "int64": INT64, "uint8": QUINT8, "int8": QINT8}


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    value = value.encode(errors="surrogateescape") if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def _dimensions(sizes):
    return b"".join(field(2, field(1, int(size))) for size in sizes)


def type_(code):
    return field(6, code)


def shape(*sizes):
    return field(7, _dimensions(sizes))


def _value(value):
    """Bytes are an encoded AttrValue already."""
    if isinstance(value, list):
        return field(1, b"".join(map(_value, value)))
    return (
        value if isinstance(value, bytes) else field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)
    )


def node(name, op, *inputs, device=None, extra=b"", **attributes):
    content = field(1, name) + field(2, op) + b"".join(field(3, entry) for entry in inputs)
    content += field(4, device) if device else b""
    content += b"".join(field(5, field(1, key) + field(2, _value(v))) for key, v in attributes.items())
    return field(1, content + extra)


def op(name, kind, *inputs, **attributes):
    return node(name, kind, *inputs, T=type_(FLOAT), **attributes)


def placeholder(name, *sizes):
    return node(name, "Placeholder", dtype=type_(FLOAT), shape=shape(*sizes))


def raw_const(name, code, sizes, values, *inputs, **rest):
    """`values` are the encoded fields of the TensorProto that hold them."""
    tensor = field(1, code) + field(2, _dimensions(sizes)) + values
    return node(name, "Const", *inputs, dtype=type_(code), value=field(8, tensor), **rest)


def const(name, values, *inputs, **rest):
    values = np.asarray(values)
    return raw_const(
        name, _CODES[values.dtype.name], values.shape, field(4, values.tobytes()), *inputs, **rest
    )


def listed(name, sizes, values, *inputs):
    """A float constant in `float_val`, whose last value repeats."""
    return raw_const(name, FLOAT, sizes, field(5, np.float32(values).tobytes()), *inputs)


def versions(producer):
    return field(4, field(1, producer))


def save(path, *parts):
    path.write_bytes(b"".join(parts))
    return path


def dense_network(seed=0):
    """Input `x`, output `y`, and weights of 2,048 and 320 elements behind the "read" nodes of freezing."""
    random = np.random.default_rng(seed)
    return [
        placeholder("x", -1, 64),
        const("hidden/kernel", random.standard_normal((64, 32), np.float32)),
        op("hidden/kernel/read", "Identity", "hidden/kernel", _class=["loc:@hidden/kernel"]),
        op("hidden/MatMul", "MatMul", "x", "hidden/kernel/read", transpose_b=False),
        op("hidden/Relu", "Relu", "hidden/MatMul"),
        const("head/kernel", random.standard_normal((32, 10), np.float32)),
        op("head/kernel/read", "Identity", "head/kernel"),
        op("y", "MatMul", "hidden/Relu", "head/kernel/read"),
        versions(27),
    ]


def counting_loop(weight):
    """Old control flow: `y` is `x` times `weight`, three times over. The weight is inside the loop."""
    frame, integer = {"frame_name": "loop"}, {"T": type_(INT32)}
    return [
        placeholder("x", 1, len(weight)),
        const("zero", np.int32(0)),
        node("i/Enter", "Enter", "zero", **frame, **integer),
        node("i/Merge", "Merge", "i/Enter", "i/Next", N=2, **integer),
        const("three", np.int32(3), "^i/Merge"),
        node("less", "Less", "i/Merge", "three", **integer),
        node("go", "LoopCond", "less"),
        node("i/Switch", "Switch", "i/Merge", "go", **integer),
        node("i", "Identity", "i/Switch:1", **integer),
        const("one", np.int32(1), "^i"),
        node("i/add", "Add", "i", "one", **integer),
        node("i/Next", "NextIteration", "i/add", **integer),
        op("v/Enter", "Enter", "x", **frame),
        op("v/Merge", "Merge", "v/Enter", "v/Next", N=2),
        op("v/Switch", "Switch", "v/Merge", "go"),
        const("weight", weight, "^i", device="/device:CPU:0"),
        op("v/MatMul", "MatMul", "v/Switch:1", "weight"),
        op("v/Next", "NextIteration", "v/MatMul"),
        op("y", "Exit", "v/Switch"),
    ]


def fields(content):
    """Each field number's values: integers, or bytes for all other kinds."""
    found, stream = {}, iter(content)

    def number(first):
        return first if first < 128 else first & 127 | number(next(stream)) << 7

    for first in stream:
        tag = number(first)
        value = number(next(stream)) if tag & 7 in (0, 2) else {1: 8, 5: 4}[tag & 7]
        found.setdefault(tag >> 3, []).append(bytes(next(stream) for _ in range(value)) if tag & 7 else value)
    return found


def nodes(path):
    """Each node's fields by its name, with the attributes' values as fields under their keys."""
    found = {}
    for entry in map(fields, fields(path.read_bytes())[1]):
        attributes = map(fields, entry.pop(5, []))
        found[entry[1][0].decode()] = entry | {a[1][0].decode(): fields(a[2][0]) for a in attributes}
    return found
