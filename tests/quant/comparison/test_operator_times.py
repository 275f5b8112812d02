"""Which operators get a time, and when a difference counts. No test depends on how long anything took."""

import pytest

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.operator_times import profile_models
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.runtime.latency import Latency
from quantscope.quant.runtime.worker import Worker
from support.builder import small_cnn
from support.control_flow import branch_model, loop_model, running_total_model


@pytest.fixture(scope="module")
def worker():
    with Worker() as started:
        yield started


def test_each_layer_is_timed_together_with_what_decodes_its_weights(worker):
    model = small_cnn()
    result = make_preview(Statistics(model), Recipe(mode="float16")).result
    before, after = profile_models([model, result.model], None, worker)
    assert list(before.operators) == list(model.operators())
    assert list(after.operators) == [result.operators[operator] for operator in model.operators()]
    assert before.xnnpack and before.whole.median > 0
    assert set(after.by_kind) == {operator.kind for operator in model.operators()}


def test_a_loop_is_timed_by_the_operators_in_it(worker):
    model = loop_model()
    (profile,) = profile_models([model], None, worker)
    assert [op.kind for op in model.operators() if op not in profile.operators] == ["WHILE"]


def test_a_branch_that_is_not_taken_has_no_time(worker):
    (profile,) = profile_models([branch_model()], None, worker)
    assert [operator.subgraph.name for operator in profile.operators] == ["times 2"]


def test_operators_that_cannot_run_alone_are_left_out(worker):
    (profile,) = profile_models([running_total_model()], None, worker)
    assert [operator.kind for operator in profile.operators] == ["ADD"]


@pytest.mark.parametrize(
    ("after", "said"),
    [
        (Latency(1.15e-3, 0.1e-3), "no difference"),
        (Latency(1.5e-3, 0.1e-3), "1.5× slower"),
        (Latency(0.5e-3, 0.1e-3), "2.0× faster"),
    ],
)
def test_a_difference_within_the_spread_is_none(after, said):
    assert after.against(Latency(1e-3, 0.1e-3)) == said


def test_the_spread_is_half_of_the_interquartile_range():
    assert Latency.of([n * 1e-3 for n in (1, 2, 3, 4, 500)]).text == "3.00 ± 1.00 ms"
