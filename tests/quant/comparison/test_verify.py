import json
import re

import numpy as np
import pytest

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.verify import verify
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import Worker
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model
from support.builder import Graph, signature
from support.control_flow import loop_model
from support.shared import shared


def times(factor, kind="MUL"):
    graph = Graph()
    model = graph.model(graph.op(kind, [graph.input((1, 8)), graph.constant(factor)], (1, 8)))
    model.subgraphs[0].operators[0].custom_code = "Unheard"
    return model


def check(original, result, worker):
    return verify(Statistics(original), Runnable.of(result), synthetic_samples(original), worker)


@pytest.mark.parametrize(("factor", "expected", "warned"), [(1, 999, False), (1.01, 40, False), (2, 0, True)])
def test_the_ratio_is_reported_and_a_low_one_is_a_warning(worker, factor, expected, warned):
    found = check(times([1]), times([factor]), worker)
    assert found.verified and "with and without XNNPACK" in found.summary
    assert json.loads(json.dumps(found.to_json(), allow_nan=False))["sqnr_db"] == pytest.approx(
        expected, abs=0.01
    )
    assert bool(found.warnings) == warned


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (times([1], "CUSTOM"), "does not run.*Unheard"),
        (times([np.inf]), "NaN or infinity"),
        (times([[1], [1]]), "2×8, not 1×8"),
    ],
)
def test_a_bad_result_fails(worker, result, cause):
    with pytest.raises(QuantscopeError, match=cause):
        check(times([1]), result, worker)


def test_values_that_the_original_lacks_are_left_out(worker):
    found = check(times([np.nan] + [1] * 7), times([np.inf] + [1.01] * 7), worker)
    assert found.sqnr_db == pytest.approx(40, abs=0.01)
    assert not check(times([np.nan]), times([1]), worker).verified


def test_an_original_that_cannot_run_or_never_ends_is_not_verified(worker):
    found = check(times([1], "CUSTOM"), times([1], "CUSTOM"), worker)
    assert not found.verified and found.summary.startswith("Not verified") and "Unheard" in found.reason
    with Worker(step_seconds=0.5) as hasty:
        assert "loop for ever" in check(loop_model(step=0), loop_model(step=0), hasty).reason


def test_a_signature_without_samples_is_not_passed_off_as_verified(worker, tmp_path):
    graphs = [times([1]).subgraphs[0] for _ in range(2)]
    model = Model(graphs, [signature("encode", graphs[0]), signature("decode", graphs[1])])
    np.save(tmp_path / "x.npy", np.ones((2, 8)))
    samples = open_samples(model, DataRequest((DataPath(tmp_path / "x.npy", "encode"),)))
    (warning,) = verify(Statistics(model), Runnable.of(model), samples, worker).warnings
    assert warning.startswith("Not verified") and "decode" in warning


def test_dynamic_sizes_are_found_by_trying(worker):
    graph = Graph()
    model = graph.model(graph.add(graph.input((1, 1), shape_signature=(-1, -1)), graph.weight(1, 64)))
    assert check(model, model, worker).verified


def test_synthetic_indices_stay_inside_a_small_table(worker):
    graph = Graph()
    ids = graph.op("CAST", [graph.input((1, 50))], graph.tensor((1, 50), DType.INT32))
    model = graph.model(graph.op("GATHER", [graph.weight(5, 4), ids], (1, 50, 4), "GatherOptions"))
    assert set(next(iter(synthetic_samples(model))).inputs[0].ravel()) == {0, 1, 2, 3, 4}
    assert check(model, model, worker).verified


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("models/selfie_segmentation_custom_op.tflite", "It runs in LiteRT with XNNPACK only"),
        ("conformance/litert_runtime/blockwise_quantized.tflite", "Not verified.*died"),
        ("conformance/litert_runtime/string_input_model.bin", "It runs"),
        ("conformance/ai_edge_quantizer/toy_model_with_kv_cache_multi_signature.tflite", "It runs.* 16 "),
    ],
)
def test_public_models(worker, name, said):
    model = read_model(shared(f"corpus/{name}"))
    assert re.match(said, check(model, model, worker).summary)
