"""The real values that a file says an input takes."""

import math

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.schema.model import Tensor
from quantscope.schema.tflite.model_metadata import PortMetadata

Bounds = tuple[float, float]


def stated_range(tensor: Tensor, described: PortMetadata | None, binding: bool = False) -> Bounds | None:
    """From its own quantization, the metadata, stored statistics, or the operator that quantizes it.

    Stored statistics are not `binding`: old converters wrote 0 to 255 whatever the model takes.
    """
    candidates = [quantized_range(Port.of(tensor))]
    if described:
        is_normalised = described.content == "image" and "FLOAT" in tensor.dtype.name
        if is_normalised and described.mean and described.std and min(described.std) > 0:
            spread = min(described.std)
            candidates.append((-max(described.mean) / spread, (255 - min(described.mean)) / spread))
        if described.minimum and described.maximum:
            candidates.append((min(described.minimum), max(described.maximum)))
    if not binding:
        candidates.append(stored_statistics(tensor))
    for reader in tensor.consumers:
        if reader.kind == "QUANTIZE" and reader.outputs:
            candidates.append(quantized_range(Port.of(reader.outputs[0])))
        elif reader.kind == "FAKE_QUANT":
            candidates.append((reader.option("min", 0.0), reader.option("max", 0.0)))
    return next((c for c in candidates if c and c[0] < c[1] and math.isfinite(c[1] - c[0])), None)


def stored_statistics(tensor: Tensor) -> Bounds | None:
    stored = tensor.quantization
    if not stored or stored.minimum is None or stored.maximum is None:
        return None
    return float(stored.minimum.min(initial=np.inf)), float(stored.maximum.max(initial=-np.inf))


def quantized_range(port: Port) -> Bounds | None:
    dtype = port.dtype.numpy
    if not port.scale or dtype is None or dtype.kind not in "iu":
        return None
    limits = np.iinfo(dtype)
    return (limits.min - port.zero_point) * port.scale, (limits.max - port.zero_point) * port.scale
