import json
from dataclasses import replace

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.base import text
from quantscope.quant.base.progress import Progress
from quantscope.quant.cli.main import main
from quantscope.quant.recipe.recipe import Recipe, TensorRule
from quantscope.quant.targets.arena import estimate_arena
from quantscope.quant.tuning.goal import Goal, parse_size
from quantscope.quant.tuning.search import tune
from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA
from support import litert
from support.builder import Graph
from support.quantizing import Subject


@pytest.fixture(scope="module")
def branches(tmp_path_factory):
    """Two equal branches are summed, one of them turned down a hundredfold."""
    graph = Graph()
    x = graph.input((4, 96))
    loud, quiet = graph.dense(x, 96, name="loud"), graph.dense(x, 96, name="quiet")
    path = tmp_path_factory.mktemp("branches") / "m.tflite"
    return Subject.calibrated(
        graph.save(path, graph.add(loud, graph.mul(quiet, graph.constant(0.01)))), count=64
    )


def searched(subject, goal, base=None, **more):
    return tune(
        subject.statistics, subject.calibration, goal, base or Recipe(), picks_mode=base is None, **more
    )


def types(subject, tuning):
    result = subject.quantize(tuning.best.trial.recipe)
    assert result.preview.size == tuning.best.trial.size
    return [result.stored(name).dtype.label for name in ("loud", "quiet")]


def test_a_search_from_float16_narrows_layers_too(branches):
    assert types(branches, searched(branches, Goal(max_size=18_000), Recipe(mode="float16"))) == [
        "int8",
        "int4",
    ]


def test_the_bytes_go_to_the_layer_that_matters(branches):
    tuning = searched(branches, Goal(max_size=18_000))
    assert tuning.is_met
    assert types(branches, tuning) == ["int8", "int4"]
    assert (tuning.final.samples, tuning.best.trial.score.samples) == (16, 48)
    assert {point.trial.recipe.mode for point in tuning.points if point.is_reference} == {
        "dynamic",
        "weight-only",
        "float16",
        "int8",
    }


def test_a_noise_limit_gives_the_smallest_file_that_meets_it(branches):
    tuning = searched(branches, Goal(min_sqnr=55))
    assert types(branches, tuning) == ["float16", "int4"]
    assert branches.quantize(tuning.best.trial.recipe).decibels(litert.random_inputs(branches.path)) >= 55


def test_the_users_mode_and_rules_are_kept(branches):
    base = Recipe(mode="int8", integer_only=True, tensors=(TensorRule(name="quiet", type="int8"),))
    tuning = searched(branches, Goal(max_size=20_000), base)
    assert (tuning.best.trial.recipe.mode, types(branches, tuning)) == ("int8", ["int4", "int8"])


def test_micro_users_hear_of_a_larger_arena(branches):
    micro = Recipe(mode="int8", target="micro")
    narrow = searched(branches, Goal(min_sqnr=10), micro)
    arena = estimate_arena(branches.quantize(narrow.best.trial.recipe).preview.result.model).total
    assert any(f"an arena of about {text.size(arena)}" in note for note in narrow.notes)
    rules = tuple(TensorRule(name=name, type="int8") for name in ("loud", "quiet"))
    assert searched(branches, Goal(min_sqnr=10), replace(micro, tensors=rules)).notes == []


def test_cancelling_keeps_the_best_so_far(branches):
    seen = []
    progress = Progress(is_cancelled=lambda: len(seen) >= 2)
    tuning = searched(branches, Goal(max_size=30_000), progress=progress, on_point=seen.append)
    assert (tuning.was_cancelled, tuning.is_met, tuning.final) == (True, True, None)
    assert tuning.best in seen


def test_an_accuracy_limit_needs_labels(branches):
    with pytest.raises(quant.QuantscopeError, match="needs labelled samples"):
        searched(branches, Goal(max_accuracy_drop=1))


def test_an_unreachable_limit_says_what_is_reachable_and_writes_nothing(branches, tmp_path, capsys):
    data = branches.folder / "m.npz"
    assert (
        main(
            ["tune", str(branches.path), "--data", str(data), "--max-size", "5kB", "-o", str(tmp_path / "t")]
        )
        == 3
    )
    assert "The smallest that was reached: 8," in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_the_saved_recipe_gives_the_same_bytes_and_keeps_accuracy(tmp_path, capsys):
    tuned, again, recipe = (str(tmp_path / name) for name in ("tuned.tflite", "again.tflite", "recipe.json"))
    given = [str(SAMPLE_MODEL), "--data", str(SAMPLE_CALIBRATION_DATA)]
    assert (
        main(["tune", *given, "--max-accuracy-drop", "1.5", "-o", tuned, "--save-recipe", recipe, "--json"])
        == 0
    )
    report = json.loads(capsys.readouterr().out)
    assert main(["quantize", *given, "--recipe", recipe, "-o", again]) == 0
    assert (tmp_path / "tuned.tflite").read_bytes() == (tmp_path / "again.tflite").read_bytes()
    assert report["size"] < SAMPLE_MODEL.stat().st_size / 5
    with np.load(SAMPLE_TEST_DATA) as test:
        assert (
            litert.accuracy(tuned, test["x"], test["y"])
            >= litert.accuracy(SAMPLE_MODEL, test["x"], test["y"]) - 0.015
        )


@pytest.mark.parametrize(
    ("typed", "size"),
    [("60000", 60_000), ("60,000", 60_000), ("60kB", 60_000), ("60 KB", 60_000), ("1.5MiB", 1_572_864)],
)
def test_sizes_as_people_type_them(typed, size):
    assert parse_size(typed) == size


@pytest.mark.parametrize("typed", ["", "0", "-5", "60.000", "1,5MB", "1,500kB", "sixty"])
def test_a_size_that_is_ambiguous_or_none_is_refused(typed):
    with pytest.raises(quant.QuantscopeError, match="not a size"):
        parse_size(typed)
