import dataclasses

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from quantscope.schema.dtypes import DType
from quantscope.schema.files import file_size, read_model, write_model
from quantscope.schema.model import (
    UNNAMED,
    ExternalBuffer,
    Metadata,
    PackedFile,
    Quantization,
    ScaleTensors,
    SparseDimension,
    Sparsity,
    VariantSubtype,
)
from quantscope.schema.output import write_pieces
from quantscope.schema.sources import InMemory, read_all, read_elements
from quantscope.schema.tflite.options import default_options
from quantscope.schema.tflite.writer import lay_out_tflite
from support import bindings, litert
from support.builder import Graph, save, small_cnn
from support.shared import EVERY_TFLITE, shared_files


def assert_round_trip(path, copy):
    model = read_model(path)
    write_model(model, copy, flush=False)
    assert bindings.content(copy) == bindings.content(path)
    assert copy.stat().st_size == file_size(model)
    assert all(tensor.data.offset % 16 == 0 for tensor in read_model(copy).tensors() if tensor.data)
    assert not any(buffer.offset for buffer in bindings.unpack(copy).buffers)


@pytest.mark.parametrize("path", shared_files(*EVERY_TFLITE))
def test_public_files_lose_nothing(path, tmp_path):
    assert_round_trip(path, tmp_path / "copy.tflite")


def test_rare_fields_reach_the_file_and_come_back(tmp_path):
    graph = Graph()
    x = graph.input((1, 4), shape_signature=(-1, 4), has_rank=True, name="caf\udce9")
    scales = graph.constant([[1, 2]], DType.FLOAT16, name=UNNAMED)
    blockwise = Quantization(details=ScaleTensors("blockwise", scales, None, 2))
    packed = graph.tensor((1, 4), DType.INT4, data=InMemory(b"\x21\x8f"), quantization=blockwise)
    rows = SparseDimension(1, 0, np.array([0, 1], np.uint8), np.array([2], np.uint16))
    sparsity = Sparsity((0, 1), None, (SparseDimension(0, 1, None, None), rows))
    sparse = graph.tensor((1, 4), data=InMemory(bytes(4)), sparsity=sparsity)
    variant = graph.tensor((), DType.VARIANT, variants=(VariantSubtype((3,), DType.INT8, True),))
    elsewhere = graph.tensor((2,), external_buffer=7, quantization=Quantization(details=b"scheme"))
    y = graph.op("CUSTOM", [x, None, packed, sparse, variant, elsewhere, graph.state(2)], (1, 4))
    graph.operators[0] = dataclasses.replace(
        graph.operators[0], custom_code="Mine", custom_options=InMemory(b"abc"), intermediates=(scales,)
    )
    path = graph.save(
        tmp_path / "rare.tflite",
        graph.op("STABLEHLO_TRANSPOSE", [y], (4, 1), "StablehloTransposeOptions", permutation=(1, 0)),
        metadata=[Metadata("note", InMemory(b"hello"))],
        packed_files=[PackedFile("étiquettes.txt", b"cat\ndog\n")],
        external_groups=["weights.bin"],
        external_buffers=[ExternalBuffer(7, 0, 2**33, 8, "plain")],
    )

    seen = bindings.unpack(path)
    tensors, operators = seen.subgraphs[0].tensors, seen.subgraphs[0].operators
    assert (tensors[0].name, tensors[1].name) == (b"caf\xe9", None)
    assert (tensors[2].quantization.details.scales, tensors[2].quantization.details.zeroPoints) == (1, -1)
    assert tensors[3].sparsity.dimMetadata[1].arrayIndices.values.tolist() == [2]
    assert tensors[4].variantTensors[0].type == DType.INT8
    assert bytes(tensors[5].quantization.details.custom) == b"scheme"
    assert tensors[6].isVariable
    assert (bytes(operators[0].customOptions), operators[0].inputs[1]) == (b"abc", -1)
    assert operators[1].builtinOptions2.permutation.tolist() == [1, 0]
    assert [(code.deprecatedBuiltinCode, code.builtinCode) for code in seen.operatorCodes] == [
        (32, 32),
        (127, 202),
    ]
    assert seen.externalBuffers[0].offset == 2**33
    assert bindings.packed_files(path) == {"étiquettes.txt": b"cat\ndog\n"}
    assert read_elements(read_model(path).subgraphs[0].tensors[2].data, DType.INT4, 1, 4).tolist() == [
        2,
        -1,
        -8,
    ]
    assert_round_trip(path, tmp_path / "copy.tflite")


def test_every_field_of_every_option_table_is_written_and_read(tmp_path):
    unions = {**vars(schema.BuiltinOptions), **vars(schema.BuiltinOptions2)}
    graph = Graph()
    x = graph.input((1,))
    for table in (name for name in unions if name.endswith("Options")):
        changes = {}
        for name, default in default_options(table).fields:
            accessor = name.title().replace("_", "")
            is_vector = hasattr(getattr(schema, table), f"{accessor}AsNumpy")
            changes[name] = ((1, 0) if is_vector else "text") if default is None else int(not default)
        graph.op("ADD", [x], (1,))
        graph.operators[-1].options = default_options(table).replace(**changes)
    path = graph.save(tmp_path / "options.tflite", x)

    for operator in bindings.unpack(path).subgraphs[0].operators:
        table = operator.builtinOptions or operator.builtinOptions2
        for name, default in vars(type(table)()).items():
            assert not np.array_equal(getattr(table, name), default), (type(table), name)
    assert [op.options for op in read_model(path).operators()] == [op.options for op in graph.operators]


def test_weights_follow_the_flatbuffer_once_it_would_be_too_large(tmp_path):
    model = small_cnn()
    model.packed_files = [PackedFile("labels.txt", b"a\n")]
    inline, outside = save(model, tmp_path / "inline.tflite"), tmp_path / "outside.tflite"
    write_pieces(lay_out_tflite(model, inline_limit=1000), outside)

    offsets = [buffer.offset for buffer in bindings.unpack(outside).buffers if buffer.size]
    assert len(offsets) == 9
    assert all(offset > 1 and offset % 16 == 0 for offset in offsets)
    assert read_all(read_model(outside).metadata_named("buffer_location")) == b"outside flatbuffers"
    assert bindings.content(outside) == bindings.content(inline)
    samples = litert.random_inputs(inline)
    np.testing.assert_array_equal(litert.run(outside, samples), litert.run(inline, samples))
    assert_round_trip(outside, tmp_path / "copy.tflite")
