"""Each task's figure against a value worked out by hand, its interval, and the grade that follows."""

import numpy as np
import pytest

from quantscope.quant.analysis.outputs import output_facts
from quantscope.quant.base.reasons import Reason
from quantscope.quant.metrics.figure import Accumulator
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.registry import recognise
from quantscope.quant.metrics.request import TaskRequest
from quantscope.quant.metrics.verdict import Findings, Grounds, judge
from support.builder import Graph


def figure(kind, before, after, threshold=None, batch=None):
    """`before` and `after` hold one output's samples, or are tuples with several outputs'."""
    before, after = (
        [np.asarray(values, np.float32)[:, None] for values in (side if isinstance(side, tuple) else [side])]
        for side in (before, after)
    )
    graph = Graph()
    x = graph.input((1, 7))
    facts = output_facts(graph.model(*(graph.op("ABS", [x], values.shape[1:]) for values in before)))
    observed = [Observed(fact, values, False) for fact, values in zip(facts, before, strict=True)]
    (metric,) = recognise(observed, {None: kind}, TaskRequest(threshold=threshold))
    accumulator, batch = Accumulator(metric), batch or len(before[0])
    for start in range(0, len(before[0]), batch):
        accumulator.add(*([values[start : start + batch] for values in side] for side in (before, after)))
    return accumulator.figure()


def agreeing(kept, count):
    classes = np.arange(count) % 4
    return figure(
        "classes", np.eye(4)[classes], np.eye(4)[np.where(np.arange(count) < kept, classes, classes - 1)]
    )


def graded(*figures, **grounds):
    verdict = judge(Findings(figures), Grounds(**grounds))
    return verdict.grade, verdict.reasons[0].code


def test_classes_agree_on_the_top_one():
    before, after = [[3, 1, 0], [0, 2, 1], [0, 1, 5], [4, 3, 0]], [[9, 1, 0], [0, 2, 1], [0, 1, 2], [3, 4, 0]]
    assert figure("classes", before, after).value == 3 / 4


@pytest.mark.parametrize(("threshold", "expected"), [(None, 2 * 2 / (3 + 4)), (0.75, 2 * 1 / (2 + 1))])
@pytest.mark.parametrize("as_logits", [False, True])
def test_scores_count_decisions_from_the_threshold(threshold, expected, as_logits):
    sides = np.array([[[0.9, 0.6, 0.1], [0.8, 0.2, 0.3]], [[0.8, 0.4, 0.6], [0.7, 0.55, 0.3]]])
    sides = np.log(sides / (1 - sides)) if as_logits else sides
    assert figure("scores", *sides, threshold).value == pytest.approx(expected)


def test_detections_match_by_class_and_overlap_in_any_order():
    def outputs(*rows):
        rows = np.array(rows)
        return rows[None, :, :4], rows[None, :, 4], rows[None, :, 5]

    before = outputs(
        (0, 0, 10, 10, 0.9, 1), (20, 0, 30, 10, 0.8, 1), (40, 0, 50, 10, 0.7, 2), (60, 0, 70, 10, 0.6, 0)
    )
    # In turn: an IoU of 7/13, the same box, another class, and an IoU of 6/14.
    after = outputs(
        (23, 0, 33, 10, 0.9, 1), (0, 0, 10, 10, 0.8, 1), (40, 0, 50, 10, 0.7, 1), (64, 0, 74, 10, 0.6, 0)
    )
    found = figure("boxes", before, after)
    assert (found.value, found.metric.details(found.totals)) == (0.5, "2 of 4 kept, 2 added")


def test_a_class_just_short_of_its_number_is_the_one_below_as_in_an_app():
    boxes, scores = [[(0, 0, 10, 10), (20, 0, 30, 10)]], [[0.9, 0.8]]
    assert figure("boxes", (boxes, scores, [[1, 2]]), (boxes, scores, [[0.996, 2.004]])).value == 0.5


