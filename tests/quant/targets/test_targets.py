"""Findings for any file, what a preview says of its target, and the command line's part in both."""

import json
import random
import re

import pytest

from quantscope.quant.analysis.cost import macs
from quantscope.quant.cli.main import main
from quantscope.quant.operators.runtimes import needed_runtime
from quantscope.quant.operators.table import TABLE
from quantscope.quant.recipe.recipe import Recipe, RecipeError
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.litert import LITERT
from quantscope.quant.targets.micro import MICRO
from quantscope.quant.targets.registry import parse_target
from quantscope.quant.targets.resolver import resolver_lines
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.model import Model, Operator, Options, Subgraph, Tensor
from quantscope.schema.sources import InMemory
from support import litert
from support.builder import Graph, per_tensor, save, small_cnn
from support.faulty_models import EVERY, FAULTS, build_fault
from support.operator_cases import build_case
from support.operator_results import is_close, operator_of, preview_for, weight_recipes
from support.processes import IS_WINDOWS
from support.quantizing import Subject
from support.shared import EVERY_TFLITE, shared, shared_files


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_for_the_targets_that_mind(tmp_path, name):
    *_, minding, words = FAULTS[name]
    model = read_model(build_fault(name, tmp_path)[1])
    for target in EVERY:
        findings = check_target(model, parse_target(target))
        assert (
            any(re.search(words, finding.text) for finding in findings) if target in minding else not findings
        )


@pytest.mark.parametrize("name", [name for name in FAULTS if "litert" in FAULTS[name][3]])
def test_litert_really_mishandles_what_is_reported(tmp_path, name):
    if name == "division" and IS_WINDOWS:
        pytest.skip("LiteRT's build for Windows gets this one right")
    original, path, inputs = build_fault(name, tmp_path)
    expected, model = litert.run(original, inputs, xnnpack=False), read_model(path)
    try:
        is_right = all(is_close(model, expected, litert.run(path, inputs, x)) for x in (False, True))
    except (RuntimeError, ValueError):
        is_right = False
    assert not is_right


@pytest.mark.parametrize("path", shared_files(*EVERY_TFLITE))
def test_any_file_can_be_checked(path):
    model = read_model(path)
    operators = {None, *model.operators()}
    for target in (*EVERY, "tflite-2.0", "gpu", "ethos-u"):
        assert {finding.operator for finding in check_target(model, parse_target(target))} <= operators
    assert estimate_arena(model).total > 0
    if path.parent.name in ("models", "awkward"):
        assert all(finding.operator.kind == "CUSTOM" for finding in check_target(model, LITERT))


def test_a_version_that_is_too_low_does_not_hide_the_form(tmp_path):
    model, _ = build_case("FULLY_CONNECTED", tmp_path / "dense.tflite")
    result = preview_for(model, weight_recipes(model)["dynamic per channel"]).result.model
    (dense,), old = result.operators(), parse_target("tflite-2.14")
    assert [(f.operator, f.effect) for f in check_target(result, old)] == [(dense, "refused")]
    dense.version = 9
    assert [(f.operator, f.effect) for f in check_target(result, old)] == [(dense, "wrong")]
    assert not check_target(result, parse_target("tflite-2.17"))


def test_an_operator_that_the_target_lacks_is_reported(tmp_path):
    model, _ = build_case("GELU", tmp_path / "gelu.tflite")
    preview = preview_for(model, Recipe(mode="int8"), "micro")
    assert preview.plan.of_operator(operator_of(model)).reason == "TFLite Micro has no GELU"
    assert "The result is not fit for its target: TFLite Micro has no GELU (GELU #0)." in preview.warnings
    assert resolver_lines(preview.result.model)[1:] == ["// TFLite Micro has no GELU."]
    with pytest.raises(RecipeError, match="has no GELU"):
        preview_for(model, Recipe(mode="int8", integer_only=True), "micro")
    assert "needs TFLite 2.9" in preview_for(model, Recipe(), "tflite-2.8").warnings[-1]


def test_the_arena_reuses_what_is_no_longer_needed():
    graph = Graph()
    first = graph.input((1, 100))
    wide = graph.dense(first, 400)
    chain = graph.dense(graph.dense(wide, 200), 100)
    assert estimate_arena(graph.model(chain)).activations == (400 + 200) * 4
    assert estimate_arena(graph.model(graph.add(chain, first))).activations == (400 + 200 + 100) * 4


