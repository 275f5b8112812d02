"""Slow kernels and large models cost samples, never the export. The budget is shrunk to make them slow."""

from dataclasses import replace

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.verify import verify
from quantscope.quant.pipeline.compare import compare_models
from quantscope.quant.pipeline.evidence import NO_EVIDENCE
from quantscope.quant.runtime import budget
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeTimeout, Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from support.builder import Graph, save
from support.control_flow import loop_model
from support.transformers import decoder

BLOCKS = quant.Recipe(weight_type="int4", block_size=32, rounding="nearest", weight_range="minmax")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Three dense layers, and the same with blockwise weights."""
    graph, folder = Graph(), tmp_path_factory.mktemp("blocks")
    path = graph.save(
        folder / "a.tflite", graph.dense(graph.dense(graph.dense(graph.input((4, 64)), 96), 64), 32)
    )
    quant.quantize(path, folder / "b.tflite", recipe=BLOCKS, verify=False)
    return read_model(path), read_model(folder / "b.tflite")


def verified(original, result, worker, samples=None):
    return verify(Statistics(original), result, samples or synthetic_samples(original), worker)


def as_if_large(model):
    return replace(Runnable.of(model), slow_seconds=300)


def test_a_small_blockwise_model_is_run_whole_with_both_kernels(models, worker):
    assert Runnable.of(models[1]).slow_seconds == 4 * 64 * (96 + 96 + 32) / budget.SLOW_MACS_A_SECOND
    found = verified(models[0], Runnable.of(models[1]), worker)
    assert "with and without XNNPACK" in found.summary and found.to_json()["skipped"] == []


def test_a_large_one_is_checked_layer_by_layer_without_xnnpack(models, worker, monkeypatch):
    found = verified(models[0], as_if_large(models[1]), worker)
    assert found.verified and found.kernels == ("with XNNPACK",) and found.samples == 8
    (skipped,) = found.to_json()["skipped"]
    assert (
        "without XNNPACK, which would take about 300 s" in skipped and "and its 3 blockwise layers" in skipped
    )
    assert skipped in found.summary and "only" not in found.summary
    monkeypatch.setattr(budget, "SLOW_MACS_A_SECOND", 9000 / budget.SECONDS)
    assert "2 of its 3 blockwise layers" in verified(models[0], as_if_large(models[1]), worker).skipped[0]


def test_a_layer_that_only_xnnpack_computes_is_still_caught(models, worker):
    original, result = (read_model(model.file.path) for model in models)
    for model in (original, result):  # LiteRT's own kernel takes no fewer than four rows of weights.
        last = model.subgraphs[0].operators[-1]
        _, weight, bias = last.inputs
        scales = [weight.quantization.details.scales] if weight.is_quantized else []
        for tensor in (weight, bias, *scales):
            tensor.shape = (2, *tensor.shape[1:])
            tensor.data = tensor.data.within(0, tensor.data.nbytes // 16)
        last.outputs[0].shape, model.file = (4, 2), None
    with pytest.raises(QuantscopeError, match="does not run without XNNPACK"):
        verified(original, as_if_large(result), worker)


def test_spot_checks_stop_at_the_budget_and_the_users_samples_do_not(models, worker, monkeypatch, tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(12, 4, 64)).astype(np.float32))
    samples = open_samples(models[0], DataRequest((DataPath(tmp_path / "x.npy"),)))
    monkeypatch.setattr(budget, "SECONDS", 0)
    found = verified(models[0], Runnable.of(models[0]), worker, samples)
    assert found.samples == 12 and found.skipped == ("Skipped for time: 11 of 12 samples without XNNPACK.",)


def test_slow_kernels_that_pass_the_step_limit_are_skipped_but_an_endless_loop_is_not(models):
    class Impatient(Worker):
        def call(self, function, *args, seconds=None):
            is_slow = getattr(args[0], "xnnpack", True) is False
            return super().call(exec, "while 1: 0", seconds=0.1) if is_slow else super().call(function, *args)

    with Impatient() as worker:
        found = verified(models[0], Runnable.of(models[1]), worker)
    assert (
        found.verified
        and "takes over 120 s a sample" in found.skipped[0]
        and "3 blockwise" in found.skipped[0]
    )
    with (
        Worker(step_seconds=1) as hasty,
        pytest.raises(QuantscopeError, match=r"result does not.*loop for ever"),
    ):
        verified(loop_model(), Runnable.of(loop_model(step=0)), hasty)


def test_only_a_model_with_a_loop_is_said_to_loop():
    with (
        Worker(step_seconds=0.01) as worker,
        pytest.raises(RuntimeTimeout, match="too slow for this machine"),
    ):
        worker.call(exec, "while 1: 0")


def test_a_comparison_says_what_it_had_no_time_for(models, worker, monkeypatch):
    monkeypatch.setattr(budget, "SECONDS", 0)
    found = compare_models(Statistics(models[0]), models[1], worker, NO_EVIDENCE)
    assert (found.samples, found.layer_samples, len(found.layers)) == (1, 1, 3)
    assert "31 of the 32 samples were skipped" in " ".join(found.notes) and "on 1 sample" in " ".join(
        found.notes
    )


def test_layers_measure_alike_in_xnnpack_and_a_composite_is_one_of_them(worker, monkeypatch, tmp_path):
    quant.quantize(save(decoder(), tmp_path / "a.tflite"), tmp_path / "b.tflite", recipe=BLOCKS, verify=False)
    original, result = read_model(tmp_path / "a.tflite"), read_model(tmp_path / "b.tflite")

    def layers():
        found = compare_models(Statistics(original), result, worker, NO_EVIDENCE, most=1)
        assert not any("have a match" in note for note in found.notes)
        return found.layers

    own_kernels = layers()
    monkeypatch.setattr(budget, "SLOW_MACS_A_SECOND", 1)
    assert Runnable.of(result).needs_xnnpack
    for first, second in zip(own_kernels, layers(), strict=True):
        assert first.operator[0] == 0 and min(first.sqnr_db, 60) == pytest.approx(
            min(second.sqnr_db, 60), abs=1
        )
    norms = [layer for layer in own_kernels if layer.kind == "odml.rms_norm"]
    assert len(norms) == 5 and all(layer.own_sqnr_db > 100 for layer in norms)
