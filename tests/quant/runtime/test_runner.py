"""These models are sound, so the tests may run them in their own process."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

from quantscope.quant.runtime import runner as runner_module
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.runner import Runner
from quantscope.quant.samples.sample import Sample
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import ModelError
from quantscope.schema.files import read_model
from support import litert
from support.builder import TANH, Graph, per_tensor, save, small_cnn
from support.control_flow import branch_model, loop_model, running_total_model

ONES = np.ones((1, 8), np.float32)


def tracing(model):
    return Runner(Runnable.of(model), xnnpack=False, keep_tensors=True)


def test_litert_still_has_the_private_calls_that_the_runner_makes(tmp_path):
    source = inspect.getsource(runner_module)
    called = set(re.findall(r"litert\.([A-Z]\w+)\(", source))
    private = getattr(litert.interpreter(save(small_cnn(), tmp_path / "m")), "_interpreter", None)
    missing = {name for name in called if not hasattr(private, name)}
    assert "Invoke" in called
    assert not missing, (
        "LiteRT's private Interpreter._interpreter has changed. Adapt quant/runtime/runner.py."
    )


def test_no_other_module_reaches_into_litert():
    sources = Path(runner_module.__file__).parents[1].rglob("*.py")
    assert [path.name for path in sources if "._interpreter" in path.read_text("utf-8")] == ["runner.py"]


@pytest.mark.parametrize("xnnpack", [False, True])
def test_quantized_ports_take_and_give_real_values_in_any_size(xnnpack):
    graph = Graph()
    fields = {"quantization": per_tensor(0.5, 10), "shape_signature": (1, -1)}
    x = graph.input((1, 1), DType.INT8, **fields)
    doubled = graph.op("ADD", [x, x], graph.tensor((1, 1), DType.INT8, **fields), "AddOptions")
    runner = Runner(Runnable.of(graph.model(doubled)), xnnpack=xnnpack)
    assert runner.run(0, [np.array([[1.1, -3, 500]])])[0].tolist() == [[2, -6, 58.5]]
    assert runner.run(0, [np.array([[4]], np.uint8)])[0].tolist() == [[8]]


@pytest.mark.parametrize("xnnpack", [False, True])
def test_state_is_reset_between_samples(xnnpack):
    totals = Runner(Runnable.of(running_total_model()), xnnpack=xnnpack)
    assert [totals.run(0, [np.ones(1)])[0].item() for _ in range(3)] == [11, 11, 11]
    graph = Graph()
    inputs = [graph.input((1, 8)), graph.weight(4, 8), graph.weight(4, 4), graph.weight(4), graph.state(1, 4)]
    model = graph.model(graph.op("RNN", inputs, (1, 4), "RNNOptions", fused_activation_function=TANH))
    recurrent = Runner(Runnable.of(model), xnnpack=xnnpack)
    np.testing.assert_array_equal(recurrent.run(0, [ONES]), recurrent.run(0, [ONES]))


def test_a_trace_visits_every_pass_of_a_loop():
    model = loop_model(passes=3)
    product, runner = model.subgraphs[2].outputs[1].index, tracing(model)
    for start in (8, 16):
        seen = [
            frame.tensor(product)[0, 0]
            for frame in runner.trace(Sample(0, (start * ONES,), None, ""))
            if frame.subgraph == 2
        ]
        assert seen == [start / 2, start / 4, start / 8]


@pytest.mark.parametrize(("flag", "subgraph", "factor"), [(True, 1, 2), (False, 2, 3)])
def test_a_trace_visits_only_the_branch_taken(flag, subgraph, factor):
    model = branch_model()
    frames = tracing(model).trace(Sample(0, (np.array([flag]), np.ones(4)), None, ""))
    seen = [(f.subgraph, f.tensor(model.subgraphs[f.subgraph].outputs[0].index)[0]) for f in frames]
    assert seen == [(0, factor), (subgraph, factor)]


def test_a_replaced_file_is_not_run_in_the_place_of_the_one_opened(tmp_path):
    model = read_model(save(small_cnn(), tmp_path / "модель 1.tflite"))
    assert Runner(Runnable.of(model), xnnpack=True).run(0, [np.ones((1, 8, 8, 3))])[0].shape == (1, 10)
    save(small_cnn(seed=1), model.file.path)
    with pytest.raises(ModelError, match="changed on disk"):
        Runnable.of(model)


def test_a_model_that_litert_has_loaded_can_be_converted_again(tmp_path):
    path = save(small_cnn(), tmp_path / "modèle 模型.tflite")
    runner = Runner(Runnable.of(read_model(path)), xnnpack=True)
    (inputs,) = litert.random_inputs(path, 1)
    before = runner.run(0, inputs)
    save(small_cnn(seed=1), path)
    assert np.array_equal(runner.run(0, inputs), before)
