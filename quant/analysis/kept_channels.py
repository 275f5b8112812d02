"""The record, in a file's metadata, of which channels its pruned activations still have.

No runtime reads it. It lets a comparison set each channel beside the original's. For each tensor: subgraph,
tensor index and former channel count as little-endian uint32, then a bit for each channel, the highest first.
"""

import struct
from collections.abc import Mapping

import numpy as np

from quantscope.schema.dtypes import Array
from quantscope.schema.model import Metadata, Model, Tensor
from quantscope.schema.sources import InMemory, read_all

METADATA_NAME = "quantscope_kept_channels"
_HEADER = struct.Struct("<III")


def kept_metadata(kept: Mapping[Tensor, Array]) -> Metadata:
    records = (
        _HEADER.pack(tensor.subgraph.index, tensor.index, len(mask)) + np.packbits(mask).tobytes()
        for tensor, mask in kept.items()
    )
    return Metadata(METADATA_NAME, InMemory(b"".join(records)))


def read_kept(model: Model) -> dict[Tensor, Array]:
    """Records that do not fit the model, as after another tool's edit, are left out."""
    source = model.metadata_named(METADATA_NAME)
    content, position, kept = read_all(source) if source else b"", 0, {}
    while position + _HEADER.size <= len(content):
        subgraph, index, count = _HEADER.unpack_from(content, position)
        bits = content[position + _HEADER.size : (position := position + _HEADER.size + -(-count // 8))]
        mask = np.unpackbits(np.frombuffer(bits, np.uint8))[:count].astype(bool)
        tensors = model.subgraphs[subgraph].tensors if subgraph < len(model.subgraphs) else []
        if index < len(tensors) and mask.any() and tensors[index].shape[-1:] == (mask.sum(),):
            kept[tensors[index]] = mask
    return kept


def shared_channels(ours: Tensor, theirs: Tensor, kept: Mapping[Tensor, Array]) -> Array | None:
    """Which channels of `ours` are left in `theirs`; None unless it has fewer of them, and no others."""
    if theirs not in kept or not ours.shape:
        return None
    had, has = kept.get(ours, np.ones(ours.shape[-1], bool)), kept[theirs]
    return has[had] if len(had) == len(has) and had[has].all() and not has[had].all() else None


def spread(values: Array, shared: Array | None, fill: Array | float) -> Array:
    """The values of the `shared` channels at their former places, with `fill` at the others."""
    if shared is None:
        return values
    wide = np.full((*values.shape[:-1], len(shared)), fill, values.dtype)
    wide[..., shared] = values
    return wide
