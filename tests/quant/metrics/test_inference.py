"""Which task an output is taken for, and that no wrong guess lets a ruin pass."""

import numpy as np
import pytest

from quantscope.quant.analysis.outputs import output_facts
from quantscope.quant.metrics.figure import Accumulator
from quantscope.quant.metrics.observed import Observed
from quantscope.quant.metrics.registry import recognise
from quantscope.quant.metrics.request import INFERRED
from quantscope.quant.metrics.softening import sigmoid, softmax
from quantscope.quant.metrics.verdict import Findings, Grounds, judge
from support.builder import Graph

_COUNT, _PICTURE, _TABLE = 48, (1, 32, 32, 3), (1, 7)
_CELLS = np.array([(x + 0.5, y + 0.5, 1, 1) for y in range(8) for x in range(8)]) * 80


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((_COUNT, *shape))


def rare(*shape):
    """Logits, of which one in twenty is above 0."""
    return np.where(normal(*shape, seed=1) > 1.65, 3, -6) + normal(*shape, seed=2) / 3


def tailed(*shape):
    return rare(*shape) - 3000 * (normal(*shape, seed=1) < -1) * np.abs(normal(*shape, seed=3))


def blobs(channels):
    return 6 * normal(4, 4, channels).repeat(8, axis=1).repeat(8, axis=2)


def yolo(*scores):
    return np.concatenate([_CELLS + 5 * normal(64, 4), *scores], axis=2)


def inferred(given, last, *outputs):
    graph = Graph()
    x, outputs = graph.input(given), [values[:, None].astype(np.float32) for values in outputs]
    facts = output_facts(graph.model(*(graph.op(last, [x], values.shape[1:]) for values in outputs)))
    observed = [Observed(fact, values, False) for fact, values in zip(facts, outputs, strict=True)]
    return recognise(observed, {}, INFERRED), outputs


def grade(metrics, before, after):
    accumulators = [Accumulator(metric) for metric in metrics]
    for accumulator in accumulators:
        accumulator.add(before, after)
    return judge(Findings(tuple(accumulator.figure() for accumulator in accumulators)), Grounds()).grade


def in_eight_bits(values):
    step = (max(values.max(), 0) - min(values.min(), 0)) / 255
    return np.rint(values / step) * step


@pytest.mark.parametrize(
    ("kind", "given", "last", "outputs"),
    [
        ("classes", _TABLE, "SOFTMAX", [softmax(3 * normal(5))]),
        ("classes", _TABLE, "DIV", [softmax(3 * normal(5))]),
        ("classes", _TABLE, "ARG_MAX", [normal(1, 5).argmax(axis=2)]),
        ("classes", _TABLE, "ADD", [normal(10) + 8 * np.eye(10)[np.arange(_COUNT) % 10]]),
        ("scores", _TABLE, "LOGISTIC", [sigmoid(rare(20))]),
        ("boxes", _PICTURE, "ADD", [yolo(sigmoid(rare(64, 1)), sigmoid(normal(64, 3)))]),
        ("boxes", _PICTURE, "ADD", [yolo(sigmoid(rare(64, 3))).transpose(0, 2, 1)]),
        ("boxes", _PICTURE, "ADD", [rare(64, 1), normal(64, 16)]),
        ("boxes", _PICTURE, "ADD", [normal(64, 4), softmax(np.dstack([0 * rare(64, 1), rare(64, 2)]))]),
        ("mask", _PICTURE, "LOGISTIC", [sigmoid(blobs(1))]),
        ("mask", _PICTURE, "LOGISTIC", [sigmoid(blobs(1)).reshape(_COUNT, -1)]),
        ("mask", _PICTURE, "ADD", [blobs(6)]),
        ("mask", _PICTURE, "ADD", [blobs(6).transpose(0, 3, 1, 2)]),
        ("signal", _PICTURE, "ADD", [128 + blobs(1) + normal(32, 32, 3)]),
        ("signal", (1, 512), "ADD", [normal(512)]),
        ("embedding", _PICTURE, "L2_NORMALIZATION", [normal(16)]),
        ("embedding", _PICTURE, "ADD", [normal(128)]),
        ("values", _TABLE, "ADD", [normal(1)]),
        ("values", _TABLE, "ADD", [normal(3) * [1, 50, 900]]),
        ("values", _PICTURE, "LOGISTIC", [sigmoid(normal(17, 2) / 2)]),
    ],
)
def test_the_task_is_inferred_and_an_unchanged_output_is_good(kind, given, last, outputs):
    metrics, outputs = inferred(given, last, *outputs)
    assert [metric.kind for metric in metrics if not metric.is_guard] == [kind]
    assert grade(metrics, outputs, outputs) == "good"


@pytest.mark.parametrize(
    ("given", "outputs"),
    [
        pytest.param(_TABLE, [tailed(8)], id="a few logits"),
        pytest.param(_TABLE, [tailed(100)], id="many logits"),
        pytest.param((1, 16000), [tailed(50, 3)], id="logits for each step"),
        pytest.param(_PICTURE, [tailed(16, 16, 1)], id="a heat map"),
        pytest.param(_PICTURE, [tailed(16, 16, 3)], id="three heat maps"),
        pytest.param(_PICTURE, [tailed(16, 16, 17)], id="many heat maps"),
        pytest.param(_PICTURE, [tailed(3, 16, 16)], id="heat maps, channels first"),
        pytest.param(_PICTURE, [tailed(8, 8, 1), normal(8, 8, 4)], id="a detector's maps"),
        pytest.param(_PICTURE, [yolo(tailed(64, 2))], id="boxes with logits"),
        pytest.param(_TABLE, [yolo(sigmoid(rare(64, 2)))], id="boxes of no picture"),
        pytest.param(_PICTURE, [yolo(sigmoid(rare(64, 2))).reshape(_COUNT, 8, 8, 6)], id="boxes in a grid"),
        pytest.param(_PICTURE, [yolo(sigmoid(rare(64, 2))).reshape(_COUNT, -1)], id="boxes in one row"),
        pytest.param(
            _PICTURE, [np.dstack([300 + 90 * normal(17, 2), sigmoid(normal(17, 1))])], id="keypoints"
        ),
        pytest.param(_TABLE, [normal(64) + 5000], id="a wide offset"),
        pytest.param(_TABLE, [normal(64) * np.where(np.arange(64) == 5, 0.003, 1)], id="one small column"),
        pytest.param(_TABLE, [normal(300) * np.where(np.arange(300) == 5, 0.003, 1)], id="one of many"),
        pytest.param(_TABLE, [normal(96, 4) * [1, 1, 300, 1]], id="a forecast of unlike series"),
        pytest.param((1, 96, 4), [normal(96, 4) * [1, 1, 80, 1]], id="a reconstruction of unlike series"),
        pytest.param((1, 200), [normal(200) + np.arange(200) * 50], id="a reconstruction with offsets"),
        pytest.param(_PICTURE, [normal(32, 32, 2) * [1, 500]], id="unlike maps"),
    ],
)
def test_a_ruin_by_one_scale_is_never_good(given, outputs):
    metrics, outputs = inferred(given, "ADD", *outputs)
    assert grade(metrics, outputs, list(map(in_eight_bits, outputs))) in ("doubtful", "poor")
    assert grade(metrics, outputs, [values * np.float32(1.000001) for values in outputs]) == "good"
