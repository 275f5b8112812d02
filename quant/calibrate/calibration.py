"""One model's calibration on one set of samples. Each pass runs once, when it is first needed."""

import weakref
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from quantscope.quant.analysis.cost import macs, stored_constant
from quantscope.quant.analysis.statistics import Statistics
from quantscope.quant.base import text
from quantscope.quant.base.memory import Memory
from quantscope.quant.base.progress import SILENT, Progress
from quantscope.quant.base.scratch import scratch_folder
from quantscope.quant.calibrate.activations import Extremes, count_values, find_extremes
from quantscope.quant.calibrate.layer import MatrixLayer, weighted_layers
from quantscope.quant.calibrate.overlap import Unseen, find_seen
from quantscope.quant.calibrate.probe import probe_moments
from quantscope.quant.calibrate.recurrent import Reaches, Recurrence, find_reaches
from quantscope.quant.calibrate.sample_cache import FEWEST_TO_SPLIT, SampleCache, cache_samples
from quantscope.quant.numerics.gptq import Moments
from quantscope.quant.numerics.histogram import Histogram
from quantscope.quant.runtime.latency import with_best_kernels
from quantscope.quant.runtime.runnable import Runnable
from quantscope.quant.runtime.worker import RuntimeFailure, Worker, sharing_children
from quantscope.quant.samples.sample import Samples
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.errors import QuantscopeError
from quantscope.schema.model import Operator, Tensor

_Result = TypeVar("_Result")
_HELD_OUT_EVERY, _SET_ASIDE_EVERY = 4, 6
_MACS_FOR_XNNPACK = 2**17
_MORE_BUDGET = 2**27  # a search has each weight rounded in several ways at once


