import json

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.analysis.kept_channels import read_kept
from quantscope.quant.cli.main import main
from quantscope.quant.comparison.activation import Activation, sample_values
from quantscope.quant.numerics.encoded import pack
from quantscope.quant.numerics.sliced import Sliced
from quantscope.quant.samples.synthetic import synthetic_samples
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from quantscope.schema.sources import InMemory
from support import litert
from support.builder import RELU, SAME, VALID, Graph, save
from support.dead_channels import decayed, depthwise, dying_conv, half_dead_cnn, random_network
from support.quantizing import Subject
from support.shared import corpus_model

IN_FLOAT = {"min_elements": 10**9, "prune": True}


def widths(path, kinds=("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")):
    return [op.outputs[0].shape[-1] for op in read_model(path).operators() if op.kind in kinds]


def pruned_in_float(model, folder):
    """Checks that the results stay, for loud inputs too."""
    path = save(model, folder / "m.tflite")
    result = Subject(path).quantize(**IN_FLOAT)
    for gain in (1, 1000):
        assert result.decibels([[x * gain for x in sample] for sample in litert.random_inputs(path, 4)]) > 90
    return result


def assert_alike(whole, pruned):
    samples = litert.random_inputs(whole.path)
    for xnnpack in (True, False):
        assert litert.decibels(*(litert.run(r.path, samples, xnnpack)[0] for r in (whole, pruned))) > 60


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    return Subject.calibrated(save(half_dead_cnn(), tmp_path_factory.mktemp("pruning") / "cnn.tflite"))


def test_channels_go_through_depthwise_layers_sums_and_concatenations(tmp_path):
    # The sum keeps what either side needs: the stem's 13 channels, and two of the block's.
    assert widths(pruned_in_float(half_dead_cnn(), tmp_path).path) == [15, 15, 15, 32, 23, 31, 10]


def test_no_network_changes_its_results(tmp_path):
    results = [pruned_in_float(random_network(seed), tmp_path) for seed in range(30)]
    assert sum(bool(result.preview.plan.pruning) for result in results) > 20


def test_a_tiny_filter_with_a_positive_bias_stays(tmp_path):
    g = Graph()
    x = dying_conv(g, g.input((1, 4, 4, 3)), 16, np.s_[:8], bias=[1, 1, 1, -1, -1, -1, -1, -1])
    assert widths(pruned_in_float(g.model(g.conv(x, 4)), tmp_path).path) == [11, 4]


@pytest.mark.parametrize(("padding", "left"), [(VALID, 8), (SAME, 16)])
def test_a_constant_that_is_zero_except_along_the_border_stays(padding, left, tmp_path):
    g = Graph()
    constant = dying_conv(g, g.input((1, 4, 4, 3)), 16, np.s_[:8], bias=1)
    weights = g.normal(1, 3, 3, 16, fan_in=9)
    weights[..., :8] = -1
    x = depthwise(g, constant, weights, np.full(16, 7), padding)
    assert widths(pruned_in_float(g.model(g.conv(x, 4)), tmp_path).path) == [left, left, 4]


def test_a_live_filter_goes_once_it_feeds_nothing(tmp_path):
    g = Graph()
    first = g.dense(g.input((1, 8)), 16)
    parts, weights = decayed(g, (16, 16), np.s_[:8]), g.normal(16, 16)
    weights[:8], weights[8:, :6] = 1e-30, 0
    second = g.dense(first, weight=g.constant(weights), bias=parts["bias"], activation=RELU)
    assert widths(pruned_in_float(g.model(g.dense(second, 4)), tmp_path).path) == [10, 8, 4]


