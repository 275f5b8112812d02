"""Reads files with LiteRT's own bindings: the tests' check that is independent of our reader."""

import zipfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

KINDS = {code: name for name, code in vars(schema.BuiltinOperator).items() if isinstance(code, int)}


def unpack(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes(), 0)


def operator_versions(path):
    """(kind, version) of each operator of the first subgraph, in order."""
    model = unpack(path)
    codes = [model.operatorCodes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
    return [(KINDS[max(code.builtinCode, code.deprecatedBuiltinCode)], code.version) for code in codes]


def packed_files(path):
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def content(path):
    """All that a file says, as plain data, with buffer and opcode indices replaced by their targets."""
    raw = Path(path).read_bytes()
    model = unpack(path)

    def stored(inline, offset, size):
        return raw[offset : offset + size] if offset > 1 else b"" if inline is None else bytes(inline)

    buffers = [stored(buffer.data, buffer.offset, buffer.size) for buffer in model.buffers or []]
    buffers[:1] = [b""]
    for subgraph in model.subgraphs:
        for tensor in subgraph.tensors or []:
            tensor.buffer = buffers[tensor.buffer]
        for op in subgraph.operators or []:
            code = model.operatorCodes[op.opcodeIndex]
            op.opcodeIndex = (
                max(code.builtinCode, code.deprecatedBuiltinCode),
                code.customCode,
                code.version,
            )
            op.customOptions = stored(
                op.customOptions, op.largeCustomOptionsOffset, op.largeCustomOptionsSize
            )
            op.largeCustomOptionsOffset = op.largeCustomOptionsSize = None
            if op.builtinOptions is None:
                op.builtinOptionsType = 0
    model.metadata = [
        (m.name, buffers[m.buffer]) for m in model.metadata or [] if m.name != b"buffer_location"
    ]
    if model.metadataBuffer is not None:
        model.metadataBuffer = [buffers[index] for index in model.metadataBuffer]
    model.buffers = model.operatorCodes = None
    return {"model": _plain(model), "packed": packed_files(path)}


def _plain(value):
    if isinstance(value, np.ndarray):
        return (value.dtype.str, value.tobytes()) if value.size else None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value] or None
    if hasattr(value, "__dict__"):
        return {name: _plain(field) for name, field in vars(value).items()}
    return value