class Calibration(Memory):
    """Splits the samples in three: `fitting` for all that is fitted, `set_aside` to choose among recipes, and
    `held_out` for the verdict.

    Min-max ranges cover all three, as other quantizers' do. Nothing else learns from the held-out samples.
    """

    def __init__(self, statistics: Statistics, samples: Samples, progress: Progress = SILENT) -> None:
        super().__init__(_MORE_BUDGET + 4 * statistics.budget)
        self.model, self.source = statistics.model, samples
        Runnable.of(self.model)  # refuses what LiteRT cannot run, before the samples are read
        folder = scratch_folder()
        weakref.finalize(self, folder.cleanup)
        with Worker(progress) as worker:
            self.samples = worker.call(cache_samples, samples, Path(folder.name, "samples"))
        seen, self.held_out = self.samples.split(_HELD_OUT_EVERY, FEWEST_TO_SPLIT, in_runs=True)
        self.fitting, self.set_aside = seen.split(_SET_ASIDE_EVERY, _SET_ASIDE_EVERY)
        self.notes, self.warnings = samples.notes, samples.warnings
        if not self.samples:
            raise QuantscopeError("Every sample holds NaN, so there is nothing to calibrate on.")
        if lost := len(samples) - len(self.samples):
            self.warnings += (f"Calibration leaves out {text.counted(lost, 'sample')} with NaN.",)

    @property
    def seen(self) -> SampleCache:
        """All that a search may use, those that nothing was fitted to first."""
        return self.set_aside + self.fitting

    def unseen(self, samples: Samples, progress: Progress = SILENT) -> tuple[Samples | None, tuple[str, ...]]:
        """Those of `samples` that it was not given, if any, and a warning about the others."""

        def measure() -> frozenset[int]:
            with Worker(progress) as worker:
                return worker.call(find_seen, samples, {(r.entry, r.digest) for r in self.samples.records})

        if samples is self.source:
            return None, ()
        if samples.is_synthetic or not (seen := self.remember((Unseen, cast(Hashable, samples)), measure)):
            return samples, ()
        # A stream with gaps is another stream, and a few equal frames, such as silence, are chance.
        if samples.is_stream and 2 * len(seen) < len(samples):
            return samples, ()
        if samples.is_stream or len(seen) == len(samples):
            return None, ("The samples given to judge the file also calibrated it, so they are not used.",)
        left_out = f"Left out, since they also calibrated the file: {text.counted(len(seen), 'sample')}."
        return Unseen(samples, seen), (left_out,)

    @property
    def histograms(self) -> dict[Tensor, Histogram]:
        """Of each float activation that the samples reached."""
        return self.measure_histograms()

    def measure_histograms(self, progress: Progress = SILENT) -> dict[Tensor, Histogram]:
        def measure() -> dict[Tensor, Histogram]:
            extremes = self.extremes(progress)
            ranges = {t: (e.low, e.high) if e.low <= e.high else (0, 0) for t, e in extremes.items()}
            counted = self.count(ranges, {}, progress)
            return {
                t: replace(h, nan=extremes[t].nan, infinite=extremes[t].infinite) for t, h in counted.items()
            }

        return self.keep(Histogram, measure)

    def extremes(self, progress: Progress = SILENT) -> dict[Tensor, Extremes]:
        def measure() -> dict[Tensor, Extremes]:
            watched = {
                s.index: [t.index for t in s.tensors if _is_activation(t)] for s in self.model.subgraphs
            }
            by_channel = {_place(t) for op in self.model.operators() for t in _with_channels(op)}
            found = self._run(progress, find_extremes, self.seen, self.held_out, watched, by_channel)
            return {self.model.subgraphs[s].tensors[index]: value for (s, index), value in found.items()}

        return self.keep(Extremes, measure)

    def count(
        self,
        ranges: Mapping[Tensor, tuple[float, float]],
        factors: Mapping[Tensor, Array],
        progress: Progress,
    ) -> dict[Tensor, Histogram]:
        """Histograms over the given ranges, of values whose channels are multiplied by `factors`."""
        empty = {_place(tensor): Histogram.empty(*limits) for tensor, limits in ranges.items()}
        found = self._run(
            progress, count_values, self.fitting, empty, {_place(t): f for t, f in factors.items()}
        )
        return {tensor: found[_place(tensor)] for tensor in ranges}

    def moments(self, progress: Progress = SILENT) -> dict[MatrixLayer, Moments]:
        def measure() -> dict[MatrixLayer, Moments]:
            if not (layers := list(weighted_layers(self.model.operators()).values())):
                return {}
            activity, folder = "Calibrating: layer inputs", self.samples.path.parent
            with self._explained():
                return probe_moments(self.model, self.fitting, layers, activity, folder, progress)

        return self.keep(Moments, measure)

    def inner_reaches(
        self, layers: Callable[[], Mapping[Operator, Recurrence]], progress: Progress
    ) -> dict[Operator, Reaches]:
        """Of the model's recurrent operators, which `layers` lists the first time."""

        def measure() -> dict[Operator, Reaches]:
            listed = layers()
            return dict(
                zip(listed, self._run(progress, find_reaches, self.seen, [*listed.values()]), strict=True)
            )

        return self.keep(Recurrence, measure)

    def _run(self, progress: Progress, function: Callable[..., _Result], *arguments: Any) -> _Result:
        # Ranges are for the values that this file computes, whether or not it was equalized before.
        runnable = replace(Runnable.of(self.model), gains={})
        with self._explained(), Worker(progress) as worker:
            return self.watching(
                partial(worker.call, function, runnable, *arguments, seconds=runnable.step_seconds)
            )

    def watching(self, call: Callable[[bool], _Result]) -> _Result:
        """Makes a pass that keeps activations. `call` is told whether to use XNNPACK."""
        return with_best_kernels(call)[0] if self._suits_xnnpack else call(False)

    @cached_property
    def _suits_xnnpack(self) -> bool:
        """To keep activations it takes each operator by itself, which pays only where they are large."""
        costs = list(map(macs, self.model.operators()))
        return sum(costs) >= _MACS_FOR_XNNPACK * len(costs)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RuntimeFailure as error:
            Runnable.of(self.model)  # has a better message if the file was overwritten beneath LiteRT
            raise QuantscopeError(
                f"Cannot calibrate, since running the model in LiteRT failed: {error}. "
                "The weight modes work without data."
            ) from error


def calibrate(statistics: Statistics, samples: Samples, progress: Progress = SILENT) -> Calibration:
    """A calibration whose histograms are ready."""
    with sharing_children():
        calibration = Calibration(statistics, samples, progress)
        calibration.measure_histograms(progress)
    return calibration


def _is_activation(tensor: Tensor | None) -> bool:
    if tensor is None or tensor.dtype is not DType.FLOAT32 or stored_constant(tensor):
        return False
    return tensor.producer is not None or tensor in tensor.subgraph.inputs


def _with_channels(operator: Operator) -> list[Tensor]:
    """A layer's result, and a dense layer's input if its last axis runs along the weights' columns."""
    layer, data = MatrixLayer.of(operator), operator.input(0)
    if layer is None or data is None:
        return []
    is_by_column = layer.kernel is None and (data.shape_signature or data.shape)[-1:] == (layer.channels,)
    return operator.outputs[:1] + [data] * is_by_column


def _place(tensor: Tensor) -> tuple[int, int]:
    return tensor.subgraph.index, tensor.index
