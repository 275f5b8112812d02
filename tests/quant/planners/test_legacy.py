"""Old uint8 models become int8 without samples."""

import numpy as np
import pytest

from quantscope.quant.numerics.values import real_values
from quantscope.quant.recipe.recipe import OperatorRule, Recipe
from quantscope.schema.dtypes import DType
from quantscope.schema.files import read_model
from support.builder import SAME, Graph, per_tensor
from support.quantizing import Subject

IMAGE = (1, 6, 6, 4)


def legacy_model(path, float_ends=False):
    """As toco wrote them: weights with a zero point, and a concatenation that rescales its inputs."""
    g = Graph()

    def coded(shape, scale, zero_point):
        return g.tensor(shape, DType.UINT8, quantization=per_tensor(scale, zero_point))

    def layer(kind, x, filters, result, table, **fields):
        codes = np.clip(np.rint(100 + 30 * g.random.standard_normal(filters)), 0, 255)
        codes.flat[0] = 255  # One channel has more steps than symmetric int8 holds.
        weight = g.constant(codes, DType.UINT8, kind, quantization=per_tensor(0.005, 100))
        scale = per_tensor(0.005 * x.quantization.scale[0], 0)
        bias = g.constant(g.random.integers(-900, 900, result.shape[-1]), DType.INT32, quantization=scale)
        return g.op(kind, [x, weight, bias], result, table, **fields)

    x = coded(IMAGE, 1 / 32, 120)
    if float_ends:
        g.op("QUANTIZE", [g.input(IMAGE)], x)
    else:
        g.inputs.append(x)
    window = {"stride_w": 1, "stride_h": 1, "padding": SAME}
    a = layer("CONV_2D", x, (4, 3, 3, 4), coded(IMAGE, 0.03, 130), "Conv2DOptions", **window)
    b = coded(IMAGE, 0.02, 110)
    layer("DEPTHWISE_CONV_2D", a, (1, 3, 3, 4), b, "DepthwiseConv2DOptions", depth_multiplier=1, **window)
    offsets = g.constant([0, 90, 200, 255], DType.UINT8, quantization=per_tensor(0.004, 77))
    b = g.op("ADD", [b, offsets], coded(IMAGE, 0.025, 100), "AddOptions")
    both = g.op("CONCATENATION", [a, b], coded((1, 6, 6, 8), 0.03, 130), "ConcatenationOptions", axis=3)
    logits = layer("FULLY_CONNECTED", both, (8, 288), coded((1, 8), 0.06, 128), "FullyConnectedOptions")
    result = g.op("LOGISTIC", [logits], coded((1, 8), 1 / 256, 0))
    return Subject(g.save(path, g.op("DEQUANTIZE", [result], (1, 8)) if float_ends else result))


FRAMES = [[frame] for frame in np.random.default_rng(0).standard_normal((16, *IMAGE), np.float32)]


def uint8_tensors(result):
    return [tensor for tensor in read_model(result.path).tensors() if tensor.dtype is DType.UINT8]


@pytest.mark.parametrize(
    ("float_ends", "io_type", "left"), [(False, "float32", 2), (False, "int8", 0), (True, "float32", 0)]
)
def test_all_but_the_ports_become_int8(float_ends, io_type, left, tmp_path):
    result = legacy_model(tmp_path / "m.tflite", float_ends).quantize(Recipe(mode="int8", io_type=io_type))
    assert len(uint8_tensors(result)) == left
    assert not result.preview.plan.warnings
    assert {("CONV_2D", 3), ("FULLY_CONNECTED", 4), ("LOGISTIC", 2)} <= set(result.operators)
    assert result.decibels(FRAMES) > 33


def test_a_channel_that_fits_keeps_its_very_values(tmp_path):
    subject = legacy_model(tmp_path / "m.tflite")
    stored = subject.quantize(Recipe(mode="int8")).stored("CONV_2D")
    error = stored.values * stored.scale[:, None, None, None] - real_values(
        subject.tensor("CONV_2D")
    ).reshape(4, 3, 3, 4)
    assert not stored.zero_point.any()
    assert np.abs(error[1:]).max() < 1e-6 < np.abs(error[0]).max() < 0.005


def test_an_operator_that_stays_uint8_is_named_and_still_fed_right(tmp_path):
    subject = legacy_model(tmp_path / "m.tflite")
    result = subject.quantize(Recipe(mode="int8", operators=(OperatorRule(1, "int16"),)))
    assert "1 operator left in uint8: DEPTHWISE_CONV_2D #1" in result.warnings
    assert result.decibels(FRAMES) > 33
