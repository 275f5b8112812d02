"""What can be said without samples: trouble that the weights foretell, and why a file does not shrink."""

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant import Recipe
from quantscope.schema.model import Quantization
from support import misleading
from support.builder import Graph, save, small_cnn
from support.quantizing import Subject


def with_stored_ranges(model):
    """An integer mode needs ranges, and without samples only the file can give them."""
    for tensor in model.tensors():
        if not tensor.data:
            tensor.quantization = Quantization(minimum=np.float32([-9]), maximum=np.float32([9]))
    return model


@pytest.mark.parametrize(
    ("model", "mode", "codes"),
    [
        (misleading.folded_inputs().model, "dynamic", ["unlike-inputs"]),
        (misleading.folded_inputs().model, "float16", []),
        (misleading.unlike_inputs().model, "dynamic", []),
        (misleading.unlike_inputs().model, "int8", ["unlike-inputs"]),
        (misleading.unlike_outputs().model, "dynamic", []),
        (misleading.unlike_outputs().model, "int8", ["unlike-outputs"]),
        (misleading.offset_output().model, "dynamic", []),
        (misleading.offset_output().model, "int8", ["offset-output"]),
        (misleading.pixels_beside_scores().model, "dynamic", []),
        (misleading.pixels_beside_scores().model, "int8", ["joined-output"]),
        (small_cnn(), "dynamic", []),
        (small_cnn(), "int8", []),
    ],
)
def test_a_risk_is_named_only_where_the_mode_rounds_it(model, mode, codes, tmp_path):
    path = save(with_stored_ranges(model), tmp_path / "model.tflite")
    report = quant.quantize(path, recipe=Recipe(mode=mode), dry_run=True)
    _, *risks = report["verdict"]["reasons"]
    assert (report["verdict"]["grade"], [risk["code"] for risk in risks]) == ("unknown", codes)
    assert all(risk["text"] in report["warnings"] for risk in risks)


def test_a_hybrid_file_is_called_already_quantized(tmp_path):
    hybrid = Subject(save(small_cnn(), tmp_path / "model.tflite")).quantize()
    assert "already quantized: its large weights are int8" in Subject(hybrid.path).quantize().warnings


def test_weights_in_variables_are_given_as_the_reason(tmp_path):
    result = Subject(save(misleading.weights_in_a_variable(), tmp_path / "model.tflite")).quantize()
    assert "are the first values of variables, which stay float" in result.warnings


def test_a_large_constant_that_is_no_weight_is_given_as_the_reason(tmp_path):
    graph = Graph()
    output = graph.add(graph.dense(graph.input((1, 32)), 64), graph.weight(200, 64))
    warnings = Subject(graph.save(tmp_path / "model.tflite", output)).quantize().warnings
    assert "hardly shrinks" in warnings and "stay float for ADD" in warnings
