import json

import pytest

from quantscope import quant
from quantscope.quant.cli.main import main
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.tuning.goal import Goal
from quantscope.quant.tuning.search import tune
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from support.builder import save
from support.dead_channels import half_dead_cnn
from support.memory import wide_and_narrow
from support.quantizing import PLAIN, Subject

MICRO = Recipe(mode="int8", target="micro", **PLAIN)


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    return Subject.calibrated(save(wide_and_narrow(), tmp_path_factory.mktemp("ram") / "m.tflite"), count=16)


def searched(subject, **limits):
    return tune(subject.statistics, subject.calibration, Goal(**limits), MICRO)


def test_flash_is_saved_only_where_the_ram_allows(subject):
    limit = subject.quantize(MICRO).preview.size - 6000
    assert searched(subject, max_size=limit - 4000).best.trial.arena > 25_000
    tuning = searched(subject, max_size=limit, max_ram=9000)
    result = subject.quantize(tuning.best.trial.recipe)
    assert tuning.is_met and result.preview.size <= limit
    assert estimate_arena(read_model(result.path)).total == tuning.best.trial.arena <= 9000
    assert result.stored("large").dtype.label == "int8"
    assert all(point.trial.arena <= 9000 for point in tuning.points if not point.is_reference)


def test_a_limit_on_ram_alone_can_cost_scales_and_does_not_end_in_float(subject):
    plain = subject.quantize(MICRO).preview
    limit = estimate_arena(plain.result.model).total - 600
    tuning = searched(subject, max_ram=limit)
    assert tuning.is_met and tuning.best.trial.arena <= limit and tuning.best.trial.size < 1.1 * plain.size


def test_a_limit_that_cannot_be_met_names_the_peak(tmp_path, capsys):
    subject, output = (
        Subject.calibrated(save(half_dead_cnn(), tmp_path / "m.tflite"), count=8),
        tmp_path / "out",
    )
    flags = ["--data", str(tmp_path / "m.npz"), "--rounding", "nearest", "-o", str(output), "--json"]
    flags += ["--weight-range", "minmax", "--activation-range", "minmax"]
    assert main(["tune", str(subject.path), "--max-ram", "2kB", *flags]) == 3
    report = json.loads(capsys.readouterr().out)
    assert (report["met"], report["recipe"]["target"], report["recipe"]["prune"]) == (False, "micro", True)
    assert report["arena_bytes"] == min(point["arena_bytes"] for point in report["points"]) > 2000
    assert (
        any("The peak is at CONCATENATION #6" in said for said in report["warnings"]) and not output.exists()
    )


def test_the_limit_needs_micro(subject):
    with pytest.raises(QuantscopeError, match="Choose Micro"):
        quant.tune(subject.path, data=subject.folder / "m.npz", max_ram="9kB", target="litert")


def test_some_limit_is_needed(subject):
    with pytest.raises(SystemExit, match="2"):
        main(["tune", str(subject.path), "--data", "none.npz"])
    with pytest.raises(QuantscopeError, match="Give one limit"):
        Goal(max_ram=-1)
