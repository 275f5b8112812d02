import json
from pathlib import Path

import numpy as np
import pytest

from quantscope.quant import (
    CustomOp,
    OperatorRule,
    QuantscopeError,
    Recipe,
    TensorRule,
    load_recipe,
    save_recipe,
)
from quantscope.quant.recipe.matching import match_rules
from support.builder import small_cnn

VERSION_1 = Path(__file__).with_name("recipe_v1.json")  # users have files like it: never edit it


def test_a_version_1_file_opens_whole_and_is_written_the_same(tmp_path):
    recipe = load_recipe(VERSION_1)
    assert recipe == Recipe(
        mode="int8",
        hybrid_scheme="previous",
        min_elements=64,
        weight_type="int4",
        block_size=32,
        weight_range="mse",
        activation_range="percentile",
        rounding="compensated",
        equalize=True,
        io_type="uint8",
        integer_only=True,
        target="tflite-2.14",
        strip_names=True,
        custom_ops=[CustomOp("Mine", [1, 2], hybrid=True)],
        tensors=[
            TensorRule(subgraph=0, index=3, name="stem/filter", shape=[8, 3], type="int8", range=[-1.5, 2]),
            TensorRule(name="poids/é", range="entropy", rounding="nearest", granularity="channel"),
        ],
        operators=[OperatorRule(4, "int16", subgraph=1, kind="CONV_2D")],
    )
    save_recipe(recipe, tmp_path / "copy.json")
    assert json.loads((tmp_path / "copy.json").read_bytes()) == json.loads(VERSION_1.read_bytes())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_recipe(encoding, tmp_path):
    (tmp_path / "r.json").write_text(VERSION_1.read_text("utf-8"), encoding, newline="\r\n")
    assert load_recipe(tmp_path / "r.json") == load_recipe(VERSION_1)


def test_a_name_that_is_not_utf_8_survives(tmp_path):
    recipe = Recipe(tensors=[TensorRule(name="caf\udce9", type="int8")])
    save_recipe(recipe, tmp_path / "r.json")
    assert load_recipe(tmp_path / "r.json") == recipe


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"min_element": 5}', 'Did you mean "min_elements"'),
        ('{"hybrid-scheme": "previous"}', 'Did you mean "hybrid_scheme"'),
        ('{"mode": "Int8"}', 'Did you mean "int8"'),
        ('{"mode": ["int8"]}', '"mode" cannot be'),
        ('{"mode": "int8", "mode": "dynamic"}', "given twice"),
        ('{"min_elements": "1,024"}', "whole number"),
        ('{"integer_only": "false"}', "true or false"),
        ('{"target": "mikro"}', 'Did you mean "micro"'),
        ('{"tensors": [{"name": "w", "typ": "int8"}]}', 'entry 1 of "tensors". Did you mean "type"'),
        ('{"tensors": [{"name": "w", "range": [1, -1]}]}', "low then high"),
        ('{"tensors": [{"name": "w", "range": [NaN, 1]}]}', "finite"),
        ('{"tensors": [{"type": "int8"}]}', 'needs an "index"'),
        ('{"operators": [{"index": 1}]}', 'lacks "precision"'),
        ('{"version": 3}', "reads version"),
        ('{"mode": "int8",}', "line 1, column"),
        ("[]", "one JSON object"),
        ("", "not valid JSON"),
    ],
)
def test_a_faulty_file_names_its_fault(content, message, tmp_path):
    (tmp_path / "r.json").write_text(content, "utf-8", newline="")
    with pytest.raises(QuantscopeError, match=message):
        load_recipe(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"tensors": [TensorRule(name="stem/filtre")]}, 'Did you mean "stem/filter"'),
        ({"tensors": [TensorRule(index=2, name="stem/filter")]}, "Did you mean index 1"),
        ({"tensors": [TensorRule(index=1, shape=[3, 3])]}, "another model"),
        ({"tensors": [TensorRule(index=99)]}, "only 17"),
        (
            {"tensors": [TensorRule(index=1, type="int8"), TensorRule(name="stem/filter", type="int4")]},
            "Two rules",
        ),
        ({"operators": [OperatorRule(3, "int8", kind="CONV_2D")]}, "Did you mean index 2"),
        ({"custom_ops": [CustomOp("Mine", [1])]}, 'no custom operator "Mine"'),
    ],
)
def test_a_rule_that_matches_nothing_is_an_error(rules, message):
    with pytest.raises(QuantscopeError, match=message):
        match_rules(small_cnn(), Recipe(**rules))


def test_numpy_values_make_the_same_rule():
    given = TensorRule(index=np.int32(3), shape=np.array([2, 4]), range=(np.float32(-1), np.float32(0.5)))
    assert repr(given) == repr(TensorRule(index=3, shape=(2, 4), range=(-1.0, 0.5)))
