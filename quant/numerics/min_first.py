"""TensorFlow's quint8 in MIN_FIRST mode, which stores a minimum and a maximum in place of a scale."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from quantscope.quant.numerics.encoding import Encoding
from quantscope.quant.numerics.formats import SMALLEST_SCALE, Format
from quantscope.quant.numerics.rounding import round_away
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.graphdef.ranges import min_first

LARGEST_END = 1e38  # the kernel subtracts one end from the other in float32


@dataclass(slots=True, eq=False)
class MinFirst(Encoding):
    minimum: float = 0.0
    maximum: float = 1.0

    @property
    def label(self) -> str:
        return "quint8"

    def encode(self, tile: Array, channels: slice = slice(None)) -> Array:
        # The factor is that of TensorFlow's encoder. Its offset is not: the zero point is rounded as the
        # Dequantize kernel rounds it, or a quarter of symmetric ranges would come back a whole step off.
        width = float(np.float32(self.maximum) - np.float32(self.minimum))
        steps = round_away(tile.astype(np.float64) * (256 / (width * (256 / 255))))
        codes: Array = (steps + self.zero_point[0]).clip(*self.codes).astype(np.uint8)
        return codes


class _MinFirstFormat(Format):
    def fit(
        self, low: npt.ArrayLike, high: npt.ArrayLike, axis: int | None = None, block: int = 0
    ) -> MinFirst:
        """One range for the whole tensor, widened to hold zero. All zeros get 0 to 1."""
        least = np.clip(np.array(low, np.float32, ndmin=1), -LARGEST_END, 0)
        greatest = np.clip(np.array(high, np.float32, ndmin=1), 0, LARGEST_END)
        if greatest[0] - least[0] < self.steps * SMALLEST_SCALE:
            least[0], greatest[0] = 0, 1
        parameters = min_first(least, greatest)
        assert parameters.scale is not None and parameters.zero_point is not None
        return MinFirst(
            self.dtype,
            parameters.scale,
            parameters.zero_point,
            codes=(self.lowest, self.highest),
            minimum=float(least[0]),
            maximum=float(greatest[0]),
        )


QUINT8 = _MinFirstFormat(DType.UINT8, 0, 255, symmetric=False)
