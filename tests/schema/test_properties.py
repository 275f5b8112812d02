"""Seeded property tests of both readers and writers."""

import math
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.values import real_values
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import ModelError
from quantscope.schema.files import file_size, read_model, write_model
from quantscope.schema.model import (
    Metadata,
    PackedFile,
    Quantization,
    ScaleTensors,
    SparseDimension,
    Sparsity,
)
from quantscope.schema.sources import InMemory, read_all, read_elements
from support import bindings
from support import graphdef as pb
from support.builder import Graph, save


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


names = st.text(max_size=8)
shapes = st.lists(st.integers(1, 9), max_size=4).map(tuple)
OPERATORS = [
    ("ADD", "AddOptions"),
    ("CONV_2D", "Conv2DOptions"),
    ("GELU", "GeluOptions"),
    ("STABLEHLO_TRANSPOSE", "StablehloTransposeOptions"),
    ("RELU", None),
]


@st.composite
def graphs(draw):
    graph = Graph(draw(names))
    graph.input(draw(shapes), name=draw(names))
    for _ in range(draw(st.integers(0, 4))):
        dtype, shape = draw(st.sampled_from([t for t in DType if t.bits])), draw(shapes)
        channels = draw(st.integers(0, 3))
        parameters = Quantization(graph.normal(channels), np.arange(channels), draw(st.integers(0, 3)))
        data = InMemory(graph.random.bytes(dtype.nbytes(math.prod(shape))))
        graph.tensor(shape, dtype, draw(names), data=data, quantization=parameters if channels else None)
    for kind, options in draw(st.lists(st.sampled_from(OPERATORS), max_size=4)):
        inputs = draw(st.lists(st.sampled_from([None, *graph.tensors]), max_size=3))
        graph.op(kind, inputs, draw(shapes), options, version=draw(st.integers(1, 12)))
    return graph


@st.composite
def tflite_models(draw):
    main, *others = draw(st.lists(graphs(), min_size=1, max_size=3))
    contents = st.binary(min_size=1, max_size=40)
    return main.model(
        main.tensors[-1],
        called=[graph.subgraph(graph.tensors[-1]) for graph in others],
        signed=draw(st.booleans()),
        metadata=draw(st.lists(st.builds(Metadata, names, contents.map(InMemory)), max_size=2)),
        packed_files=draw(st.lists(st.builds(PackedFile, st.just("labels.txt"), contents), max_size=1)),
    )


def described(model):
    def scales(parameters):
        return parameters and (parameters.scale.tolist(), parameters.zero_point.tolist(), parameters.axis)

    return (
        [
            (t.name, t.dtype, t.shape, t.data and read_all(t.data), scales(t.quantization))
            for t in model.tensors()
        ],
        [
            (o.kind, o.version, o.options, [t and t.index for t in o.inputs + o.outputs])
            for o in model.operators()
        ],
        [(g.name, [t.index for t in g.inputs + g.outputs]) for g in model.subgraphs],
        [(s.key, [(name, t.index) for name, t in s.inputs + s.outputs]) for s in model.signatures],
        [(entry.name, read_all(entry.data)) for entry in model.metadata],
        model.packed_files,
        model.warnings,
    )


@seeded(100)
@given(tflite_models())
def test_generated_tflite_models_round_trip(folder, model):
    path = save(model, folder / "first.tflite")
    again = read_model(path)
    assert described(again) == described(model)
    assert path.stat().st_size == file_size(model)
    assert bindings.content(save(again, folder / "second.tflite")) == bindings.content(path)


KINDS = ["Conv2D", "Identity", "Dequantize", "MatMul", "Reshape", "ConcatV2", "Add", "Mean", "NextIteration"]
KEYS = ["strides", "padding", "axis", "mode", "T", "dtype", "_output_shapes", "keep_dims", "data_format"]
small_integers = st.integers(-2, 4)
attribute_values = st.one_of(
    small_integers,
    st.floats(width=32),
    st.booleans(),
    st.sampled_from(["SAME", "VALID", "NCHW", "SCALED", "MIN_FIRST", "float32"]),
    st.lists(small_integers, max_size=4),
    st.lists(shapes.map(lambda sizes: pb.shape(*sizes)), max_size=2),
    st.integers(0, 120).map(pb.type_),
)


