"""The ways into a model, with their inputs and outputs, as small plain data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model, Subgraph, Tensor


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output. `scale` is 0 unless it is quantized."""

    name: str  # the signature's name for it, or else the tensor's label
    tensor_name: str
    index: int
    dtype: DType
    shape: tuple[int, ...]
    shape_signature: tuple[int, ...]  # -1 marks a dynamic dimension
    scale: float = 0.0
    zero_point: int = 0

    @staticmethod
    def of(tensor: Tensor, name: str = "") -> Port:
        scale, zero_point, parameters = 0.0, 0, tensor.quantization
        if tensor.is_quantized and parameters and parameters.scale is not None and len(parameters.scale) == 1:
            scale = float(parameters.scale[0])
            zero_point = 0 if parameters.zero_point is None else int(parameters.zero_point.sum())
        signature = tensor.shape_signature or ()
        if len(signature) != len(tensor.shape):
            signature = tensor.shape
        name = str(name or tensor.label)
        return Port(
            name, str(tensor.name), tensor.index, tensor.dtype, tensor.shape, signature, scale, zero_point
        )

    @property
    def shape_text(self) -> str:
        return shape_text(self.shape_signature)

    @property
    def scale_text(self) -> str:
        """The shortest text that reads back as the same float32."""
        return str(np.float32(self.scale))

    @property
    def is_integer(self) -> bool:
        return self.dtype.numpy is not None and self.dtype.numpy.kind in "iu"


@cache
def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def encode(values: Array, port: Port) -> Array:
    """Real values as the port stores them."""
    dtype = port.dtype.numpy
    if dtype is None or port.dtype is DType.BFLOAT16:
        return values
    if dtype.kind in "iu" and (port.scale or values.dtype.kind == "f"):
        low, high = _limits(dtype)
        # Beyond 16 bits, float32 cannot hold the limits themselves.
        values = np.divide(values, port.scale or 1, dtype=np.float32 if dtype.itemsize <= 2 else np.float64)
        values = np.fmin(np.fmax(np.rint(values) + port.zero_point, low), high)
    return values.astype(dtype, copy=False)


def rounded(values: Array, port: Port) -> Array:
    """Real values as they are after a quantized port's rounding and clipping."""
    return (encode(values, port).astype(np.float32) - port.zero_point) * np.float32(port.scale)


def shape_text(shape: tuple[int, ...]) -> str:
    return "×".join("?" if n < 0 else str(n) for n in shape) or "scalar"


@dataclass(frozen=True, slots=True)
class Entry:
    """A way into the model. Its ports are in the subgraph's order."""

    key: str | None
    subgraph: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


def entry_points(model: Model) -> tuple[Entry, ...]:
    """Each signature, or the first subgraph if there is none."""
    entries = tuple(_entry(str(s.key), s.subgraph, s.inputs, s.outputs) for s in model.signatures)
    return entries or (_entry(None, model.subgraphs[0], (), ()),)


def _entry(key: str | None, subgraph: Subgraph, *named: tuple[tuple[str, Tensor], ...]) -> Entry:
    inputs, outputs = ({tensor: name for name, tensor in reversed(ends)} for ends in named)
    return Entry(
        key,
        subgraph.index,
        tuple(Port.of(tensor, inputs.get(tensor, "")) for tensor in subgraph.inputs),
        tuple(Port.of(tensor, outputs.get(tensor, "")) for tensor in subgraph.outputs),
    )
