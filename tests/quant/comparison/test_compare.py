import math

import numpy as np
import pytest

from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.comparison.compare import compare
from quantscope.quant.comparison.comparison import Accuracy
from quantscope.quant.runtime import placing
from quantscope.quant.samples.loader import open_samples
from quantscope.quant.samples.request import DataPath, DataRequest
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.dtypes import DType
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.files import read_model
from quantscope.schema.model import Model
from quantscope.schema.sources import InMemory, read_all
from support import litert
from support.builder import Graph, per_tensor, save, signature, small_cnn
from support.control_flow import loop_model
from support.shared import corpus_model, shared


def damaged(model, name, factor=1.1):
    weight = next(tensor for tensor in model.tensors() if tensor.name == name)
    values = np.frombuffer(read_all(weight.data), np.float32) * np.float32(factor)
    weight.data = InMemory(values.tobytes())
    return model


def run(original, other, worker, **options):
    return compare(Statistics(original), other, synthetic_samples(original, 4), worker, **options)


@pytest.mark.parametrize(
    "rename", [lambda t: t.name, lambda _: "", lambda _: "same", lambda t: f"t{t.index + 3}"]
)
@pytest.mark.parametrize(("weight", "operator"), [("stem/filter", 0), ("block/pointwise", 2)])
def test_the_damaged_layer_alone_adds_error_whatever_the_names(worker, rename, weight, operator):
    other = damaged(small_cnn(), weight)
    for tensor in other.tensors():
        tensor.name = rename(tensor)
    found = run(small_cnn(), other, worker)
    assert [layer.quantized_operator for layer in found.layers] == [(0, n) for n in range(7)]
    assert [layer.operator for layer in found.worst_layers] == [(0, operator)]
    assert found.worst_layers[0].own_sqnr_db == pytest.approx(20, abs=0.5)
    assert [layer.sqnr_db < math.inf for layer in found.layers] == [n >= operator for n in range(7)]
    layer = found.worst_layers[0]
    assert layer.before.total == layer.after.total == 4 * 8 * 8 * 48
    assert layer.before.counts[-1] == 0 < layer.after.counts[-1]


def test_a_coarse_activation_is_blamed_on_its_layer_and_not_on_the_next(worker):
    def chain(scales):
        graph = Graph()

        def tensor(scale):
            return (
                graph.tensor((1, 256), DType.INT8, quantization=per_tensor(scale, 0)) if scale else (1, 256)
            )

        x = graph.input((1, 256))
        x = graph.op("QUANTIZE", [x], tensor(scales[0])) if scales[0] else x
        for scale in scales[1:]:
            x = graph.op("ADD", [x, x], tensor(scale), "AddOptions")
        return graph.model(graph.op("DEQUANTIZE", [x], (1, 256)) if scales[0] else x)

    first, coarse, last = run(chain([0] * 4), chain([0.04, 0.09, 3.0, 0.33]), worker).layers
    assert coarse.own_sqnr_db < 15 < 30 < min(first.own_sqnr_db, last.own_sqnr_db)
    assert last.sqnr_db < 15


def test_a_layer_in_a_loop_is_measured_on_every_pass(worker, monkeypatch):
    monkeypatch.setattr(placing, "_BYTES_IN_MEMORY", 0)  # as for a large model
    found = run(loop_model(), loop_model(weight=np.eye(8) * 0.55), worker)
    assert [(layer.operator, layer.kind[:5]) for layer in found.layers] == [
        ((0, 0), "FULLY"), ((2, 1), "FULLY"), ((0, 1), "WHILE"), ((0, 2), "FULLY")
    ]  # fmt: skip
    (body,) = found.worst_layers
    assert body.own_sqnr_db == pytest.approx(20, abs=0.01)
    signal = sum(0.25**n for n in (1, 2, 3))
    assert body.sqnr_db == pytest.approx(
        10 * math.log10(signal / sum((0.55**n - 0.5**n) ** 2 for n in (1, 2, 3))), abs=0.01
    )
    assert body.before.total == 4 * 3 * 8


def test_loops_of_different_lengths_are_compared_on_the_passes_they_share(worker):
    found = run(loop_model(3), loop_model(2), worker)
    assert found.layers[1].sqnr_db == math.inf and found.layers[2].sqnr_db == pytest.approx(0, abs=0.01)


def test_twin_branches_in_another_order_are_told_apart_by_their_weights(worker):
    weights = Graph().normal(2, 8, 8)

    def twins(order):
        graph = Graph()
        x = graph.input((1, 8))
        made = {n: graph.dense(x, weight=graph.constant(weights[n]), bias=None) for n in order}
        return graph.model(graph.op("SUB", [made[0], made[1]], (1, 8), "SubOptions"))

    original, other = twins((0, 1)), twins((1, 0))
    for tensor in other.tensors():
        tensor.name = ""
    assert [layer.quantized_operator[1] for layer in run(original, other, worker).layers] == [1, 0, 2]


def test_a_tensor_map_bridges_what_neither_structure_nor_names_do(worker):
    def doubling(kind, name):
        graph = Graph()
        x = graph.input((1, 8))
        other = x if kind == "ADD" else graph.constant([2.2])
        return graph.model(graph.op(kind, [x, other], graph.tensor((1, 8), name=name)))

    original, other = doubling("ADD", "sum"), doubling("MUL", "product")
    assert "0 of the original's 1 layers" in run(original, other, worker).notes[-1]
    known = {original.subgraphs[0].outputs[0]: other.subgraphs[0].outputs[0]}
    (layer,) = run(original, other, worker, tensor_map=known).layers
    assert layer.own_sqnr_db == pytest.approx(20, abs=0.01)


