"""Frees a graph that nothing uses any more, in short steps and without the cycle collector."""

import gc
import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

from quantscope.schema.model import Operator, Subgraph, Tensor

_PARTS_IN_A_STEP = 500


class WatchedGraph:
    """Knows from reference counts when nothing else can reach a subgraph or any of its parts."""

    def __init__(self, subgraph: Subgraph) -> None:
        self._subgraph = subgraph
        self._inner_references: int | None = None
        self.is_freed = False

    @property
    def size(self) -> int:
        """Its tensors and operators; 0 until a model has taken it, since it may be half built."""
        subgraph = self._subgraph
        return len(subgraph.tensors) + len(subgraph.operators) if hasattr(subgraph, "index") else 0

    @property
    def is_orphan(self) -> bool:
        """No model holds it: only its parts, this object and the call that counts."""
        size = self.size
        return size > 0 and sys.getrefcount(self._subgraph) == size + 2

    def free_if_unreachable(self) -> Iterator[None]:
        """For an orphan. Yields between steps."""
        parts: list[Tensor | Operator] = [*self._subgraph.tensors, *self._subgraph.operators]
        starts = range(0, len(parts), _PARTS_IN_A_STEP)
        if self._inner_references is None:
            counted = len(self._subgraph.inputs) + len(self._subgraph.outputs)
            for start in starts:
                counted += sum(map(self._references_from, parts[start : start + _PARTS_IN_A_STEP]))
                yield
            self._inner_references = counted
        # One call, so that no other thread runs meanwhile. It adds two references to the subgraph, and
        # each part has three more than those counted above: the subgraph's list, `parts` and the call.
        whole, *each = map(sys.getrefcount, chain([self._subgraph], parts))
        if whole != len(parts) + 3 or sum(each) != self._inner_references + 3 * len(parts):
            return
        self.is_freed = True
        for start in starts:
            for part in parts[start : start + _PARTS_IN_A_STEP]:
                # Deleted rather than emptied: were the graph in use after all, it would fail, not mislead.
                del part.subgraph
                if isinstance(part, Tensor):
                    del part.producer, part.consumers
            yield
        del self._subgraph
        while parts:
            del parts[-_PARTS_IN_A_STEP:]
            yield

    def _references_from(self, part: Tensor | Operator) -> int:
        """To other parts. A kind of reference that is missing here only leaves the graph alone."""
        if part.subgraph is not self._subgraph:  # another subgraph has taken it over
            return -sys.maxsize
        if isinstance(part, Tensor):
            return len(part.consumers) + (part.producer is not None)
        return len(part.inputs) - part.inputs.count(None) + len(part.outputs) + len(part.intermediates)


def collect_young() -> list[WatchedGraph]:
    """Collects the young objects, and returns the subgraphs among them, whichever thread made them."""
    # Lazy, so that both calls happen within `_watched`'s one, and no object grows old unseen between them.
    return _watched(chain(_objects(0), map(gc.collect, [1])))


def old_graphs() -> list[WatchedGraph]:
    return _watched(_objects(2))


def _objects(generation: int) -> Iterator[object]:
    return chain.from_iterable(map(gc.get_objects, [generation]))


def _watched(objects: Iterator[Any]) -> list[WatchedGraph]:
    # No Python code, so no other thread, runs in this call: one that is filling a tuple needs it to itself.
    subgraphs = list(filter(Subgraph.__instancecheck__, objects))
    return [WatchedGraph(subgraph) for subgraph in subgraphs]
