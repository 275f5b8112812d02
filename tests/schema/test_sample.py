import numpy as np
import pytest

from quantscope.resources import SAMPLE_CALIBRATION_DATA, SAMPLE_MODEL, SAMPLE_TEST_DATA, train_sample
from quantscope.schema.files import read_model
from support import bindings, litert
from support.builder import save


def load(path):
    with np.load(path) as arrays:
        return arrays["x"], arrays["y"]


@pytest.mark.parametrize("xnnpack", [True, False])
def test_the_sample_reads_held_out_digits(xnnpack):
    x, y = load(SAMPLE_TEST_DATA)
    assert (x.dtype, len(x)) == (np.float32, 400)
    assert litert.accuracy(SAMPLE_MODEL, x, y, xnnpack) >= 0.98


def test_calibration_and_test_share_no_sample():
    test, calibration = (
        {row.tobytes() for row in load(p)[0]} for p in (SAMPLE_TEST_DATA, SAMPLE_CALIBRATION_DATA)
    )
    assert len(calibration) == 200
    assert not test & calibration


def test_the_sample_has_something_for_every_control():
    model = read_model(SAMPLE_MODEL)
    large = {tensor.consumers[0].kind for tensor in model.tensors() if tensor.stored_size > 1024}
    assert large == {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}
    assert [signature.key for signature in model.signatures] == ["serving_default"]
    assert len(bindings.packed_files(SAMPLE_MODEL)["labels.txt"].split()) == 10
    assert SAMPLE_MODEL.stat().st_size < 300_000


def test_the_training_script_learns_and_writes_what_it_trained(tmp_path, monkeypatch):
    monkeypatch.setattr(train_sample, "EPOCHS", 4)
    network = train_sample.train(*load(SAMPLE_CALIBRATION_DATA), np.random.default_rng(1))
    path = save(train_sample.as_model(network), tmp_path / "digits.tflite")
    x, y = (part[:100] for part in load(SAMPLE_TEST_DATA))
    scores = np.exp(network.logits(x)[0].astype(np.float64))
    (found,) = litert.run(path, [[image] for image in x])
    np.testing.assert_allclose(found[:, 0], scores / scores.sum(axis=1, keepdims=True), atol=1e-4)
    assert litert.accuracy(path, x, y) > 0.5
