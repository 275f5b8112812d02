"""Limits of Micro, CMSIS-NN, old releases and MediaPipe. `make test-peers` confirms them."""

import pytest

from quantscope.quant.cli.main import main
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.mediapipe import mediapipe_warnings
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import read_model
from quantscope.schema.model import MODEL_METADATA, Metadata
from quantscope.schema.sources import InMemory
from support import litert
from support.builder import Graph, per_tensor, save
from support.limit_cases import LIMIT_CASES
from support.operator_cases import CASES, build_case
from support.operator_results import is_close, preview_for
from support.shared import corpus_model


def effects(model, target):
    return [finding.effect for finding in check_target(model, parse_target(target))]


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("CONCATENATION/10 inputs", "micro", []),
        ("CONCATENATION/11 inputs", "micro", ["refused"]),
        ("GATHER/int64 indices", "micro", ["refused"]),
        ("STRIDED_SLICE/5 axes", "micro", ["refused"]),
        ("PAD/int64 margins", "tflite-2.13", ["wrong"]),
        ("PAD/int64 margins", "tflite-2.14", []),
        ("STABLEHLO_ADD/plain", "litert", []),
    ],
)
def test_a_float_file(name, target, expected):
    graph = Graph()
    assert effects(graph.model(*LIMIT_CASES[name](graph)), target) == expected


@pytest.mark.parametrize("kind", ["STABLEHLO_COSINE", "CONCAT_EMBEDDINGS", "BROADCAST_TO"])
def test_what_litert_has_no_kernel_for_is_a_finding(tmp_path, kind):
    graph = Graph()
    path = graph.save(tmp_path / "m.tflite", graph.op(kind, [graph.input((4,))], (4,)))
    assert effects(read_model(path), "litert") == ["refused"]
    with pytest.raises(ValueError, match="op"):
        litert.interpreter(path)


@pytest.mark.parametrize(
    ("name", "mode", "target", "is_integer"),
    [
        ("FULLY_CONNECTED", "int16x8", "micro", True),  # with one scale
        ("TRANSPOSE_CONV", "int16x8", "micro", True),  # with a bias of zeros
        ("TRANSPOSE/5 axes", "int8", "micro", False),
        ("RESHAPE/7 axes", "int8", "micro", False),  # It could not be quantized on the way in.
        ("ADD/five axes", "int8", "tflite-2.11", False),
        ("EXP", "int8", "tflite-2.12", False),
    ],
)
def test_the_planner_avoids_it(tmp_path, name, mode, target, is_integer):
    model, inputs = build_case(name, tmp_path / "m.tflite", CASES | LIMIT_CASES)
    assert effects(preview_for(model, Recipe(mode=mode)).result.model, target)
    preview = preview_for(model, Recipe(mode=mode), target)
    assert not preview.findings
    assert (preview.plan.of_operator(model.subgraphs[0].operators[-1]).kernel != "float") == is_integer
    found = litert.run(save(preview.result.model, tmp_path / "result.tflite"), inputs)
    assert is_close(preview.result.model, litert.run(model.file.path, inputs), found)


@pytest.mark.parametrize(("io_type", "is_warned"), [("float32", False), ("uint8", False), ("int8", True)])
def test_mediapipe_takes_uint8_and_refuses_int8(tmp_path, capsys, io_type, is_warned):
    model, _ = build_case("RELU", tmp_path / "m.tflite")
    recipe = Recipe(mode="int8", io_type=io_type)
    assert "MediaPipe" not in str(preview_for(model, recipe).warnings)
    model.metadata = [Metadata(MODEL_METADATA, InMemory(bytes(8)))]
    preview = preview_for(model, recipe)
    said = [warning for warning in preview.warnings if "MediaPipe" in warning or "metadata" in warning]
    assert (
        said
        == ["MediaPipe Tasks refuses an int8 or int16 input; for a picture it takes uint8 or float32."]
        * is_warned
    )
    main(["inspect", str(save(preview.result.model, tmp_path / "result.tflite"))])
    assert ("MediaPipe" in capsys.readouterr().err) == is_warned


def test_a_uint8_picture_must_have_the_range_that_its_metadata_gives():
    model = read_model(corpus_model("mobilenet_v1_025_224_uint8"))
    assert not mediapipe_warnings(model)
    model.subgraphs[0].inputs[0].quantization = per_tensor(1 / 255, 0)
    assert "normalization" in mediapipe_warnings(model)[0]
