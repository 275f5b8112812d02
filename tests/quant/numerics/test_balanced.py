import numpy as np
import pytest

from quantscope.quant.numerics.balanced import Balanced, round_balanced
from quantscope.quant.numerics.formats import INT4, INT8, UINT8
from quantscope.quant.numerics.values import float_constant
from quantscope.schema.sources import read_all


@pytest.mark.parametrize("places", [1, 9])
def test_errors_cancel_in_each_kernel_and_each_filter(places):
    exact = np.random.default_rng(0).uniform(-7, 7, (20, 50, places)).astype(np.float32)
    exact[:, ::5] = 0
    errors = round_balanced(exact) - exact
    assert np.abs(errors).max() < 1 and not errors[:, ::5].any()
    assert np.abs(errors.sum(axis=2)).max() < 1 and np.abs(errors.sum(axis=(1, 2))).max() < 0.501


def test_the_values_nearest_to_a_half_give_way():
    assert round_balanced(np.array([[[0.4, 0.3, 0.45, 2.1]]])).tolist() == [[[0, 0, 1, 2]]]


@pytest.mark.parametrize("number_format", [INT8, UINT8, INT4])
@pytest.mark.parametrize(("shape", "axis"), [((5, 3, 3, 3), 0), ((1, 3, 3, 7), 3), ((5, 7), None)])
def test_any_part_reads_as_it_does_in_the_whole(number_format, shape, axis):
    values = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    others = tuple(n for n in range(len(shape)) if n != axis)
    encoding = number_format.fit(values.min(axis=others), values.max(axis=others), axis)
    source = Balanced(float_constant("w", values), encoding, axis == 3)
    whole = read_all(source)
    assert b"".join(bytes(source.read(n, min(n + 5, len(whole)))) for n in range(0, len(whole), 5)) == whole
    if number_format is not INT4:
        tile = values.reshape(-1, *encoding.layout(shape))
        codes = np.frombuffer(whole, encoding.dtype.numpy).reshape(tile.shape)
        assert np.abs(codes.astype(int) - encoding.encode(tile)).max() == 1
