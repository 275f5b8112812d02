"""Element types."""

from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


class DType(IntEnum):
    """A tensor's element type, numbered as in TFLite."""

    UNKNOWN = -1
    FLOAT32 = 0
    FLOAT16 = 1
    INT32 = 2
    UINT8 = 3
    INT64 = 4
    STRING = 5
    BOOL = 6
    INT16 = 7
    COMPLEX64 = 8
    INT8 = 9
    FLOAT64 = 10
    COMPLEX128 = 11
    UINT64 = 12
    RESOURCE = 13
    VARIANT = 14
    UINT32 = 15
    UINT16 = 16
    INT4 = 17
    BFLOAT16 = 18
    INT2 = 19
    UINT4 = 20
    FLOAT8_E4M3FN = 21
    FLOAT8_E5M2 = 22

    @cached_property
    def label(self) -> str:
        return self.name.lower()

    @property
    def short_label(self) -> str:
        """`f32`, `i8`, `u8`: for badges."""
        return self.label.replace("float", "f").replace("uint", "u").replace("int", "i")

    @cached_property
    def bits(self) -> int:
        """Stored bits per element; 0 for types without a fixed width."""
        return _BITS.get(self, 0)

    @cached_property
    def numpy(self) -> np.dtype[Any] | None:
        """The type of unpacked elements; None where we cannot show the values as numbers."""
        return _NUMPY.get(self)

    def nbytes(self, elements: int) -> int:
        return (elements * self.bits + 7) // 8


_NUMPY: dict[DType, np.dtype[Any]] = {
    **{t: np.dtype(t.label) for t in DType if t.label in np.sctypeDict and t <= DType.UINT16},
    DType.INT4: np.dtype(np.int8),
    DType.INT2: np.dtype(np.int8),
    DType.UINT4: np.dtype(np.uint8),
    DType.BFLOAT16: np.dtype(np.float32),
}
_BITS = {
    **{t: unpacked.itemsize * 8 for t, unpacked in _NUMPY.items()},
    DType.INT4: 4,
    DType.INT2: 2,
    DType.UINT4: 4,
    DType.BFLOAT16: 16,
    DType.FLOAT8_E4M3FN: 8,
    DType.FLOAT8_E5M2: 8,
}