def test_signatures_and_ports_are_paired_by_name_in_any_order(worker):
    def model(flip):
        graphs = []
        for key, kind in (("minus", "SUB"), ("times", "MUL")):
            graph = Graph(key)
            result = graph.op(kind, [graph.input((4,), name="a"), graph.input((4,), name="b")], (4,))
            graph.inputs = graph.inputs[::flip]
            graphs.append(graph.subgraph(result))
        return Model(graphs[::flip], [signature(graph.name, graph) for graph in graphs[::flip]])

    found = run(model(1), model(-1), worker)
    assert [(output.signature, output.sqnr_db) for output in found.outputs] == [
        ("minus", math.inf),
        ("times", math.inf),
    ]


def test_whole_model_figures_equal_a_bare_interpreter_s(worker, tmp_path):
    paths = (
        save(small_cnn(), tmp_path / "a"),
        save(damaged(small_cnn(), "block/pointwise", 1.5), tmp_path / "b"),
    )
    random = np.random.default_rng(0)
    x = (random.normal(size=(300, 8, 8, 3)) + 2 * random.normal(size=(300, 1, 1, 3))).astype(np.float32)
    before, after = (litert.run(path, [[sample] for sample in x])[0][:, 0] for path in paths)
    y = np.where(np.arange(300) % 3, before.argmax(1), after.argmax(1))
    np.savez(tmp_path / "data.npz", x=x, y=y)
    original, other = map(read_model, paths)
    samples = open_samples(original, DataRequest((DataPath(tmp_path / "data.npz"),)))
    found = compare(Statistics(original), other, samples, worker, layers=False)
    flipped = before.argmax(1) != after.argmax(1)
    assert 0.5 < found.agreement == pytest.approx(1 - flipped.mean()) and flipped.sum() > 8
    assert (found.accuracy.original, found.accuracy.quantized) == (
        np.mean(before.argmax(1) == y),
        np.mean(after.argmax(1) == y),
    )
    assert found.sqnr_db == pytest.approx(litert.decibels(before, after))
    assert found.outputs[0].largest_error == pytest.approx(np.abs(before - after).max())
    worst = np.argmax(flipped * ((before - after) ** 2).sum(1) / (before**2).sum(1))
    assert (found.changed[0].name, found.changed[0].quantized) == (
        f"data.npz[{worst}]",
        str(after[worst].argmax()),
    )
    assert found.changed and not found.layers


def test_confidence_intervals():
    assert Accuracy(100, 80, 10, 0).interval(0.9) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert Accuracy(10, 10, 0, 0).interval(1.0) == pytest.approx((0.7225, 1), abs=1e-4)
    low, high = Accuracy(1600, 794, 150, 86).drop_interval
    assert (low, high) == pytest.approx((0.021, 0.059), abs=1e-3)


def test_failures_name_the_model_at_fault(worker):
    broken = small_cnn()
    broken.subgraphs[0].operators[1].version = 99
    with pytest.raises(QuantscopeError, match="The quantized model does not run"):
        run(small_cnn(), broken, worker)
    with pytest.raises(QuantscopeError, match="The original does not run"):
        run(broken, small_cnn(), worker)
    with pytest.raises(QuantscopeError, match="takes 1×8×8×3, and the other 1×8"):
        run(small_cnn(), loop_model(), worker)


def test_nan_in_the_result_misses_any_limit(worker):
    found = run(small_cnn(), damaged(small_cnn(), "head/weights", np.nan), worker)
    assert found.worst_layers[0].kind == "FULLY_CONNECTED" and found.worst_layers[0].own_sqnr_db == -math.inf
    assert found.unmet_limits(min_sqnr=20)


def test_resnet_against_its_published_int8(worker):
    original, other = (read_model(corpus_model(f"resnet8_cifar10{end}")) for end in ("", "_int8"))
    samples = open_samples(original, DataRequest((DataPath(shared("corpus/data/cifar10_test.npz")),)))
    found = compare(Statistics(original), other, samples, worker)
    assert found.accuracy.original == pytest.approx(0.8728, abs=5e-4)
    assert (found.accuracy.quantized, found.agreement) == pytest.approx((0.8696, 0.975), abs=3e-3)
    assert found.sqnr_db == pytest.approx(22, abs=0.5)
    assert sum(layer.own_sqnr_db is not None for layer in found.layers) == 16


def test_a_converted_loop_whose_results_are_partly_unread(worker):
    model = read_model(corpus_model("kws_gru_while"))
    found = run(model, model, worker)
    assert not found.warnings and {layer.operator[0] for layer in found.layers} == {0, 2}
    assert {layer.own_sqnr_db for layer in found.layers if layer.kind != "WHILE"} == {math.inf}


def test_mobilenet_needs_only_its_metadata_and_the_label_file(worker):
    model = read_model(corpus_model("mobilenet_v1_025_224"))
    data = shared("corpus/data")
    samples = open_samples(
        model, DataRequest((DataPath(data / "imagenet_test"),), data / "imagenet_test_labels.csv")
    )
    assert "class_1001" in " ".join(samples.notes) and not samples.warnings
    found = compare(
        Statistics(model),
        read_model(corpus_model("mobilenet_v1_025_224_uint8")),
        samples,
        worker,
        layers=False,
    )
    assert (found.accuracy.original, found.accuracy.quantized) == pytest.approx((0.578, 0.575), abs=0.007)
    assert not found.changed[0].label.isdecimal()
