"""A file from a newer schema opens with a warning, and is never written with parts missing."""

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as schema

from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model, write_model
from support import bindings
from support.builder import save, small_cnn


def repacked(tmp_path, change=lambda _subgraph: None):
    path = save(small_cnn(), tmp_path / "newer.tflite")
    model = bindings.unpack(path)
    change(model.subgraphs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def assert_inspected_but_not_written(path, part):
    model = read_model(path)
    assert len(list(model.operators())) == 7
    assert part in model.warnings[0]
    with pytest.raises(ModelError, match=part):
        write_model(model, path.with_name("copy.tflite"))
    assert list(path.parent.iterdir()) == [path]


def test_a_file_packed_by_the_bindings_has_nothing_unknown(tmp_path):
    assert read_model(repacked(tmp_path)).warnings == []


@pytest.mark.parametrize(
    "table",
    ["Model", "SubGraph", "Tensor", "Operator", "OperatorCode", "Buffer", "SignatureDef", "Conv2DOptions"],
)
def test_an_unknown_field(table, tmp_path, monkeypatch):
    def start_with_a_later_field(builder):
        builder.StartObject(40)
        builder.PrependInt32Slot(39, 7, 0)

    monkeypatch.setattr(schema, f"{table}Start", start_with_a_later_field)
    assert_inspected_but_not_written(repacked(tmp_path), f"a field of {table}")


def _option_table(subgraph):
    subgraph.operators[0].builtinOptionsType = 250


def _second_option_table(subgraph):
    subgraph.operators[0].builtinOptions2Type = 250


def _tensor_type(subgraph):
    subgraph.tensors[0].type = 100


def _quantization_scheme(subgraph):
    parameters = subgraph.tensors[0].quantization = schema.QuantizationParametersT()
    parameters.detailsType, parameters.details = 99, schema.CustomQuantizationT()


def _sparse_index(subgraph):
    dimension = schema.DimensionMetadataT()
    dimension.arrayIndicesType, dimension.arrayIndices = 9, schema.Int32VectorT()
    subgraph.tensors[1].sparsity = schema.SparsityParametersT()
    subgraph.tensors[1].sparsity.dimMetadata = [dimension]


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (_option_table, "option table 250 of BuiltinOptions"),
        (_second_option_table, "option table 250 of BuiltinOptions2"),
        (_tensor_type, "tensor type 100"),
        (_quantization_scheme, "quantization scheme 99"),
        (_sparse_index, "sparse index type 9"),
    ],
)
def test_an_unknown_tag(change, part, tmp_path):
    assert_inspected_but_not_written(repacked(tmp_path, change), part)
