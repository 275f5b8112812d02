"""Scales for rows and blocks, lookups, channel scaling and two bits, on tiny transformers."""

from dataclasses import replace

import numpy as np
import pytest

from quantscope.quant.recipe.recipe import Recipe, TensorRule
from quantscope.schema.dtypes import DType
from support import bindings, litert
from support import transformers as tiny
from support.builder import Graph, save
from support.quantizing import Subject

FITTED, UNSEEN = ([[ids[None]] for ids in tiny.token_ids(48, seed)] for seed in (0, 1))


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return Subject(save(tiny.decoder(), tmp_path_factory.mktemp("decoder") / "model.tflite"))


@pytest.fixture(scope="module")
def calibrated(decoder, tmp_path_factory):
    return Subject(decoder.path, tmp_path_factory.mktemp("calibrated"), FITTED)


def divergence(result, xnnpack=True):
    """The mean KL divergence from the original's predictions, on text that nothing was fitted to."""
    logits = (litert.run(path, UNSEEN[:16], xnnpack)[0] for path in (result.subject.path, result.path))
    before, after = (x - np.logaddexp.reduce(x, axis=-1, keepdims=True) for x in logits)
    return (np.exp(before) * (before - after)).sum(axis=-1).mean()


def scale_counts(result):
    return {len(t.quantization.scale) for t in result.preview.result.model.tensors() if t.quantization}


def table_of(result):
    lookup = next(op for op in result.preview.result.model.operators() if op.kind == "EMBEDDING_LOOKUP")
    return lookup.inputs[1]


def test_the_default_gives_rows_their_own_scales_and_min_max_keeps_upstream_s(decoder):
    default, upstream = decoder.quantize(Recipe()), decoder.quantize()
    assert scale_counts(upstream) == {1} and tiny.WIDTH in scale_counts(default)
    assert len(table_of(default).quantization.scale) == 1  # Its rows are about equally loud.
    for xnnpack in (True, False):
        assert divergence(default, xnnpack) < divergence(upstream, xnnpack) / 3


@pytest.mark.parametrize("option", [{"hybrid_scheme": "previous"}, {"target": "tflite-2.14"}])
def test_dense_rows_share_a_scale_where_the_runtime_needs_it(decoder, option):
    assert scale_counts(decoder.quantize(Recipe(**option))) == {1}


@pytest.mark.parametrize("weight_type", ["int8", "int4"])
def test_a_tied_table_is_stored_once_and_never_dequantized_whole(decoder, weight_type):
    result = decoder.quantize(Recipe(weight_type=weight_type))
    table = table_of(result)
    assert table.dtype.label == weight_type
    assert {op.kind for op in table.consumers} == {"EMBEDDING_LOOKUP", "FULLY_CONNECTED"}
    assert result.preview.plan.of_tensor(decoder.tensor(table.name)).encoding.block == 32 * (
        weight_type == "int4"
    )


@pytest.mark.parametrize("weight_type", ["int8", "int4"])
def test_signatures_that_share_weights_still_share_them(tmp_path, weight_type):
    subject = Subject(save(tiny.cached_decoder(), tmp_path / "model.tflite"))
    model = bindings.unpack(subject.quantize(Recipe(weight_type=weight_type)).path)
    prefill, decode = (
        {t.buffer for t in graph.tensors if t.buffer and DType(t.type).label == weight_type}
        for graph in model.subgraphs[:2]
    )
    assert prefill and prefill < decode


def test_four_bits_lose_less_without_data_than_nearest_and_less_again_with_text(decoder, calibrated):
    nearest = divergence(decoder.quantize(weight_type="int4", block_size=32))
    guessed, fitted = (subject.quantize(Recipe(weight_type="int4")) for subject in (decoder, calibrated))
    assert divergence(fitted) < divergence(guessed) < 0.85 * nearest
    assert divergence(fitted, xnnpack=False) < 0.7 * nearest


def test_channel_scaling_leaves_the_float_results_alone(calibrated):
    rules = [
        TensorRule(0, t.index, type="float32")
        for t in calibrated.model.subgraphs[0].tensors
        if t.data and t.size >= 1024
    ]
    result = calibrated.quantize(smooth=True, tensors=rules)
    assert result.preview.plan.gains and result.decibels(UNSEEN[:4]) > 90


def lookup(path, ids_shape, dtype, **fields):
    graph = Graph()
    table = graph.constant(graph.normal(64, 128) * np.geomspace(0.01, 1, 64)[:, None], name="table")
    ids = graph.input(ids_shape, dtype, **fields)
    return Subject(graph.save(path, graph.op("GATHER", [table, ids], (*ids_shape, 128))))


@pytest.mark.parametrize(("shape", "dtype"), [((6,), DType.INT32), ((2, 3), DType.INT64)])
@pytest.mark.parametrize(("options", "least"), [({}, 40), ({"weight_type": "int4", "block_size": 32}, 18)])
def test_a_gather_becomes_a_lookup_to_read_rows_with_their_own_scales(tmp_path, shape, dtype, options, least):
    result = lookup(tmp_path / "m.tflite", shape, dtype).quantize(Recipe(**options))
    assert "EMBEDDING_LOOKUP" in result.kinds and not {"GATHER", "DEQUANTIZE"} & set(result.kinds)
    quiet_rows = [[np.arange(6).reshape(shape)]]
    assert result.decibels(quiet_rows) > least


def test_a_lookup_keeps_a_free_length(tmp_path):
    result = lookup(tmp_path / "m.tflite", (1, 1), DType.INT32, shape_signature=(1, -1)).quantize(Recipe())
    found = []
    for path in (result.subject.path, result.path):
        loaded = litert.interpreter(path)
        (source,), (rows,) = loaded.get_input_details(), loaded.get_output_details()
        loaded.resize_tensor_input(source["index"], (1, 5))
        loaded.allocate_tensors()
        loaded.set_tensor(source["index"], np.arange(5, dtype=np.int32)[None])
        loaded.invoke()
        found.append(loaded.get_tensor(rows["index"]))
    assert "EMBEDDING_LOOKUP" in result.kinds and found[1].shape == (1, 5, 128)
    assert litert.decibels(*found) > 40


def test_two_bits_run_for_dense_layers_and_become_four_elsewhere(tmp_path):
    graph = Graph()
    x = graph.conv(graph.input((1, 4, 4, 16)), 16, name="filter")
    subject = Subject(graph.save(tmp_path / "m.tflite", graph.dense(graph.reshape(x, 1, 256), 64, name="w")))
    recipe = Recipe(tensors=[TensorRule(name=name, type="int2") for name in ("filter", "w")])
    result = subject.quantize(recipe)
    assert (result.stored("w").dtype, result.stored("filter").dtype) == (DType.INT2, DType.INT4)
    assert result.decibels() > 6
    assert subject.quantize(replace(recipe, target="micro", mode="weight-only")).stored("w").dtype.bits > 2
