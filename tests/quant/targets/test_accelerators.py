"""Ethos-U and the GPU: what they leave to the CPU, and how planners keep layers on them."""

import pytest

from quantscope.quant.cli.main import main
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.gpu import GPU
from quantscope.quant.targets.placement import Placement
from quantscope.quant.targets.survey import fitness_everywhere, standings
from quantscope.schema.dtypes import DType
from support.builder import Graph, per_tensor, save, small_cnn
from support.quantizing import Subject


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return Subject.calibrated(save(small_cnn(), tmp_path_factory.mktemp("cnn") / "cnn.tflite"), count=8)


def test_a_float_boundary_stays_on_the_cpu_and_the_warning_says_how_to_mend_it(cnn, capsys):
    result = cnn.quantize(mode="int8", target="ethos-u")
    assert [(f.operator.kind, f.effect) for f in result.preview.findings] == [
        ("QUANTIZE", "cpu"),
        ("DEQUANTIZE", "cpu"),
    ]
    assert "2 operators will run on the CPU" in result.warnings
    assert "(--mode int8 --io-type int8)" in result.warnings
    main(["inspect", str(result.path), "--target", "ethos-u"])
    assert "Ethos-U: 7 operators on the NPU and 2 on the CPU." in capsys.readouterr().out


@pytest.mark.parametrize(("target", "why"), [("ethos-u", "fewer than 8 bits"), ("gpu", "CONV_2D version 7")])
def test_int4_falls_back_to_int8_and_says_why(cnn, target, why):
    result = cnn.quantize(mode="int8", io_type="int8", weight_type="int4", target=target)
    assert not result.preview.findings
    assert result.stored("stem/filter").dtype is DType.INT8
    assert why in result.reason("stem/filter")


def test_what_neither_processor_runs_is_refused_and_the_rest_is_still_integer(tmp_path):
    graph = Graph()
    tiled = graph.op(
        "REDUCE_PROD", [graph.dense(graph.input((1, 8)), 8), graph.ints([1])], (1,), "ReducerOptions"
    )
    result = Subject.calibrated(graph.save(tmp_path / "m.tflite", tiled), count=4).quantize(
        mode="int8", io_type="int8", target="ethos-u"
    )
    refused = [finding.text for finding in result.preview.findings if finding.effect == "refused"]
    assert refused == ["Ethos-U does not take REDUCE_PROD, and TFLite Micro has no REDUCE_PROD"]
    assert "FULLY_CONNECTED" not in {finding.operator.kind for finding in result.preview.findings}


def test_the_gpu_takes_only_its_largest_part():
    graph = Graph()
    first = graph.dense(graph.input((1, 8)), 8)
    cut = graph.op("L2_NORMALIZATION", [first], (1, 8), "L2NormOptions")
    model = graph.model(graph.dense(graph.dense(cut, 8), 8))
    placement = Placement(model, GPU, check_target(model, GPU))
    assert [placement.of(operator) for operator in model.operators()] == ["CPU", "CPU", "GPU", "GPU"]
    assert (placement.crossing(first), placement.crossing(cut)) == (None, "CPU → GPU")


@pytest.mark.parametrize("mode", ["dynamic", "int8"])
def test_a_strided_shortcut_reads_its_weights_behind_dequantize_on_the_gpu(tmp_path, mode):
    graph = Graph()
    shortcut = graph.conv(graph.input((1, 4, 4, 32)), 32, kernel=1, stride=2, name="filter")
    subject = Subject.calibrated(graph.save(tmp_path / "m.tflite", shortcut), count=4)
    assert [f.effect for f in check_target(subject.quantize(mode=mode).preview.result.model, GPU)] == [
        "wrong"
    ]
    result = subject.quantize(mode=mode, target="gpu")
    assert (result.kinds, result.preview.findings) == (["DEQUANTIZE", "CONV_2D"], ())


def test_no_integer_matrix_goes_behind_dequantize_on_the_gpu(tmp_path):
    graph = Graph()
    subject = Subject(graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 64)), 64, name="w")))
    assert subject.quantize(mode="dynamic", target="gpu").stored("w").dtype is DType.INT8
    result = subject.quantize(mode="weight-only", target="gpu")
    assert result.stored("w").dtype is DType.FLOAT32
    assert "refuses an integer matrix behind DEQUANTIZE" in result.reason("w")


def test_releases_on_which_the_files_fare_alike_share_a_column(cnn):
    hybrid = cnn.quantize().preview.result.model
    found = standings([fitness_everywhere(hybrid), fitness_everywhere(cnn.model)])
    assert {standing.label: [file.text for file in standing.files] for standing in found} == {
        "LiteRT": ["Runs", "Runs"],
        "LiteRT GPU": ["On GPU", "On GPU"],
        "TFLite Micro": ["Refused", "Runs"],
        "Ethos-U": ["Refused", "On CPU"],
        "TFLite 2.4–2.20": ["Runs", "Runs"],
        "TFLite 2.0–2.3": ["Refused", "Runs"],
    }


def test_a_file_that_is_all_integer_is_not_told_to_become_so(tmp_path):
    graph = Graph()
    ends = [graph.input((1, 8), DType.INT8), graph.tensor((1, 8), DType.INT8)]
    for tensor in ends:
        tensor.quantization = per_tensor(1 / 128, 0)
    path = graph.save(tmp_path / "m.tflite", graph.op("L2_NORMALIZATION", ends[:1], ends[1], "L2NormOptions"))
    said = Subject(path).quantize(target="ethos-u").preview.warnings[-1]
    assert said == "1 operator will run on the CPU: Ethos-U does not take L2_NORMALIZATION."
