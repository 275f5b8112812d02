import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quantscope.quant.numerics import tiles
from quantscope.quant.numerics.encoded import Encoded
from quantscope.quant.numerics.encoding import FLOAT16
from quantscope.quant.numerics.fake_quant import fake_quant_encoding
from quantscope.quant.numerics.formats import INT4, INT8, INT8_ACTIVATION, INT16, UINT8
from quantscope.quant.numerics.rounding import round_away, round_away_to
from quantscope.quant.numerics.sparse import dense_values
from quantscope.quant.numerics.values import float_constant
from quantscope.schema.dtypes import DType
from quantscope.schema.model import SparseDimension, Sparsity, Tensor
from quantscope.schema.sources import InMemory, read_all


def test_halves_round_away_from_zero_and_nothing_else_does():
    below_half = np.nextafter(np.float32(0.5), np.float32(0))
    values = np.array([0.5, -0.5, 1.5, 2.5, -2.5, below_half, -below_half, 126.5, 32766.5], np.float32)
    expected = [1, -1, 2, 3, -3, 0, 0, 127, 32767]
    assert round_away(values).tolist() == expected
    assert round_away_to(values.copy(), np.dtype(np.int16)).tolist() == expected


@pytest.mark.parametrize(
    ("number_format", "low", "high", "scale", "zero_point"),
    [
        (INT8, -2.54, 1, 0.02, 0),
        (INT8, 0, 0, 1, 0),
        (INT8, -1e-40, 1e-40, 1, 0),
        (INT4, -1, 3.5, 0.5, 0),
        (INT16, 0, 3.2767, 1e-4, 0),
        (UINT8, 1, 2.55, 0.01, 0),
        (UINT8, -2.55, -1, 0.01, 255),
        (UINT8, -1, 1.55, 0.01, 100),
        (UINT8, 0, 0, 1, 0),
        (INT8_ACTIVATION, 0, 255, 1, -128),
        (INT8_ACTIVATION, -1, 1.55, 0.01, -28),
    ],
)
def test_a_range_gives_tflites_parameters(number_format, low, high, scale, zero_point):
    encoding = number_format.fit(low, high)
    assert (encoding.scale[0], encoding.zero_point[0]) == (pytest.approx(scale), zero_point)


def test_uint8_does_not_wrap_at_the_top_of_a_symmetric_range():
    assert UINT8.fit(-1, 1).encode(np.array([[-1, 0, 1]], np.float32)).tolist() in (
        [[0, 127, 254]],
        [[1, 128, 255]],
    )


def test_float16_clamps_infinities_and_keeps_nan():
    halves = FLOAT16.encode(np.array([[np.inf, -np.inf, np.nan, 2049]], np.float32))
    np.testing.assert_array_equal(halves, [[65504, -65504, np.nan, 2048]])


def test_int4_puts_the_first_element_in_the_low_half_and_pads_only_the_last_byte():
    tensor = float_constant("", np.array([[1, -1, 7], [-7, 2, 0], [3, 4, -2]]))
    assert read_all(Encoded(tensor, INT4.fit(-7, 7))) == bytes([0xF1, 0x97, 0x02, 0x43, 0x0E])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.data(), st.sampled_from([INT8, INT4, INT16]))
def test_any_byte_range_in_any_tile_size_gives_the_same_bytes(shape, data, number_format):
    axis = data.draw(st.integers(0, len(shape) - 1))
    values = np.random.default_rng(0).standard_normal(shape).astype(np.float32)
    reach = np.abs(np.moveaxis(values, axis, 0)).reshape(shape[axis], -1).max(axis=1)
    source = Encoded(float_constant("", values), number_format.fit(reach, reach, axis))
    whole, cut = read_all(source), data.draw(st.integers(0, source.nbytes))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "TILE_ELEMENTS", data.draw(st.integers(1, 40)))
        assert source.read(0, cut).tobytes() + source.read(cut, source.nbytes).tobytes() == whole
    if number_format is INT8:
        codes = np.moveaxis(np.frombuffer(whole, np.int8).reshape(shape), axis, -1)
        assert np.abs(codes * reach / 127 - np.moveaxis(values, axis, -1)).max() <= reach.max() / 253


def test_a_fake_quant_range_without_zero_is_shifted():
    low, high = fake_quant_encoding(0.5, 2, 8, False).limits
    assert (low[0], high[0]) == (0, pytest.approx(1.5))
    assert fake_quant_encoding(0, 1, 17, False) is fake_quant_encoding(1, 1, 8, False) is None


def test_block_sparse_values_land_in_their_places():
    rows = SparseDimension(1, 0, np.array([0, 1, 3], np.uint8), np.array([1, 0, 1], np.uint8))
    dimensions = (SparseDimension(0, 2, None, None), rows, SparseDimension(0, 2, None, None))
    stored = InMemory(np.arange(1, 7, dtype=np.float32).tobytes())
    tensor = Tensor("", DType.FLOAT32, (2, 4), stored, sparsity=Sparsity((0, 1, 2), (1,), dimensions))
    assert dense_values(tensor).tolist() == [[0, 0, 1, 2], [3, 4, 5, 6]]
    tensor.shape = (2, 2)
    assert dense_values(tensor) is None
