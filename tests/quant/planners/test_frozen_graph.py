import numpy as np
import pytest

from quantscope.quant.analysis.candidates import weight_candidate
from quantscope.quant.analysis.fake_quant import read_fake_quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.values import real_values
from quantscope.quant.pipeline.destinations import default_output
from quantscope.quant.pipeline.export import export
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.planners.planner import mode_obstacle
from quantscope.quant.recipe.modes import MODES
from quantscope.quant.recipe.recipe import OperatorRule, Recipe, RecipeError, TensorRule, default_recipe
from quantscope.schema.files import read_model
from support import graphdef as pb
from support.litert import decibels
from support.shared import shared_files

NORMAL = np.random.default_rng(0).standard_normal(2048, np.float32)


@pytest.fixture
def quantize(tmp_path):
    def run(*parts, **fields):
        model = read_model(pb.save(tmp_path / "graph.pb", *parts))
        preview = make_preview(Statistics(model), Recipe(mode="weight-only", **fields))
        result = export(preview, tmp_path / "result.pb", force=True)
        assert result.path.stat().st_size == preview.size
        return result

    return run


def dequantized(result):
    return [name for name, node in pb.nodes(result.path).items() if node[2] == [b"Dequantize"]]


def reasons(result):
    return {tensor.name: decision.reason for tensor, decision in result.preview.plan.tensors.items()}


def decoded(path, name):
    """What TensorFlow's kernel makes of a Dequantize node, with the range and the step."""
    nodes = pb.nodes(path)
    assert (nodes[name]["mode"], nodes[name]["T"]) == ({2: [b"MIN_FIRST"]}, {6: [pb.QUINT8]})
    codes, *ends = (pb.fields(nodes[entry.decode()]["value"][8][0]) for entry in nodes[name][3])
    low, high = (np.frombuffer(end[5][0], np.float32)[0] for end in ends)
    step = (high - low) / np.float32(255)
    offset = np.float32(np.ceil(np.float64(low / step) - 0.5))  # halves round away from zero
    return offset * step + np.frombuffer(codes[4][0], np.uint8) * step, (low, high), step


def test_a_large_constant_becomes_quint8_and_every_other_byte_stays(quantize):
    parts = [*pb.dense_network(), pb.field(2, pb.field(1, b"function")), pb.field(77, b"from the future")]
    result = quantize(*parts)
    content = result.path.read_bytes()
    assert content.startswith(parts[0])
    assert content.endswith(b"".join(parts[2:]))
    names = [
        f"hidden/kernel{suffix}" for suffix in ("_quantized_const", "_quantized_min", "_quantized_max", "")
    ]
    assert list(pb.nodes(result.path))[1:5] == names
    assert reasons(result)["head/kernel"] == "320 elements, below the threshold of 1,024"
    assert result.preview.plan.weight_counts == (1, 2)
    assert result.verification.summary == "Not verified: LiteRT does not run frozen graphs."


@pytest.mark.parametrize(
    ("values", "ends"),
    [
        (NORMAL, (NORMAL.min(), NORMAL.max())),
        (np.linspace(1, 2, 2048), (0, 2)),
        (np.linspace(-2, -1, 2048), (-2, 0)),
        (np.zeros(2048), (0, 1)),
        (np.full(2048, 3), (0, 3)),
        (NORMAL.clip(-1, 1) * 1e-30, (-1e-30, 1e-30)),
    ],
)
def test_ranges_hold_zero_and_values_come_back_within_half_a_step(quantize, values, ends):
    result = quantize(pb.const("w", np.float32(values)))
    found, found_ends, step = decoded(result.path, "w")
    assert found_ends == tuple(np.float32(ends))
    assert np.abs(found - values).max() <= 0.5001 * step
    assert not found[values == 0].any()
    shown = real_values(next(read_model(result.path).tensors()))
    np.testing.assert_allclose(shown, found, rtol=0, atol=step / 1000)


def test_symmetric_ranges_are_never_a_step_off(quantize):
    weights = {f"w{n}": NORMAL.clip(-1, 1) * np.float32(0.01 + n / 37) for n in range(24)}
    result = quantize(*(pb.const(name, values) for name, values in weights.items()))
    for name, values in weights.items():
        found, _, step = decoded(result.path, name)
        assert np.abs(found - values).max() <= 0.5001 * step


@pytest.mark.parametrize(
    ("value", "reason"), [(np.inf, "NaN or infinite"), (np.nan, "NaN or infinite"), (-3.4e38, "overflows")]
)
def test_values_that_quint8_cannot_hold_stay_float(quantize, value, reason):
    part = pb.const("w", np.float32([*NORMAL, value]))
    result = quantize(part)
    assert result.path.read_bytes() == part
    assert reason in reasons(result)["w"]
    assert "Nothing to quantize" in result.warnings[0]


def test_device_control_inputs_and_hidden_attributes_survive(quantize):
    constant = pb.const("w", NORMAL, "^go", device="/cpu:0", extra=pb.field(6, b"debug"), _class=["loc:@go"])
    nodes = pb.nodes(quantize(pb.node("go", "NoOp"), constant).path)
    for role in ("const", "min", "max"):
        assert (nodes[f"w_quantized_{role}"][3], nodes[f"w_quantized_{role}"][4]) == ([b"^go"], [b"/cpu:0"])
    assert (nodes["w"][4], nodes["w"][6]) == ([b"/cpu:0"], [b"debug"])
    assert {key for key in nodes["w"] if isinstance(key, str)} == {"_class", "T", "mode"}


