"""litert-quantizer's recipes in both directions. tests/peers holds the same against the package itself."""

import json

import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from quantscope.quant.recipe.opening import open_recipe
from quantscope.schema.files import read_model
from support import bundles
from support.builder import Graph, save
from support.litert_recipes import WEIGHTS, mixed_model, rule, saved, types_of
from support.quantizing import Subject

DENSE = "FULLY_CONNECTED"


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return Subject(save(mixed_model(), tmp_path_factory.mktemp("mixed") / "m.tflite"))


def opened(content, model=None):
    return open_recipe(json.dumps(content), model)


def changed(path):
    return {name: kind for name, kind in types_of(path).items() if kind != "float32"}


@pytest.mark.parametrize("knows_the_model", [True, False])
@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([rule("dynamic", 8.0)], dict.fromkeys(WEIGHTS, "int8")),
        ([rule("dynamic", regex="^first/out;$"), rule("dynamic", regex="^second/out$")], {"first": "int8"}),
        ([rule("weight-only", operation="CONV_2D_TRANSPOSE")], {"up": "int8"}),
        (
            [rule("dynamic", regex="first|depthwise"), rule("dynamic", 4, regex="first|depth")],
            {"first": "int4", "depthwise": "int8"},
        ),
        ([rule("dynamic", regex="up", operation="CONV_2D_TRANSPOSE"), rule("dynamic", 4, regex="up")], {}),
        (
            [rule("float", regex="st"), rule("float16", regex="first"), rule("dynamic", regex="st")],
            {"stem": "int8", "first": "float16"},
        ),
        (
            [rule("float16", operation=DENSE), rule("dynamic", regex="small|table|first", least=2000)],
            {"first": "int8", "second": "float16", "table": "int8"},
        ),
    ],
    ids=["all", "semicolon", "renamed", "unsupported", "erased", "first appearance", "small"],
)
def test_matching_and_precedence_are_theirs(subject, rules, expected, knows_the_model):
    recipe, _ = opened(rules, subject.model if knows_the_model else None)
    assert changed(subject.quantize(recipe).path) == expected


def test_weight_only_layers_compute_in_float_beside_dynamic_ones(subject):
    result = subject.quantize(opened([rule("dynamic"), rule("weight-only", regex="first")]).recipe)
    kernels = {op.outputs[0].name: d.kernel for op, d in result.preview.plan.operators.items()}
    assert (kernels["first/out"], kernels["second/out"]) == ("float", "hybrid") and result.decibels() > 25


def test_static_rules_set_the_mode_and_the_ports(subject):
    float_ports = [rule("float", operation=port) for port in ("INPUT", "OUTPUT")]
    cases = ([rule(8)], [rule(16)], [rule(8), *float_ports], [rule(8), rule("float", regex="^image;$")])
    found = [opened(rules, subject.model) for rules in cases]
    assert [(r.mode, r.io_type, len(said)) for r, said in found] == [
        ("int8", "int8", 0),
        ("int16x8", "int16", 0),
        ("int8", "float32", 0),
        ("int8", "float32", 1),
    ]


@pytest.mark.parametrize(
    ("lossy", "named"),
    [
        (rule("dynamic", algorithm="HADAMARD_ROTATION"), "HADAMARD_ROTATION"),
        (rule("weight-only", symmetric=False), "asymmetric"),
        (rule("dynamic", algorithm_params={"damping": 1}), "damping"),
        (rule("dynamic", granularity="BLOCKWISE_32"), "no effect"),
        (rule("dynamic") | {"regexp": "x"}, "regexp"),
    ],
)
def test_what_has_no_counterpart_here_is_named(subject, tmp_path, capsys, lossy, named):
    path = saved(tmp_path / "r.json", [lossy])
    assert main(["quantize", str(subject.path), "--recipe", str(path), "--dry-run", "--json"]) == 0
    out, err = capsys.readouterr()
    assert named in json.loads(out)["warnings"][0] and named in err
    with pytest.warns(UserWarning, match=named):
        quant.load_recipe(path)


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (rule("dynamic", operation="TRANSPOSE_CONV"), 'Did you mean "CONV_2D_TRANSPOSE"'),
        (rule("dynamic", algorithm="octav"), 'Did you mean "OCTAV"'),
        (rule("dynamic", 4, operation="DEPTHWISE_CONV_2D"), "itself refuses"),
        (rule("dynamic", regex="("), "not a regular expression"),
        (rule("dynamic", "8"), '"num_bits" must be a whole number'),
        (rule("dynamic", float("nan")), '"num_bits" must be a whole number'),
        (rule("dynamic", block_size=48), "cannot be 48"),
        ({"regex": ".*", "operation": "*", "algorithm_key": "MSE"}, '"op_config" is missing'),
        (7, "must be an object"),
    ],
)
def test_a_faulty_rule_is_refused_by_its_number(faulty, cause):
    with pytest.raises(quant.QuantscopeError, match=f"rule 2 .*{cause}"):
        opened([rule("float"), faulty])


def test_a_bundles_recipe_gives_the_open_models_own(subject, tmp_path):
    bundle = read_model(bundles.litertlm(tmp_path / "b.litertlm", subject.path.read_bytes()))
    saved(tmp_path / "half.json", [rule("float16")])
    path = saved(
        tmp_path / "r.json", {"tf_lite_prefill_decode": [rule("weight-only")], "default": "half.json"}
    )
    recipe, (said,) = open_recipe(path, bundle)
    assert (recipe.mode, open_recipe(path, subject.model).recipe.mode) == ("weight-only", "float16")
    assert "default" in said
    with pytest.raises(quant.QuantscopeError, match="beside the recipe"):
        open_recipe(saved(path, {"default": "../half.json"}))


def test_a_written_recipe_reads_back_as_the_same_types(subject, tmp_path):
    patterns = [quant.PatternRule(name="second", type="int4", granularity=32, range="minmax")]
    recipe = quant.Recipe(
        tensors=[quant.TensorRule(name="stem", type="float16")], patterns=patterns, rounding="nearest"
    )
    path, output = tmp_path / "r.json", tmp_path / "out"
    report = quant.quantize(subject.path, output, recipe=recipe, save_litert_recipe=path, verify=False)
    assert report["warnings"] == [] and set(changed(output).values()) == {"float16", "int8", "int4"}
    assert types_of(subject.quantize(quant.load_recipe(path)).path) == types_of(output)


def test_what_has_no_counterpart_there_is_named(tmp_path):
    graph = Graph()
    rows = graph.op("GATHER", [graph.weight(64, 32), graph.ints([1])], (1, 32), "GatherOptions")
    model = graph.save(
        tmp_path / "m.tflite", graph.dense(graph.add(graph.input((1, 32)), rows), 64, name="w")
    )
    recipe = quant.Recipe(tensors=[quant.TensorRule(name="w", range=(-0.1, 0.1))], strip_names=True)
    report = quant.quantize(model, recipe=recipe, dry_run=True, save_litert_recipe=tmp_path / "r.json")
    said = " ".join(report["warnings"])
    assert all(lost in said for lost in ("GATHER #0", "custom ranges for weights: w", "strip_names"))
