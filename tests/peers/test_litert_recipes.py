"""Recipes in both directions, against litert-quantizer itself."""

import json
import warnings
from itertools import product

import numpy as np
import pytest

from peers.environments import LITERT_QUANTIZER
from quantscope import quant
from quantscope.quant.recipe.litert_quantizer.rules import parse_rules
from support import litert
from support.builder import save
from support.litert_recipes import MIN_MAX, mixed_model, rule, saved, types_of
from support.quantizing import PLAIN

DENSE = "FULLY_CONNECTED"
NAMED = (
    *("dynamic_wi8_afp32", "dynamic_wi4_afp32", "weight_only_wi8_afp32", "weight_only_wi4_afp32"),
    *("static_wi8_ai8", "static_wi8_ai16", "dynamic_legacy_wi8_afp32", "dynamic_wi4b32_afp32"),
)
THEIRS = {
    "float16": [rule("float16")],
    "unmatched stay float": [rule("dynamic", regex="^(first|stem)/out;$")],
    "no trailing semicolon": [rule("dynamic"), rule("float", regex="^first/out$")],
    "weights' names do not count": [rule("dynamic"), rule("float", regex="^first;")],
    "unsupported falls to earlier": [rule("dynamic", regex="."), rule("dynamic", 4)],
    "star erases": [rule("dynamic", operation="DEPTHWISE_CONV_2D"), rule("dynamic", 4)],
    "first appearance ranks": [
        rule("dynamic"),
        rule("float", regex="first"),
        rule("dynamic", 4, operation=DENSE),
    ],
    "small stays float": [rule("float16", regex="."), rule("dynamic", least=2000)],
    "their name for transposed": [rule("weight-only", operation="CONV_2D_TRANSPOSE")],
    "legacy block size": [rule("dynamic", 4, block_size=32)],
    "two bits": [rule("dynamic", 2, regex="first|second|table")],
    "mixed ways": [rule("dynamic"), rule("weight-only", 4, regex="first"), rule("float16", regex="stem")],
    "mse": [rule("dynamic", algorithm="MSE")],
    "static with exceptions": [
        rule(8),
        rule("weight-only", 4, operation=DENSE),
        rule("float", operation="CONV_2D"),
    ],
    "static int4": [rule(8, regex="."), rule(8, 4)],
    "static with float ports": [rule(8), rule("float", operation="INPUT"), rule("float", operation="OUTPUT")],
    "static with a dynamic layer": [rule(8), rule("dynamic", regex="second|table")],
    "two widths": [rule(8), rule(16, regex="second")],
}
PATTERNS = [
    quant.PatternRule(name="first", precision="float32"),
    quant.PatternRule(name="second", type="int4"),
]
OURS = {
    "dynamic": quant.Recipe(),
    "weight-only": quant.Recipe(mode="weight-only", min_elements=0),
    "float16": quant.Recipe(mode="float16"),
    "int4 in blocks": quant.Recipe(block_size=32, patterns=[quant.PatternRule(kind=DENSE, type="int4")]),
    "rules": quant.Recipe(patterns=PATTERNS, tensors=[quant.TensorRule(name="stem", type="float16")]),
    "mse": quant.Recipe(weight_range="mse"),
    "gptq": quant.Recipe(**PLAIN | {"rounding": "compensated"}),
    "int8": quant.Recipe(mode="int8", io_type="int8", **PLAIN),
    "int8 with rules": quant.Recipe(mode="int8", patterns=PATTERNS, **PLAIN),
    "int16x8": quant.Recipe(mode="int16x8", **PLAIN),
}


def ask(**request):
    return json.loads(LITERT_QUANTIZER.run("litert_recipes.py", request))


def assert_alike(folder, name, said):
    ours, theirs = types_of(folder / "ours"), types_of(folder / "theirs")
    if name in ("static_wi8_ai16", "int16x8") or (name == "float16" and "counterpart" in " ".join(said)):
        # BATCH_MATMUL's constant is int16 here and int8 there, and there it has no float16.
        assert ours.pop("matmul") != theirs.pop("matmul") and "BATCH_MATMUL" in " ".join(said)
    assert ours == theirs, said


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each case, the folder with `ours` and `theirs`, and our warnings."""
    folder = tmp_path_factory.mktemp("recipes")
    model, samples = save(mixed_model(), folder / "m.tflite"), folder / "x.npy"
    np.save(samples, np.random.default_rng(0).standard_normal((6, 1, 4, 4, 32), np.float32))
    read = {("read", name): rules for name, rules in (THEIRS | ask(names=NAMED)["named"]).items()}
    cases, jobs, found = read | {("written", name): recipe for name, recipe in OURS.items()}, [], {}
    with warnings.catch_warnings(action="ignore"):
        for number, (key, recipe) in enumerate(cases.items()):
            (own := folder / str(number)).mkdir()
            path, more = own / "recipe.json", {}
            if key in read:
                recipe = quant.load_recipe(saved(path, recipe), model=model)
            else:
                more = {"save_litert_recipe": path}
            data = samples if recipe.mode.startswith("int") or recipe.rounding == "compensated" else None
            report = quant.quantize(model, own / "ours", recipe=recipe, data=data, verify=False, **more)
            jobs.append({"model": model, "recipe": path, "samples": samples, "output": own / "theirs"})
            found[key] = own, report["warnings"]
    ask(jobs=jobs)
    return model, found


@pytest.mark.parametrize("name", [*NAMED, *THEIRS])
def test_their_recipe_gives_the_same_weights_the_same_types_here(results, name):
    model, (folder, said) = results[0], results[1]["read", name]
    assert_alike(folder, name, said)
    assert litert.worst_decibels(model, folder / "ours") > (-3 if name == "two bits" else 5)


@pytest.mark.parametrize("name", OURS)
def test_our_recipe_gives_the_same_weights_the_same_types_there(results, name):
    folder, said = results[1]["written", name]
    assert_alike(folder, name, said)


def test_we_know_which_operations_it_supports_in_each_way():
    algorithms = (
        MIN_MAX,
        "OCTAV",
        "MSE",
        "GPTQ",
        "OSCAR",
        "HADAMARD_ROTATION",
        "dequantized_weight_recovery",
    )
    grid = product(
        algorithms,
        ("dynamic", "weight-only", 8, 16),
        (2, 4, 8),
        ("TENSORWISE", "BLOCKWISE_64"),
        (True, False),
    )
    configs = [rule(way, bits, algorithm=key, granularity=g, symmetric=s) for key, way, bits, g, s in grid]
    configs.append(rule("float16"))
    theirs = ask(configs=configs)["supported"]
    for ours, supported in zip(parse_rules(configs)[0], theirs, strict=True):
        assert set(ours.operations) == set(supported), ours
