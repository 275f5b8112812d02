"""Micro's offline memory plan: a metadata entry that gives tensors their offsets in the arena.

It holds little-endian int32s: a version, the number of subgraphs and that of all tensors, and then each
tensor's offset, or -1 to leave it to Micro.
"""

from collections.abc import Sequence

import numpy as np

from quantscope.quant.targets.lifetimes import Buffer, Lifetimes
from quantscope.quant.targets.packing import extent, live_bytes, micro_offsets, tight_offsets
from quantscope.schema.dtypes import DType
from quantscope.schema.model import MEMORY_PLAN, Metadata, Model, Tensor
from quantscope.schema.sources import InMemory, read_elements

_HEADER_WORDS = 3
_LEFT_TO_MICRO = -1


def planned_offsets(model: Model, buffers: Sequence[Buffer]) -> dict[int, int]:
    """What the file's own plan says, by place in `buffers`. A plan for other tensors says nothing."""
    plan, tensors = model.metadata_named(MEMORY_PLAN), list(model.tensors())
    count = _HEADER_WORDS + len(tensors)
    if not plan or plan.nbytes < 4 * count:
        return {}
    words = read_elements(plan, DType.INT32, 0, count).tolist()
    if words[_HEADER_WORDS - 1] != len(tensors):
        return {}
    given: dict[object, int] = dict(zip(tensors, words[_HEADER_WORDS:], strict=True))
    return {n: offset for n, buffer in enumerate(buffers) if (offset := given.get(buffer.owner, -1)) >= 0}


def memory_plan(model: Model) -> Metadata | None:
    """None unless it needs a smaller arena than Micro's own."""
    lifetimes = Lifetimes(model)
    buffers = lifetimes.buffers
    least, own = max(live_bytes(buffers, len(lifetimes.steps))), extent(buffers, micro_offsets(buffers, {}))
    if not least < own < 2**31:
        return None
    # Older builds of Micro read the first subgraph's offsets for every subgraph. With these left out, both
    # readings mean the same.
    inner = {
        tensor.index for subgraph in model.subgraphs[1:] for tensor in subgraph.tensors if not tensor.data
    }
    offsets = tight_offsets(buffers, least)
    placed = {
        number: tensor
        for number, buffer in enumerate(buffers)
        if isinstance(tensor := buffer.owner, Tensor) and tensor.index not in inner
    }
    if extent(buffers, micro_offsets(buffers, {number: int(offsets[number]) for number in placed})) >= own:
        return None
    given = {tensor: offsets[number] for number, tensor in placed.items()}
    listed = [given.get(tensor, _LEFT_TO_MICRO) for tensor in model.tensors()]
    words = np.array([0, len(model.subgraphs), len(listed), *listed], "<i4")
    return Metadata(MEMORY_PLAN, InMemory(words.tobytes()))
