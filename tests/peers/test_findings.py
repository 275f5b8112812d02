"""Every operator case and target case on each real runtime. Findings and runtime must agree, both ways."""

import json
import warnings
from pprint import pformat

import pytest

from peers import probe_versions
from peers.agreement import disagreements
from peers.runtimes import CMSIS_NN, RUNTIMES
from peers.trials import NAMES, quantized, trials_of, with_expected_outputs
from quantscope.quant.recipe.recipe import RecipeError
from quantscope.quant.targets.check import check_target
from quantscope.quant.targets.registry import parse_target
from quantscope.schema.files import read_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trials")


@pytest.fixture(scope="module")
def trials(folder):
    return with_expected_outputs([trial for name in NAMES for trial in trials_of(name, folder)], folder)


def faults(trial, target):
    """What the CPU takes over is no fault."""
    return {
        found.text
        for found in check_target(read_model(trial.path), parse_target(target))
        if found.effect != "cpu"
    }


@pytest.mark.filterwarnings("default:QUANTSCOPE_CMSIS_NN")
@pytest.mark.parametrize("target", RUNTIMES)
def test_files_made_without_regard_to_the_target(trials, folder, target):
    if target == "micro" and not CMSIS_NN:
        warnings.warn(
            "QUANTSCOPE_CMSIS_NN names no program, so the rules for CMSIS-NN go unchecked.", stacklevel=1
        )
    print(len(trials), "files")
    found = disagreements(trials, target, folder)
    assert not found, pformat(found)


@pytest.mark.parametrize("target", RUNTIMES)
def test_files_made_for_the_target(trials, folder, target):
    """Wherever the heedless file has a finding, the planner gets its turn, and may not spoil the model."""
    known, planned, spoilt = {trial.path for trial in trials}, [], {}
    for trial in trials:
        if trial.recipe and check_target(read_model(trial.path), parse_target(target)):
            try:
                again = quantized(trial.original, trial.name.split(": ")[1], trial.recipe, target)
            except RecipeError:
                assert trial.recipe.mode == "float16"
                continue
            if (found := faults(again, target)) and not faults(trial.original, target):
                spoilt[again.name] = found
            if again.path not in known:
                known.add(again.path)
                planned.append(again)
    print(len(planned), "files")
    assert planned
    found = spoilt | disagreements(planned, target, folder)
    assert not found, pformat(found)


def test_the_table_of_first_releases_is_what_the_wheels_say(tmp_path):
    assert probe_versions.probed_table(tmp_path) == json.loads(probe_versions.TABLE.read_bytes())
