"""Every mode on the public models."""

import numpy as np
import pytest

from quantscope import quant
from quantscope.quant.calibrate.calibration import Calibration
from quantscope.quant.comparison.verify import verify
from quantscope.quant.pipeline.preview import make_preview
from quantscope.quant.recipe.recipe import Recipe
from quantscope.quant.runtime.fitting import fit_samples
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.samples.synthetic import synthetic_samples
from support import bindings, litert
from support.quantizing import Subject
from support.shared import EVERY_TFLITE, corpus_model, shared, shared_files

WEIGHT_MODES = [
    {},
    {"hybrid_scheme": "previous"},
    {"mode": "weight-only"},
    {"mode": "weight-only", "weight_type": "uint8"},
    {"mode": "float16"},
]


# LiteRT does not run these originals, or they give nothing finite.
UNVERIFIABLE = {
    f"{folder}/{name}"
    for folder, names in {
        "models": "audio_preprocessor_custom_ops",
        "ai_edge_quantizer": "single_slice",
        "litert_quantizer": "custom_op lstm_calibrated2 lstm_quantized2 mixed single_conv_no_bias "
        "svdf_calibrated svdf_quantized transpose",
        "litert_runtime": "add_shared_tensors blockwise_quantized dynamic_shapes multi_add_flex "
        "sparse_tensor with_metadata",
    }.items()
    for name in names.split()
}


def verified(subject, preview, samples, worker):
    return verify(subject.statistics, Runnable.of(preview.result.model), samples, worker)


def assert_right_and_smaller(subject, result, least_decibels, worker):
    verification = verified(subject, result.preview, synthetic_samples(subject.model), worker)
    assert verification.verified != any(operator.kind == "CUSTOM" for operator in subject.model.operators())
    if verification.verified:
        assert (len(verification.kernels), verification.sqnr_db >= least_decibels) == (2, True), verification
    assert bindings.packed_files(result.path) == bindings.packed_files(subject.path)
    if result.preview.size > 0.9 * result.preview.original_size:
        largest = max(
            (tensor for tensor in subject.model.tensors() if tensor.data), key=lambda t: t.data.nbytes
        )
        assert any(why in result.reason(largest.name) for why in ("also an output", "float16"))
        assert ("grows" in result.warnings) == (result.preview.size > result.preview.original_size)


@pytest.mark.parametrize("path", shared_files("awkward/*.tflite"))
def test_awkward_files_in_the_weight_modes(path, tmp_path, worker):
    subject = Subject(path, tmp_path)
    for options in WEIGHT_MODES:
        assert_right_and_smaller(subject, subject.quantize(**options), 25, worker)


@pytest.mark.parametrize("path", shared_files("awkward/*.tflite"))
def test_awkward_files_in_the_integer_modes(path, tmp_path, worker):
    subject = Subject(path, tmp_path)
    if any(operator.kind == "CUSTOM" for operator in subject.model.operators()):
        pytest.skip("it cannot run, so it cannot be calibrated")
    samples = fit_samples(synthetic_samples(subject.model, 64, seed=1), Runnable.of(subject.model), worker)
    subject.calibration = Calibration(subject.statistics, samples)
    for mode in ("int8", "int16x8"):
        # These files are so small that the record of the recipe would hide what they lose.
        assert_right_and_smaller(subject, subject.quantize(mode=mode, strip_provenance=True), 20, worker)


@pytest.mark.parametrize("path", shared_files("awkward/fake_quant_*.tflite"))
def test_annotated_files_need_no_data(path, tmp_path):
    result = Subject(path, tmp_path).quantize(mode="int8", integer_only=True)
    assert "FAKE_QUANT" not in result.kinds
    assert result.decibels() >= 25


@pytest.mark.parametrize("path", shared_files(*EVERY_TFLITE[1:]))
def test_every_file_is_described_and_every_mode_works_or_names_the_cause(path, worker):
    subject = Subject(path)
    assert quant.inspect(path, target="micro")["size"] == path.stat().st_size
    for mode in ("dynamic", "weight-only", "float16", "int8", "int16x8"):
        try:
            preview = make_preview(subject.statistics, Recipe(mode=mode, min_elements=0))
        except quant.QuantscopeError as error:
            assert (mode.startswith("int"), "needs samples" in str(error)) == (True, True)
            continue
        verification = verified(subject, preview, synthetic_samples(subject.model, 1), worker)
        assert verification.verified == (f"{path.parent.name}/{path.stem}" not in UNVERIFIABLE), (
            verification.reason
        )
        if not verification.verified:
            break


def test_split_from_stored_ranges(tmp_path):
    result = Subject(shared("corpus/conformance/litert_quantizer/split.bin"), tmp_path).quantize(
        mode="int8", io_type="int8"
    )
    assert result.operators == [("SPLIT", 2), ("ADD", 2)]
    assert len(bindings.unpack(result.path).subgraphs[0].tensors) == 5
    assert {(s.scale[0], s.zero_point[0]) for s in map(result.stored, ("input", "split", "split:1"))} == {
        (1, -128)
    }


def test_resnet_by_default_is_small_and_accurate(tmp_path):
    report = quant.quantize(corpus_model("resnet8_cifar10"), tmp_path / "out.tflite")
    with np.load(shared("corpus/data/cifar10_test.npz")) as test:
        assert litert.accuracy(report["output"], test["x"], test["y"]) >= 0.87
    assert report["size"] < 105_000


@pytest.mark.parametrize(
    ("name", "data", "std"),
    [
        ("keyword_transformer_kwt1", "speech_wav", 32768),
        ("kws_gru_while", "speech_mfcc25", 1),
        ("mnist_lstm", "mnist", 255),
    ],
)
def test_int8_on_networks_that_are_not_convolutional(name, data, std, tmp_path):
    model, calibration = (
        corpus_model(name),
        quant.Data(shared(f"corpus/data/{data}_calib.npz"), std=std, samples=200),
    )
    report = quant.quantize(model, tmp_path / "out.tflite", recipe=Recipe(mode="int8"), data=calibration)
    with np.load(shared(f"corpus/data/{data}_test.npz")) as test:
        before, after = (
            litert.accuracy(path, test["x"] / std, test["y"]) for path in (model, report["output"])
        )
    assert after >= before - 0.015
    assert report["size"] < 0.45 * report["original_size"]