def test_neighbours_that_suppression_removes_do_not_count():
    cells = [(8 * x + 4, 8 * y + 4, 40, 40, 0.01, 0.9, 0.1) for y in range(8) for x in range(8)]
    before = np.array([cells] * 2)
    before[:, [9, 54], 4] = 0.9
    after = before.copy()
    after[:, 10, 4] = 0.8  # It overlaps the box of cell 9 by two thirds.
    after[1, 54, 5] = 0.5  # Times the objectness, that is under the threshold.
    assert figure("boxes", before, after).value == pytest.approx(2 * 3 / (4 + 3))


def test_a_mask_s_small_class_counts_as_much_as_the_background():
    before, after = np.zeros((2, 1, 10, 10), int)
    before[0, 0, :4], after[0, 0, :1] = 2, 2
    found = figure("mask", np.eye(3)[before], np.eye(3)[after])
    assert found.value == pytest.approx((96 / 99 + 1 / 4) / 2)
    assert [finding.code for finding in found.findings] == ["class-lost"]


def test_values_are_centred_and_the_worst_column_counts():
    before = np.array([[1000, 9000], [1002, 1000], [1004, 5000], [1006, 3000]])
    after = before + np.array([[1, 50], [-1, 50], [1, 50], [-1, 50]])
    assert figure("values", before, after).value == pytest.approx(1 - 4 / 20)


def test_a_picture_has_its_psnr_beside_r2():
    before = np.tile([0, 255], (2, 16, 8))[..., None].repeat(3, axis=3)
    found = figure("signal", before, before + 25.5)
    assert (found.value, found.metric.details(found.totals)) == (pytest.approx(0.96), "PSNR 20.0 dB")


def test_an_embedding_keeps_its_nearest_neighbours():
    def vectors(*degrees):
        return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    # Only the third moves, from beside the fourth to beside the second.
    assert figure("embedding", vectors(0, 10, 80, 90, 170), vectors(0, 10, 30, 90, 170)).value == 4 / 5


def test_a_figure_does_not_depend_on_how_samples_are_batched():
    before, noise = np.random.default_rng(0).standard_normal((2, 300, 3))
    whole, streamed = (figure("values", before, before + noise / 10, batch=batch) for batch in (None, 7))
    assert (streamed.value, *streamed.interval) == pytest.approx((whole.value, *whole.interval))


def test_eight_samples_do_not_read_like_five_thousand():
    assert agreeing(8, 8).interval == pytest.approx((8 / (8 + 1.96**2), 1), abs=1e-3)
    assert agreeing(5000, 5000).interval[0] > 0.999


def test_the_interval_of_r2_holds_the_true_value_nineteen_times_in_twenty():
    runs = np.random.default_rng(0).standard_normal((60, 2, 30, 1))
    intervals = [figure("values", before, before + noise / 5).interval for before, noise in runs]
    assert sum(low <= 0.96 <= high for low, high in intervals) >= 54
    assert np.median([high - low for low, high in intervals]) < 0.1


@pytest.mark.parametrize(
    ("kept", "count", "expected"),
    [
        (197, 200, ("good", "kept")),
        (180, 200, ("doubtful", "loss")),
        (100, 200, ("poor", "ruined")),
        (8, 8, ("unknown", "too-few")),
    ],
)
def test_the_grade_follows_the_figure(kept, count, expected):
    assert graded(agreeing(kept, count)) == expected


def test_the_worst_output_and_any_doubt_hold_the_grade_down():
    fine, doubt = agreeing(200, 200), (Reason("saturated", "The outputs are saturated."),)
    assert graded(fine, agreeing(100, 200)) == ("poor", "ruined")
    assert graded(fine, doubts=doubt) == ("doubtful", "saturated")
    assert graded(agreeing(100, 200), doubts=doubt) == ("poor", "ruined")
    assert graded(fine, is_synthetic=True) == ("unknown", "synthetic")


def test_a_rare_class_that_is_lost_shows_behind_a_high_agreement():
    classes = np.array([0, 1] * 495 + [2] * 10)
    assert graded(figure("classes", np.eye(3)[classes], np.eye(3)[classes % 2])) == ("doubtful", "class-lost")


def test_without_a_decision_nothing_is_known_and_false_ones_are_a_ruin():
    quiet = np.full((50, 3), 0.1)
    assert graded(figure("scores", quiet, quiet)) == ("unknown", "too-few")
    assert graded(figure("scores", quiet, quiet + 0.5)) == ("poor", "ruined")
