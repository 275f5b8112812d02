"""What the fast paths must not change, and memory that must not grow. Nothing here is timed."""

import os
import tracemalloc

import numpy as np
import pytest

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.numerics.rounding import round_away_to
from quantscope.quant.numerics.tiles import TILE_ELEMENTS
from quantscope.quant.numerics.values import float_constant
from support.builder import Graph, small_cnn
from support.quantizing import Subject, round_away


def test_fast_rounding_is_exact_on_and_around_every_half():
    halves = np.arange(-32767, 32767, 0.5, dtype=np.float32)
    values = np.concatenate(
        [(halves[halves != 0].view(np.int32) + step).view(np.float32) for step in range(-3, 4)]
    )
    values = np.append(values, np.float32([0, -0.0, 1e-45, -1e-45]))
    assert np.array_equal(round_away_to(values.copy(), np.dtype(np.int16)), round_away(values))


@pytest.mark.parametrize("width", [4, TILE_ELEMENTS], ids=["one tile", "many"])
@pytest.mark.parametrize("stray", [np.nan, np.inf, -np.inf])
def test_an_extent_skips_and_counts_what_is_not_finite(width, stray):
    values = np.ones((3, width), np.float32)
    values[0], values[1, :2], values[2, -1] = stray, (-2, stray), 5
    low, high, non_finite = Statistics(small_cnn()).extent(float_constant("w", values), axis=0)
    assert (low.tolist(), high.tolist(), non_finite) == ([0, -2, 1], [0, 1, 5], width + 1)


@pytest.mark.parametrize("options", [{}, {"mode": "float16"}, {"weight_type": "int4"}], ids=str)
def test_memory_does_not_follow_the_largest_tensor(options, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    graph = Graph()
    weight = graph.constant(np.broadcast_to(graph.normal(1, 4096), (8192, 4096)))
    path = graph.save(tmp_path / "wide.tflite", graph.dense(graph.input((1, 4096)), weight=weight))
    tracemalloc.start()
    try:
        result = Subject(path).quantize(**options)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.preview.plan.weight_counts[0] and peak < weight.data.nbytes / 4


def test_tensors_added_for_one_repeated_name_get_names_of_their_own(tmp_path):
    graph = Graph()
    x = graph.input((1, 40), name="w_dequantize_1")
    for _ in range(3):
        x = graph.dense(x, 40, name="w")
    result = Subject(graph.save(tmp_path / "alike.tflite", x)).quantize(mode="weight-only")
    added = [op.outputs[0].name for op in result.preview.result.model.operators() if op.kind == "DEQUANTIZE"]
    assert added == ["w_dequantize", "w_dequantize_2", "w_dequantize_3"]