def test_new_names_never_clash(quantize):
    others = [pb.placeholder(name) for name in ("w_quantized_min", "w_quantized_min_1")]
    nodes = pb.nodes(quantize(pb.const("w", NORMAL), *others).path)
    assert nodes["w"][3] == [b"w_quantized_const", b"w_quantized_min_2", b"w_quantized_max"]
    assert len(nodes) == 6


def test_a_repeated_value_counts_by_its_shape_and_stays_short(quantize):
    result = quantize(pb.listed("w", [1000, 1000], [-51, 204]))
    assert (dequantized(result), result.preview.size < 400) == (["w"], True)
    stored = next(read_model(result.path).tensors())
    assert (stored.stored_size, real_values(stored, 0, 3).tolist()) == (10**6, [-51, 204, 204])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"min_elements": 320}, ["hidden/kernel", "head/kernel"]),
        ({"min_elements": 2049}, []),
        ({"tensors": [TensorRule(name="hidden/kernel", type="float32")]}, []),
        ({"tensors": [TensorRule(name="head/kernel", type="uint8")]}, ["hidden/kernel", "head/kernel"]),
        ({"operators": [OperatorRule(0, "float32", kind="MatMul")]}, []),
    ],
)
def test_the_threshold_and_rules_choose_the_constants(quantize, fields, expected):
    assert dequantized(quantize(*pb.dense_network(), **fields)) == expected


def test_a_rule_s_range_is_written_as_the_plot_promised(quantize):
    result = quantize(pb.const("w", NORMAL), tensors=[TensorRule(name="w", range=(-1, 2))])
    found, ends, _ = decoded(result.path, "w")
    plan = result.preview.plan
    ((tensor, decision),) = plan.tensors.items()
    promised = weight_candidate(Statistics(plan.model), tensor, decision.grid, (-1, 2))
    assert (ends, decibels(NORMAL, found)) == ((-1, 2), pytest.approx(promised.sqnr_db, abs=1e-3))


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"tensors": [TensorRule(name="hidden/kernel", type="float16")]}, "cannot be float16"),
        ({"tensors": [TensorRule(name="y", range=(0, 1))]}, "a rule for an activation"),
        ({"target": "micro"}, "no effect on a frozen graph: a target"),
    ],
)
def test_what_cannot_be_honoured_is_said(quantize, fields, warning):
    assert warning in quantize(*pb.dense_network(), **fields).warnings[0]


def test_a_quantized_variance_gets_a_warning(quantize):
    names = ["scale", "offset", "mean", "variance"]
    parts = [pb.placeholder("x"), *(pb.const(name, NORMAL**2) for name in names)]
    (warning,) = quantize(*parts, pb.op("y", "FusedBatchNormV3", "x", *names)).warnings
    assert "reach the threshold: variance." in warning


def test_other_modes_and_int4_are_refused_with_the_reason(quantize):
    model = quantize(*pb.dense_network()).preview.plan.model
    assert default_output(model, default_recipe(model).mode).name == "graph.weight-only.pb"
    assert [mode for mode in MODES if not mode_obstacle(model, mode)] == ["weight-only"]
    with pytest.raises(RecipeError, match=r"only have the weight-only mode.*from_frozen_graph"):
        make_preview(Statistics(model), Recipe(mode="float16"))
    with pytest.raises(RecipeError, match="only become quint8"):
        quantize(*pb.dense_network(), weight_type="int4")


def test_quantizing_twice_changes_nothing(quantize):
    once = quantize(*pb.dense_network(), min_elements=0).path.read_bytes()
    twice = quantize(once, min_elements=0)
    assert (twice.path.read_bytes(), "already quantized" in twice.warnings[0]) == (once, True)


def test_old_tensors_and_operators_map_to_new_ones(quantize):
    preview = quantize(*pb.counting_loop(NORMAL[:1024].reshape(32, 32))).preview
    changed = {old.name: new.name for old, new in preview.result.tensors.items() if old.name != new.name}
    assert changed == {"weight": "weight_quantized_const"}
    assert [new.kind for new in preview.result.operators.values()] == [
        o.kind for o in preview.plan.model.operators()
    ]


def test_fake_quant_ranges_are_still_read_after_quantizing(quantize):
    ends = pb.const("low", np.float32(-255)), pb.const("high", np.float32(510))
    annotation = pb.node("y", "FakeQuantWithMinMaxVars", "x", "low", "high")
    *_, last = read_model(quantize(pb.placeholder("x"), *ends, annotation, min_elements=0).path).operators()
    assert read_fake_quant(last) == (-255, 510, 8, False)


@pytest.mark.parametrize("path", shared_files("corpus/graphdef/*.pb"))
def test_public_graphs(path, quantize):
    result = quantize(path.read_bytes())
    large = [t for t in read_model(path).tensors() if t.stored_size >= 1024]
    assert sorted(dequantized(result)) == sorted(tensor.name for tensor in large) != []
    written = {tensor.name: tensor for tensor in read_model(result.path).tensors()}
    for tensor in large:
        codes = written[f"{tensor.name}_quantized_const"]
        assert np.abs(real_values(codes) - real_values(tensor)).max() <= 0.5001 * codes.quantization.scale
