"""What the default recipe does without samples, against upstream's rounding to nearest."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe
from support.builder import Graph
from support.quantizing import Subject

RELU, RELU6 = 1, 3


def drawings(side, channels, low, high):
    """Pictures that are made in another way than the product's own."""
    random, found = np.random.default_rng(5), []
    for _ in range(24):
        image = Image.new("RGB", (side, side), tuple(random.integers(0, 256, 3)))
        for _ in range(6):
            corners = random.integers(0, side, 6).tolist()
            ImageDraw.Draw(image).polygon(
                corners, tuple((random.integers(40, 216) + random.integers(-40, 40, 3)).tolist())
            )
        pixels = np.array(image.filter(ImageFilter.GaussianBlur(1)), np.float32)[None, ..., :channels]
        found.append([low + (high - low) * pixels / 255])
    return found


def judged_on(path, samples):
    """The samples only measure: there is no calibration."""
    subject = Subject(path)
    subject.samples = samples
    return subject


def convolutions(path, channels=3, low=0, high=1, gain=1):
    """Its first layer normalizes pixels from `low` to `high`, as a folded batch normalization does."""
    graph = Graph()
    first = gain * graph.normal(16, 3, 3, channels) * 4 / (high - low)
    bias = graph.constant(-first.sum(axis=(1, 2, 3)) * (low + 0.45 * (high - low)))
    x = graph.conv(
        graph.input((1, 24, 24, channels)), weight=graph.constant(first), bias=bias, activation=RELU
    )
    x = graph.conv(graph.depthwise(graph.conv(x, 32, activation=RELU, name="w"), activation=RELU), 16)
    return judged_on(graph.save(path, x), drawings(24, channels, low, high))


def gain(subject, **options):
    result = subject.quantize(Recipe(**options))
    nearest = subject.quantize(**options)
    assert result.preview.size <= 1.03 * nearest.preview.size
    return result, result.decibels() - nearest.decibels()


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255)])
def test_the_scale_of_pictures_is_inferred_and_rounding_is_compensated_on_them(tmp_path, low, high):
    result, gained = gain(convolutions(tmp_path / "m.tflite", 3, low, high), mode="weight-only")
    assert f"synthetic pictures from {low} to {high}" in result.reason("w") and gained > 6


@pytest.mark.parametrize("options", [{}, {"weight_type": "int4"}, {"hybrid_scheme": "previous"}])
def test_it_gives_the_same_bytes_every_time_and_less_noise(tmp_path, options):
    (first, gained), (second, _) = (gain(convolutions(tmp_path / f"{n}.tflite"), **options) for n in "ab")
    assert first.path.read_bytes() == second.path.read_bytes() and gained > 1


@pytest.mark.parametrize("doubt", [{"channels": 1}, {"gain": 1e3}])
def test_in_doubt_about_the_input_it_balances(tmp_path, doubt):
    result, gained = gain(convolutions(tmp_path / "m.tflite", **doubt), mode="weight-only")
    assert "balanced rounding" in result.reason("w") and gained > 2


def test_a_quick_preview_says_that_a_better_one_follows(tmp_path):
    pictures, grey = (convolutions(tmp_path / f"{n}.tflite", n).statistics for n in (3, 1))
    quick, full = (make_preview(pictures, Recipe(), is_quick=is_quick) for is_quick in (True, False))
    assert (quick.plan.is_provisional, full.plan.is_provisional) == (True, False)
    assert not make_preview(grey, Recipe(), is_quick=True).plan.is_provisional


def test_very_large_dense_layers_are_rounded_to_nearest(tmp_path):
    graph = Graph()
    subject = Subject(graph.save(tmp_path / "m.tflite", graph.dense(graph.input((1, 2048)), 2049)))
    auto, nearest = subject.quantize(Recipe(strip_provenance=True)), subject.quantize(strip_provenance=True)
    assert auto.path.read_bytes() == nearest.path.read_bytes()


@pytest.mark.parametrize("activation", [RELU, RELU6])
def test_loud_rows_are_evened_out_unless_a_relu6_would_clip_them(tmp_path, activation):
    graph, loudness = Graph(), np.r_[[30] * 4, np.ones(60)]
    first, second = graph.normal(64, 64) * loudness[:, None], graph.normal(32, 64) / loudness
    x = graph.dense(graph.input((4, 64)), weight=graph.constant(first, name="w"), activation=activation)
    subject = Subject(graph.save(tmp_path / "m.tflite", graph.dense(x, weight=graph.constant(second))))
    result, gained = gain(subject, target="tflite-2.14")  # It has no scales for rows, which would help too.
    assert ("equalized" in result.reason("w"), gained > 10) == (activation == RELU,) * 2


def test_a_filter_bank_before_a_logarithm_computes_in_float(tmp_path):
    graph = Graph()
    bands = graph.dense(
        graph.input((1, 64)), weight=graph.constant(np.eye(32).repeat(2, axis=1), name="bank"), bias=None
    )
    floor = graph.op("MAXIMUM", [bands, graph.constant(1e-9)], (1, 32))
    spectra = [[np.float32(np.logspace(0, -6, 64) * n)[None]] for n in (1, 2, 3)]
    path = graph.save(tmp_path / "m.tflite", graph.dense(graph.op("LOG", [floor], (1, 32)), 32, name="w"))
    result, gained = gain(judged_on(path, spectra))
    assert "logarithm" in result.reason("bank") and "reads it directly" in result.reason("w") and gained > 20