@pytest.mark.parametrize("obstacle", ["output", "softmax", "shared weight", "groups"])
def test_what_cannot_be_seen_through_keeps_its_channels(obstacle, tmp_path):
    g = Graph()
    x, parts = g.input((1, 4, 4, 3)), decayed(g, (16, 1, 1, 3), np.s_[:8])
    y = g.conv(x, **parts, activation=RELU)
    other = {
        "output": lambda: y,
        "softmax": lambda: g.softmax(y),
        "shared weight": lambda: g.conv(x, weight=parts["weight"]),
        "groups": lambda: g.conv(y, weight=g.weight(4, 1, 1, 8)),
    }[obstacle]()
    result = pruned_in_float(g.model(g.conv(y, 4), other), tmp_path)
    assert widths(result.path) == widths(result.subject.path)
    assert result.preview.notes[0].startswith("Nothing was pruned")


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "dynamic"},
        {"mode": "dynamic", "weight_type": "int4"},
        {"mode": "dynamic", "weight_type": "int4", "block_size": 32},
        {"mode": "weight-only", "weight_type": "int4"},
        {"mode": "float16"},
        {"mode": "int8", "equalize": True, "rounding": "compensated"},
        {"mode": "int8", "weight_type": "int4", "target": "micro"},
        {"mode": "int16x8"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_every_encoding_is_cut_and_computes_what_it_did(cnn, options):
    whole, pruned = (cnn.quantize(**options, min_elements=0, prune=prune) for prune in (False, True))
    assert pruned.preview.size < 0.7 * whole.preview.size and not pruned.preview.findings
    assert_alike(whole, pruned)
    left = 16 if "weight_type" in options else 15  # A row of int4 weights has to end on a byte.
    assert pruned.reason("t3").endswith(f"pruned to {left} of its 32 channels")


@pytest.mark.parametrize("mode", ["float16", "int8"])
def test_a_file_that_is_quantized_already_is_pruned_too(cnn, mode):
    whole = cnn.quantize(mode=mode)
    pruned = Subject(whole.path).quantize(**IN_FLOAT)
    assert widths(pruned.path) == [15, 15, 15, 32, 23, 31, 10]
    assert_alike(whole, pruned)
    assert "Nothing to quantize" not in pruned.warnings


def test_a_pruned_file_keeps_its_record_when_it_is_quantized(cnn):
    first = cnn.quantize(**IN_FLOAT).path
    records = [read_kept(read_model(path)) for path in (first, Subject(first).quantize(prune=True).path)]
    assert len(records[0]) == 10
    assert [(t.name, list(m)) for t, m in records[0].items()] == [
        (t.name, list(m)) for t, m in records[1].items()
    ]


def test_comparison_matches_every_layer_without_names(cnn):
    options = {"mode": "int8", "equalize": True, "strip_names": True}
    whole, pruned = (
        quant.compare(cnn.path, cnn.quantize(**options, prune=p).path)["layers"] for p in (False, True)
    )
    assert len(pruned) == len(whole) == len(list(cnn.model.operators()))
    for before, after in zip(whole, pruned, strict=True):
        for figure in ("sqnr_db", "own_sqnr_db"):
            assert (after[figure] or 200) == pytest.approx(before[figure] or 200, abs=1)


def test_an_activations_error_is_shown_at_the_originals_channels(cnn, worker):
    tensor, sample = cnn.model.subgraphs[0].operators[0].outputs[0], next(iter(synthetic_samples(cnn.model)))
    found = []
    for prune in (False, True):
        preview = cnn.quantize(mode="int8", equalize=True, prune=prune).preview
        shown = Activation(cnn.model, tensor, preview.result, preview.plan.of_tensor(tensor).encoding)
        found.append(sample_values(shown, sample, None, worker).stored.measured.data)
    assert found[0] == found[1]


@pytest.mark.parametrize("dtype", [DType.INT4, DType.FLOAT16])
def test_any_stretch_of_a_cut_constant_can_be_read(dtype):
    values = np.random.default_rng(0).integers(-8, 8, (5, 3, 7)).astype(dtype.numpy)
    rows, columns = np.array([0, 1, 0, 1, 1], bool), np.array([1, 0, 1, 1, 0, 1, 1], bool)
    cut = Sliced(InMemory(pack(values.ravel(), dtype).tobytes()), dtype, values.shape, {0: rows, 2: columns})
    expected = pack(values[rows][..., columns].ravel(), dtype)
    assert cut.nbytes == len(expected)
    for start in range(cut.nbytes):
        for stop in (start, start + 1, min(start + 9, cut.nbytes), cut.nbytes):
            assert cut.read(start, stop).tolist() == expected[start:stop].tolist()


def test_the_flag_goes_into_the_recipe(cnn, capsys):
    assert main(["quantize", str(cnn.path), "--prune", "--dry-run", "--json", "--rounding", "nearest"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["recipe"]["version"], report["recipe"]["prune"]) == (2, True)
    assert any(note.startswith("Pruned 7") for note in report["notes"])


def test_a_public_mobilenet_loses_four_fifths_of_its_weights(tmp_path):
    result = Subject(corpus_model("vww_mobilenet_96"), tmp_path).quantize(**IN_FLOAT)
    assert result.preview.plan.pruning.share == pytest.approx(0.82, abs=0.01) and result.decibels() > 100
