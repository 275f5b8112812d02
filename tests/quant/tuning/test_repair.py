"""Models whose signal-to-noise ratio misleads: the verdict must see a ruin, and `auto` must mend it."""

from dataclasses import replace

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant import Data, Recipe
from quantscope.quant.cli.main import main
from support import litert, misleading
from support.builder import save
from support.quantizing import PLAIN

INT8, PLAIN_INT8 = Recipe(mode="int8"), Recipe(mode="int8", **PLAIN)


class Trial:
    def __init__(self, build, folder, count=80, **flags):
        self.case, self.result = build(), folder / "result.tflite"
        self.model = save(self.case.model, folder / "model.tflite")
        np.save(folder / "data.npy", self.case.draw(count, 1))
        self.data, self.tests = Data(folder / "data.npy", **flags), self.case.draw(count, 2)

    def quantize(self, recipe):
        return quant.quantize(self.model, self.result, recipe=recipe, data=self.data, force=True)

    def run(self, path):
        if self.data.stream or self.data.state:
            return litert.run_stream(path, self.tests)
        return litert.run(path, ([x] for x in self.tests))

    @property
    def really(self):
        return self.case.measure(self.run(self.model), self.run(self.result))


def rules(report):
    return [*report["recipe"].get("tensors", ()), *report["recipe"].get("operators", ())]


def float_operators(report):
    return [operator["kind"] for operator in report["operators"] if operator["kernel"] == "float"]


@pytest.mark.parametrize(
    ("build", "mode", "most_floats"),
    [
        (misleading.logit_tail, "int8", 0),
        (misleading.logit_tail_in_a_map, "int8", 2),
        (misleading.offset_output, "int8", 1),
        (misleading.unlike_outputs, "int8", 2),
        (misleading.unlike_inputs, "int8", 2),
        (misleading.folded_inputs, "int8", 1),
        (misleading.folded_inputs, "dynamic", 2),
    ],
)
def test_a_ruin_is_poor_and_auto_mends_it(build, mode, most_floats, tmp_path):
    trial = Trial(build, tmp_path)
    ruined = trial.quantize(Recipe(mode=mode, **PLAIN))
    assert (ruined["verdict"]["grade"], trial.really < 0.5) == ("poor", True)
    assert ruined["verdict"]["reasons"][0]["text"] in ruined["warnings"]

    mended = trial.quantize(Recipe(mode=mode))
    assert (mended["verdict"]["grade"], mended["task"]["kind"]) == ("good", trial.case.kind)
    assert trial.really > 0.997
    assert mended["size"] < mended["original_size"] / 2
    assert len(float_operators(mended)) <= most_floats
    assert rules(mended) and all(rule["reason"] for rule in rules(mended))
    assert any(warning.startswith("auto added rules") for warning in mended["warnings"])


@pytest.mark.parametrize(
    ("build", "floats"),
    [
        (misleading.sorted_detections, []),
        (misleading.post_processed, ["TFLite_Detection_PostProcess"]),
        (misleading.pixels_beside_scores, ["CONCATENATION", "TRANSPOSE"]),
    ],
)
def test_a_sound_detector_raises_no_alarm_and_gets_no_rule(build, floats, tmp_path):
    trial = Trial(build, tmp_path)
    report = trial.quantize(INT8)
    assert (report["verdict"]["grade"], report["task"]["kind"], trial.really) == ("good", "boxes", 1)
    assert (rules(report), float_operators(report)) == ([], floats)
    assert all("left in float" in warning for warning in report["warnings"])


def test_one_scale_over_boxes_and_scores_is_named_with_the_way_out(tmp_path):
    trial = Trial(misleading.pixels_beside_scores, tmp_path, 48)
    report = trial.quantize(replace(INT8, io_type="int8"))
    reasons = {reason["code"]: reason["text"] for reason in report["verdict"]["reasons"]}
    assert (report["verdict"]["grade"], trial.really) == ("poor", 0)
    assert '"found"' in reasons["output-too-coarse"] and "--io-type float32" in reasons["output-too-coarse"]
    assert litert.interpreter(trial.result).get_output_details()[0]["dtype"] is np.int8


def test_one_scale_over_unlike_input_columns_is_named(tmp_path):
    verdict = Trial(misleading.unlike_inputs, tmp_path).quantize(replace(PLAIN_INT8, io_type="int8"))[
        "verdict"
    ]
    assert (verdict["grade"], verdict["reasons"][1]["code"]) == ("poor", "input-too-coarse")


def test_four_bit_weights_over_unlike_columns_still_run(tmp_path):
    report = Trial(misleading.folded_inputs, tmp_path).quantize(replace(PLAIN_INT8, weight_type="int4"))
    assert (report["verification"]["verified"], report["verdict"]["grade"]) == (True, "poor")


def test_a_saved_recipe_holds_the_repairs_and_gives_the_same_bytes(tmp_path):
    trial, saved = Trial(misleading.offset_output, tmp_path), tmp_path / "recipe.json"
    flags = ["--data", trial.data.paths, "--mode", "int8", "-o", trial.result, "--save-recipe", saved]
    assert main(["quantize", *map(str, [trial.model, *flags])]) == 0
    first, recipe = trial.result.read_bytes(), quant.load_recipe(saved)
    ((kind, reason),) = [(rule.kind, rule.reason) for rule in recipe.operators]
    assert (kind, "its layer leaves R² -" in reason) == ("FULLY_CONNECTED", True)
    trial.quantize(recipe)
    assert trial.result.read_bytes() == first


def test_tune_starts_from_the_repairs(tmp_path):
    trial = Trial(misleading.offset_output, tmp_path)
    report = quant.tune(trial.model, trial.result, data=trial.data, min_fidelity=0.99, recipe=INT8)
    assert (report["met"], report["final"]["fidelity"] >= 0.99, trial.really > 0.97) == (True, True, True)


@pytest.mark.parametrize(
    ("build", "flags"),
    [
        (misleading.state_in_a_variable, {"stream": True}),
        (misleading.state_passed_outside, {"state": {1: 1}}),
    ],
)
def test_drift_shows_and_is_mended(build, flags, tmp_path):
    trial = Trial(build, tmp_path, 500, **flags)
    assert (trial.quantize(PLAIN_INT8)["verdict"]["grade"] != "good", trial.really < 0.95) == (True, True)
    np.save(tmp_path / "tests.npy", trial.tests)
    data = replace(trial.data, paths=tmp_path / "tests.npy")
    compared = quant.compare(trial.model, trial.result, data=data, layers=False)
    assert compared["task"]["value"] == pytest.approx(trial.really, abs=1e-4)

    mended = trial.quantize(INT8)
    assert (mended["verdict"]["grade"], trial.really > 0.99) == ("good", True)
    assert "ADD" in float_operators(mended) and mended["size"] < mended["original_size"] / 2


def test_a_slow_stream_raises_no_alarm_and_needs_its_flag(tmp_path):
    trial = Trial(misleading.state_in_a_variable, tmp_path, 500, stream=True)
    recipe = Recipe(mode="weight-only", **PLAIN)
    assert (trial.quantize(recipe)["verdict"]["grade"], trial.really > 0.99) == ("good", True)
    trial.data = replace(trial.data, stream=False)
    verdict = trial.quantize(recipe)["verdict"]
    assert (verdict["grade"], verdict["reasons"][0]["code"]) == ("doubtful", "state-not-fed")