@st.composite
def frozen_graphs(draw):
    """Nodes that read each other at random, with cycles and senseless attributes; and the constants."""
    node_names = draw(st.lists(st.text("ab/é<", min_size=1, max_size=4), min_size=1, max_size=8, unique=True))
    parts, constants = [], {}
    for name in node_names:
        if draw(st.booleans()):
            dtype = draw(st.sampled_from([np.float32, np.int32, np.uint8]))
            constants[name] = np.resize(np.array(draw(st.lists(st.integers(0, 3))), dtype), draw(shapes))
            parts.append(pb.const(name, constants[name]))
        else:
            inputs = draw(st.lists(st.sampled_from(node_names), max_size=3))
            attributes = draw(st.dictionaries(st.sampled_from(KEYS), attribute_values, max_size=3))
            parts.append(pb.node(name, draw(st.sampled_from(KINDS)), *inputs, **attributes))
    parts += draw(
        st.lists(st.builds(pb.field, st.integers(5, 3000), st.binary() | st.integers(0, 9)), max_size=2)
    )
    return draw(st.permutations(parts)), constants


@seeded(200)
@given(frozen_graphs())
def test_generated_frozen_graphs_round_trip(folder, generated):
    parts, constants = generated
    model = read_model(pb.save(folder / "first.pb", *parts))
    assert save(model, folder / "second.pb").read_bytes() == b"".join(parts)
    found = {t.name: (t.shape, read_all(t.data)) for t in model.tensors() if t.data}
    assert found == {name: (values.shape, values.tobytes()) for name, values in constants.items()}
    assert all(tensor.subgraph is op.subgraph for op in model.operators() for tensor in op.inputs)


@seeded(100)
@given(frozen_graphs())
def test_generated_frozen_graphs_quantize_to_what_the_preview_shows(folder, generated):
    model = read_model(pb.save(folder / "first.pb", *generated[0]))
    preview = make_preview(Statistics(model), Recipe(mode="weight-only", min_elements=0))
    written = read_model(save(preview.result.model, folder / "second.pb"))
    assert written.file.size == preview.size
    assert [repr(tensor) for tensor in written.tensors()] == list(map(repr, preview.result.model.tensors()))
    for old, new in preview.result.tensors.items():
        if old.stored_size and old.dtype is DType.FLOAT32:
            found = real_values(written.subgraphs[0].tensors[new.index])
            np.testing.assert_allclose(found, real_values(old), atol=3 / 255 * 0.5001)


def small_tflite(path):
    """As many kinds of table as possible, and hardly any weights for a mutation to be lost in."""
    graph = Graph()
    x = graph.conv(graph.input((1, 2, 2, 1), shape_signature=(-1, 2, 2, 1)), 1, kernel=1)
    graph.constant(
        [1, 2], DType.INT8, quantization=Quantization(np.ones(2, np.float32), np.zeros(2, np.int64))
    )
    graph.tensor((2,), quantization=Quantization(details=ScaleTensors("blockwise", x, None, 2)))
    graph.tensor((2,), sparsity=Sparsity((0,), None, (SparseDimension(1, 0, np.uint8([0]), np.uint16([1])),)))
    y = graph.op("RESHAPE", [x], (4,), "ReshapeOptions", new_shape=(4,))
    packed = [PackedFile("labels.txt", b"cat\n" * 9, compression=zipfile.ZIP_DEFLATED)]
    return graph.save(path, y, metadata=[Metadata("note", InMemory(b"hi"))], packed_files=packed)


def small_graphdef(path):
    return pb.save(
        path,
        *pb.counting_loop(np.eye(2, dtype=np.float32)),
        pb.listed("low", [], [-1]),
        pb.listed("high", [], [1]),
        pb.const("q", np.zeros((1, 1, 50, 42), np.uint8)),
        pb.node("w", "Dequantize", "q", "low", "high", mode="MIN_FIRST"),
        pb.op("conv", "Conv2D", "w", "w", strides=[1, 1, 1, 1], padding="SAME"),
        pb.versions(27),
    )


def assert_a_model_or_our_error(path):
    with suppress(ModelError):
        model = read_model(path)
        for tensor in model.tensors():
            if count := min(tensor.stored_size, 100):
                assert len(read_elements(tensor.data, tensor.dtype, 0, count)) == count
        copy = path.with_name("copy")
        write_model(model, copy, flush=False)
        assert copy.stat().st_size == file_size(model)


@pytest.mark.parametrize("build", [small_tflite, small_graphdef])
@seeded(400)
@given(st.integers(0, 2**32), st.lists(st.binary(min_size=1, max_size=4), min_size=1, max_size=4))
def test_mutated_bytes_give_a_model_or_our_own_error(folder, build, seed, patches):
    path = build(folder / "mutated")
    content = bytearray(path.read_bytes())
    for patch, start in zip(
        patches, np.random.default_rng(seed).integers(len(content), size=4), strict=False
    ):
        content[start : start + len(patch)] = patch
    assert_a_model_or_our_error(pb.save(path, content))
