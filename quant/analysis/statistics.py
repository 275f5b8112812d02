"""What is known about a model's constants. Each figure is measured once, so planning again is instant."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from quantscope.quant.base.memory import ENTRY_BYTES, Memory
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.numerics.histogram import BINS, Histogram
from quantscope.quant.numerics.tiles import TILE_ELEMENTS, Layout
from quantscope.quant.numerics.values import real_tiles, real_values, values_key
from quantscope.schema.dtypes import Array
from quantscope.schema.model import Model, Tensor
from quantscope.schema.sources import InMemory, Source

_LEAST_BUDGET, _FIGURES_A_TENSOR = 2**25, 8
_GLANCE_BYTES = 256
_SMALL_ELEMENTS, _SMALL_AT_ONCE = 2**13, 64


class Extent(NamedTuple):
    """Each channel's least and greatest finite value (0 if it has none)."""

    low: Array
    high: Array
    non_finite: int

    @property
    def reach(self) -> float:
        if len(self.low) == 1:  # ten times as fast as reducing
            return max(-float(self.low[0]), float(self.high[0]))
        return max(-float(self.low.min()), float(self.high.max()))


class Statistics(Memory):
    """One for each open model."""

    def __init__(self, model: Model) -> None:
        # Enough for what one plan asks, or planning again would find each figure just dropped.
        room = (_FIGURES_A_TENSOR * ENTRY_BYTES + 2 * t.stored_size for t in model.tensors())
        super().__init__(_LEAST_BUDGET + sum(room))
        self.model = model

    def extent(self, tensor: Tensor, axis: int | None = None, block: int = 0) -> Extent:
        held = tensor.data.nbytes if isinstance(tensor.data, InMemory) else 0  # the key keeps it alive

        def measure() -> Extent:
            if axis is None and not block and (Extent, tensor, 0, 0) in self._recent:
                low, high, non_finite = self.extent(tensor, 0)
                if not non_finite:
                    return Extent(low.min(keepdims=True), high.max(keepdims=True), 0)
            return _measure_extent(tensor, axis, block)

        return self.remember((Extent, tensor, axis, block), measure, held)

    def measure_extents(
        self, wanted: Iterable[tuple[Tensor, int | None]], progress: Progress = SILENT
    ) -> None:
        """Measures ahead: large tensors on all cores, and small ones many at a time."""
        unknown = [(t, axis) for t, axis in wanted if (Extent, t, axis, 0) not in self._recent]
        small = [t for t, axis in unknown if axis is None and 0 < t.stored_size <= _SMALL_ELEMENTS]
        for start in range(0, len(small), _SMALL_AT_ONCE):
            progress.check()
            extents = dict(_finite_extents(small[start : start + _SMALL_AT_ONCE]))
            for tensor in extents:
                self.remember((Extent, tensor, None, 0), partial(extents.get, tensor))
        missing = [(t, axis) for t, axis in unknown if t.size > TILE_ELEMENTS]
        if not missing:
            return
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for done, _ in enumerate(pool.map(lambda job: self.extent(*job), missing), 1):
                progress.report("Reading weights", done / len(missing))
        finally:
            pool.shutdown(cancel_futures=True)

    def histogram(self, tensor: Tensor, progress: Progress = SILENT) -> Histogram:
        def measure() -> Histogram:
            extent = self.extent(tensor)
            histogram = Histogram.empty(extent.low[0], extent.high[0])
            for _, values in real_tiles(tensor):
                progress.check()
                histogram = histogram.including(values)
            return histogram

        return self.remember((Histogram, values_key(tensor)), measure, 8 * BINS)

    def duplicates(self) -> dict[Source, Source]:
        """For each buffer that repeats an earlier one's bytes, that earlier one."""
        return self.keep("duplicates", lambda: _find_duplicates(self.model))


def _measure_extent(tensor: Tensor, axis: int | None, block: int) -> Extent:
    layout = Layout.of(tensor.shape, axis, block)
    if 0 < (size := tensor.stored_size) == tensor.size <= TILE_ELEMENTS:
        extent = _tile_extent(real_values(tensor, 0, size).reshape(-1, *layout))
        if not extent.non_finite:
            return extent
    low, high = np.full(layout.channels, np.inf, np.float32), np.full(layout.channels, -np.inf, np.float32)
    non_finite = 0
    for tile, values in real_tiles(tensor, layout):
        part = _tile_extent(values)
        non_finite += part.non_finite
        np.minimum(low[tile.channels], part.low, out=low[tile.channels])
        np.maximum(high[tile.channels], part.high, out=high[tile.channels])
    empty = low > high
    low[empty] = high[empty] = 0
    return Extent(low, high, non_finite)


def _finite_extents(tensors: list[Tensor]) -> Iterator[tuple[Tensor, Extent]]:
    """Leaves out those with NaN or infinity. For a small tensor, a call to numpy costs more than its work."""
    parts = [real_values(tensor) for tensor in tensors]
    values, starts = np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])])
    lows, highs = np.minimum.reduceat(values, starts)[:, None], np.maximum.reduceat(values, starts)[:, None]
    finite = (np.isfinite(lows) & np.isfinite(highs)).ravel().tolist()
    for tensor, low, high, is_finite in zip(tensors, lows, highs, finite, strict=True):
        if is_finite:
            yield tensor, Extent(low, high, 0)


def _tile_extent(values: Array) -> Extent:
    """A channel without a finite value gets an inverted, infinite range."""
    extent = Extent(np.minimum.reduce(values, (0, 2)), np.maximum.reduce(values, (0, 2)), 0)
    if math.isfinite(extent.reach):
        return extent
    finite = np.isfinite(values)
    return Extent(
        values.min(axis=(0, 2), where=finite, initial=np.inf),
        values.max(axis=(0, 2), where=finite, initial=-np.inf),
        finite.size - int(finite.sum()),
    )


def _find_duplicates(model: Model) -> dict[Source, Source]:
    groups = [list(dict.fromkeys(tensor.data for tensor in model.tensors() if tensor.data))]
    # Each test costs more than the one before, and is put only to buffers that are still alike.
    tests: list[Callable[[Source], Hashable]] = [lambda source: source.nbytes, _glance, _digest]
    for test in tests:
        alike = defaultdict(list)
        for number, group in enumerate(groups):
            for source in group:
                alike[number, test(source)].append(source)
        groups = [group for group in alike.values() if len(group) > 1]
    return {source: first for first, *rest in groups for source in rest}


def _glance(source: Source) -> bytes:
    return source.read(0, min(source.nbytes, _GLANCE_BYTES)).tobytes()


def _digest(source: Source) -> bytes:
    import hashlib  # slow to load, and seldom needed

    digest = hashlib.sha256()
    for start in range(_GLANCE_BYTES, source.nbytes, 4 * TILE_ELEMENTS):
        digest.update(source.read(start, min(source.nbytes, start + 4 * TILE_ELEMENTS)).data)
    return digest.digest()
