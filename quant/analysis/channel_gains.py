"""The record, in a file's metadata, of which inner activations were equalized and by how much.

No runtime reads it. It lets a comparison put those activations back in the original's units. For each
tensor: subgraph, tensor index and channel count as little-endian uint32, then one byte k for each channel,
whose values were multiplied by 2^(k/8).
"""

import struct
from collections.abc import Mapping

import numpy as np

from quantscope.schema.dtypes import Array
from quantscope.schema.model import Metadata, Model, Tensor
from quantscope.schema.sources import InMemory, read_all

METADATA_NAME = "quantscope_channel_gains"
_STEPS_AN_OCTAVE = 8
_HEADER = struct.Struct("<III")


def nearest_gains(wanted: Array) -> Array:
    """The largest gains that can be recorded and do not exceed those wanted, which are 1 or more."""
    return _gains(np.floor(np.log2(wanted) * _STEPS_AN_OCTAVE))


def gains_metadata(gains: Mapping[Tensor, Array]) -> Metadata:
    records = (
        _HEADER.pack(tensor.subgraph.index, tensor.index, len(factors))
        + np.rint(np.log2(factors) * _STEPS_AN_OCTAVE).clip(0, 255).astype(np.uint8).tobytes()
        for tensor, factors in gains.items()
    )
    return Metadata(METADATA_NAME, InMemory(b"".join(records)))


def read_gains(model: Model) -> dict[Tensor, Array]:
    """Records that do not fit the model, as after another tool's edit, are left out."""
    source = model.metadata_named(METADATA_NAME)
    content, position, gains = read_all(source) if source else b"", 0, {}
    while position + _HEADER.size <= len(content):
        subgraph, index, count = _HEADER.unpack_from(content, position)
        steps = content[position + _HEADER.size : (position := position + _HEADER.size + count)]
        tensors = model.subgraphs[subgraph].tensors if subgraph < len(model.subgraphs) else []
        if index < len(tensors) and tensors[index].shape[-1:] == (len(steps),):
            gains[tensors[index]] = _gains(np.frombuffer(steps, np.uint8))
    return gains


def _gains(steps: Array) -> Array:
    gains: Array = np.exp2(steps / _STEPS_AN_OCTAVE).astype(np.float32)
    return gains