def test_inspect_points_at_operators(tmp_path, capsys):
    path = str(save(preview_for(small_cnn(), Recipe()).result.model, tmp_path / "hybrid.tflite"))
    assert main(["inspect", path, "--target", "micro", "--json"]) == 0
    target = json.loads(capsys.readouterr().out)["target"]
    assert [(f["operator"], f["kind"], f["effect"]) for f in target["findings"]] == [
        (0, "CONV_2D", "refused"),
        (1, "DEPTHWISE_CONV_2D", "refused"),
        (2, "CONV_2D", "refused"),
    ]
    methods = ("Add", "Conv2D", "DepthwiseConv2D", "FullyConnected", "Mean", "Softmax")
    assert target["resolver"] == [
        "tflite::MicroMutableOpResolver<6> resolver;",
        *(f"resolver.Add{method}();" for method in methods),
    ]
    main(["inspect", path, "--target", "micro"])
    shown = capsys.readouterr().out
    assert "DEPTHWISE_CONV_2D #1  refused  TFLite Micro refuses hybrid kernels" in shown
    assert f"Arena: about {target['arena_bytes']:,} bytes" in shown
    main(["inspect", path, "--target", "tflite-2.14"])
    assert capsys.readouterr().out.endswith("TFLite 2.14: no known problem.\n")


def test_no_target_runs_a_frozen_graph():
    (finding,) = check_target(read_model(shared("corpus/graphdef/mnist_mlp.pb")), MICRO)
    assert (finding.operator, finding.effect) == (None, "refused")


@pytest.mark.parametrize(
    ("kind", "weight", "result", "signature", "attributes", "expected"),
    [
        ("Conv2D", (3, 3, 4, 8), (1, 5, 5, 8), (-1, 5, 5, 8), (), 5 * 5 * 8 * 3 * 3 * 4),
        ("Conv2D", (3, 3, 4, 8), (1, 1, 1, 8), (1, -1, -1, 8), (), 0),
        ("DepthwiseConv2dNative", (3, 3, 4, 2), (1, 5, 5, 8), None, (), 5 * 5 * 8 * 3 * 3),
        ("MatMul", (7, 10), (2, 10), None, (), 2 * 10 * 7),
        ("MatMul", (10, 7), (2, 10), None, (("transpose_b", True),), 2 * 10 * 7),
    ],
)
def test_macs_of_a_frozen_graph(kind, weight, result, signature, attributes, expected):
    data, filters = Tensor("x", DType.FLOAT32, ()), Tensor("w", DType.FLOAT32, weight)
    output = Tensor("y", DType.FLOAT32, result, shape_signature=signature, has_rank=True)
    operator = Operator(kind, [data, filters], [output], Options("Attributes", attributes))
    Model([Subgraph("", [data, filters, output], [operator], [data], [output])], format="graphdef")
    assert macs(operator) == expected


@pytest.mark.parametrize("kind", sorted({*TABLE, "DEQUANTIZE", "QUANTIZE", "FAKE_QUANT", "ASSIGN_VARIABLE"}))
def test_malformed_operators_do_not_break_the_check(kind):
    draw = random.Random(kind)
    dtypes = (DType.FLOAT32, DType.INT8, DType.INT16, DType.INT4, DType.INT32, DType.STRING)

    def tensor():
        shape = tuple(draw.choices((0, 1, 2, 2, -1), k=draw.randrange(5)))
        data = draw.choice((None, InMemory(bytes(draw.choice((1, 16, 64))))))
        return Tensor(
            "", draw.choice(dtypes), shape, data, draw.choice((None, per_tensor(0, 0), per_tensor(1, 3)))
        )

    for _ in range(40):
        inputs = [draw.choice((None, tensor(), tensor(), tensor())) for _ in range(draw.randrange(5))]
        operator = Operator(
            kind, inputs, [tensor() for _ in range(draw.randrange(3))], version=draw.randrange(4)
        )
        model = Model([Subgraph("", [*filter(None, inputs), *operator.outputs], [operator], [], [])])
        for target in (*EVERY, "gpu", "ethos-u"):
            assert [finding.operator for finding in check_target(model, parse_target(target))] in (
                [],
                [operator],
            )
        assert estimate_arena(model).activations >= 0


@pytest.mark.parametrize(
    ("recipe", "by_versions", "needed"),
    [
        (Recipe(mode="int8"), "1.14.0", "TFLite 2.11"),  # a scale for each channel has no version
        (Recipe(mode="int8", target="tflite-2.3"), "1.14.0", "TFLite 1.14"),
        (Recipe(weight_type="int4"), "2.17.0", "LiteRT"),
        (Recipe(mode="int8", target="micro"), "1.14.0", None),
    ],
)
def test_the_needed_runtime_is_one_that_computes_the_file_right(tmp_path, recipe, by_versions, needed):
    graph = Graph()
    subject = Subject.calibrated(graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 64)), 64)))
    preview = subject.quantize(recipe).preview
    assert (needed_runtime(preview.result.model), preview.runtime) == (by_versions, needed)
