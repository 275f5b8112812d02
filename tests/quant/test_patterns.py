import json

import pytest

from quantscope.quant import (
    OperatorRule,
    PatternRule,
    QuantscopeError,
    Recipe,
    TensorRule,
    load_recipe,
    save_recipe,
)
from quantscope.quant.recipe import patterns
from quantscope.quant.recipe.matching import match_rules
from quantscope.quant.tuning.layers import with_rules
from quantscope.schema.dtypes import DType
from quantscope.schema.files import write_model
from support.builder import small_cnn
from support.quantizing import Subject

MODEL = small_cnn()  # CONV_2D, DEPTHWISE_CONV_2D, CONV_2D, ADD, MEAN, FULLY_CONNECTED, SOFTMAX
SUM = MODEL.subgraphs[0].operators[3].outputs[0].name


def asked(**rules):
    found = match_rules(MODEL, Recipe(**rules))
    return {tensor.name: (rule.type, rule.granularity) for tensor, rule in found.tensors.items()}


@pytest.mark.parametrize(
    ("mode", "rule", "layers"),
    [
        ("dynamic", {"kind": "conv_2d", "type": "int4"}, [0, 2]),
        ("dynamic", {"name": "^block/", "type": "int4"}, [1, 2]),
        ("dynamic", {"name": "^block/", "kind": "CONV_2D", "type": "int4"}, [2]),
        ("dynamic", {"min_elements": 1250, "type": "int4"}, [0, 2]),
        ("int8", {"precision": "int4"}, [0, 1, 2, 5]),
        ("int8", {"precision": "int16"}, [0, 1, 2, 3, 4, 5, 6]),
        ("int8", {"name": f"^{SUM}$", "precision": "float32"}, [3]),
        ("int8", {"scope": f"^{SUM};$", "precision": "float32"}, [3]),
        ("int8", {"scope": f"^{SUM}$", "precision": "float32"}, []),
        ("int8", {"scope": "^block/", "precision": "float32"}, []),
    ],
)
def test_what_a_pattern_matches(mode, rule, layers):
    matched = patterns.matched_layers(MODEL, Recipe(mode=mode), PatternRule(**rule))
    assert [layer.index for layer in matched] == layers


def test_the_last_pattern_wins_whole():
    rules = [
        PatternRule(type="int4", granularity="tensor"),
        PatternRule(name="block", type="float16"),
        PatternRule(kind="CONV_2D"),
    ]
    assert asked(patterns=rules) == {"block/depthwise": ("float16", None), "head/weights": ("int4", "tensor")}


def test_own_rules_win_over_patterns():
    assert asked(
        patterns=[PatternRule(type="int4", granularity="channel")],
        tensors=[
            TensorRule(name="stem/filter", granularity="tensor"),
            TensorRule(name="head/weights", type="int8"),
        ],
        operators=[OperatorRule(1, "float32"), OperatorRule(2, "int16")],
    ) == {
        "stem/filter": ("int4", "tensor"),
        "block/pointwise": ("int4", "channel"),
        "head/weights": ("int8", None),
    }


def test_the_file_follows_the_patterns_and_runs(tmp_path):
    write_model(MODEL, tmp_path / "m.tflite")
    rules = [PatternRule(name="block", precision="float32"), PatternRule(kind="FULY_CONNECTED", type="int4")]
    result = Subject.calibrated(tmp_path / "m.tflite", count=8).quantize(mode="int8", patterns=rules)
    types = [result.stored(name).dtype for name in ("stem/filter", "block/depthwise", "block/pointwise")]
    assert types == [DType.INT8, DType.FLOAT32, DType.FLOAT32]
    assert 'FULY_CONNECTED layers matches no layer. Did you mean "FULLY_CONNECTED"?' in result.warnings
    assert result.decibels() > 25


def test_a_search_signs_its_own_rules_and_leaves_the_others():
    stem, head = (
        next(t for t in MODEL.tensors() if t.name == name) for name in ("stem/filter", "head/weights")
    )
    given = Recipe(
        patterns=[PatternRule(name="block", type="int4")], tensors=[TensorRule(index=stem.index, range="mse")]
    )
    found = with_rules(MODEL, given, {stem: {"type": None}, head: {"type": "int4"}}, None, "why", "tune")
    assert [(rule.index, rule.author, rule.reason) for rule in found.tensors] == [
        (stem.index, None, None),
        (head.index, "tune", "why"),
    ]
    assert found.patterns == given.patterns


@pytest.mark.parametrize(
    "rules",
    [
        {"patterns": [PatternRule(name=r"\d+é", range=[-1, 1], min_elements=5)]},
        {"tensors": [TensorRule(index=1, type="int8", author="auto")]},
    ],
)
def test_what_an_older_release_cannot_read_is_version_2(rules, tmp_path):
    save_recipe(Recipe(**rules), tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_bytes())["version"] == 2
    assert repr(load_recipe(tmp_path / "r.json")) == repr(Recipe(**rules))


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"name": "*attention*"}, r'write "\.\*"'),
        ({"scope": "(a"}, "not a regular expression"),
        ({"kind": ["CONV_2D"]}, "text in quotes"),
        ({"granularity": 33}, "multiple of 32"),
        ({"author": "Tune"}, 'Did you mean "tune"'),
    ],
)
def test_a_faulty_pattern_names_its_fault(rule, message):
    with pytest.raises(QuantscopeError, match=message):
        PatternRule(**rule)


def test_a_pattern_that_would_run_for_ever_is_an_error(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS_A_NAME", 0.02)
    model = small_cnn()
    model.subgraphs[0].operators[0].outputs[0].name = "a" * 80 + "!"
    with pytest.raises(QuantscopeError, match="too long"):
        match_rules(model, Recipe(patterns=[PatternRule(name="(a|aa)+$", type="int8")]))
