"""Unpacks TFLite's sparse tensors."""

import numpy as np

from quantscope.quant.numerics.values import real_values
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Tensor

_COMPRESSED = 1


def index_bytes(tensor: Tensor) -> int:
    dimensions = tensor.sparsity.dimensions if tensor.sparsity else ()
    return sum(v.nbytes for d in dimensions for v in (d.segments, d.indices) if v is not None)


def dense_values(tensor: Tensor) -> Array | None:
    """The real values in the tensor's full shape; None if its indices do not add up."""
    sparsity = tensor.sparsity
    assert sparsity is not None
    # Walk down the levels. `places` has, for each level so far, each node's coordinate on that level.
    places: list[Array] = []
    nodes = 1
    children: Array
    try:
        for dimension in sparsity.dimensions:
            if (
                dimension.format == _COMPRESSED
                and dimension.segments is not None
                and dimension.indices is not None
            ):
                children, here = (
                    np.diff(dimension.segments.astype(np.intp)),
                    dimension.indices.astype(np.intp),
                )
                if len(children) != nodes or children.sum() != len(here):
                    return None
            elif 0 < nodes * dimension.dense_size <= tensor.size:
                children = np.full(nodes, dimension.dense_size)
                here = np.tile(np.arange(dimension.dense_size), nodes)
            else:
                return None
            places, nodes = [*(np.repeat(above, children) for above in places), here], len(here)
        rank, order = len(tensor.shape), list(sparsity.traversal_order or ())
        coordinates = [places[order.index(axis)] for axis in range(rank)]
        for block, axis in enumerate(sparsity.block_map or ()):
            level = order.index(rank + block)
            coordinates[axis] = coordinates[axis] * sparsity.dimensions[level].dense_size + places[level]
        if nodes != tensor.stored_size:
            return None
        dense = np.zeros(tensor.shape, np.float32)
        dense[tuple(coordinates)] = real_values(tensor)
    except (ValueError, IndexError):
        return None
    return dense
