"""Finds integer inputs and outputs whose one scale is too coarse, whatever happens between them."""

from collections.abc import Iterator, Sequence

import numpy as np

from quantscope.quant.analysis.entries import Port, rounded
from quantscope.quant.base import text
from quantscope.quant.base.reasons import Reason
from quantscope.quant.comparison.ports import Pair
from quantscope.quant.metrics.scorer import Run, Scorer, Tasks
from quantscope.quant.samples.shapes import picture_axes
from quantscope.schema.dtypes import Array

_MOST_RUNS = 256
_MOST_COLUMNS = 4096


class CoarsePorts:
    """An output is judged by rounding the original's own values to it: no file could do better than that."""

    def __init__(self, pair: Pair, tasks: Tasks) -> None:
        self._pair = pair
        self._scorer = Scorer(pair.original.entries, tasks)
        self._extremes: dict[tuple[int, int], tuple[Array, Array]] = {}  # of each input column

    def _coarse(self, entry: int, side: str) -> dict[int, Port]:
        ours, theirs = (getattr(r.entries[entry], side) for r in (self._pair.original, self._pair.quantized))
        return {
            n: new
            for n, (old, new) in enumerate(zip(ours, theirs, strict=True))
            if new.scale and not old.scale
        }

    def add(self, runs: Sequence[Run]) -> None:
        at_best = []
        for sample, before, _ in runs[: max(0, _MOST_RUNS - sum(self._scorer.counts))]:
            if ports := self._coarse(sample.entry, "outputs"):
                after = [rounded(x, ports[n]) if n in ports else x for n, x in enumerate(before)]
                at_best.append(Run(sample, before, after))
            for place, port in self._coarse(sample.entry, "inputs").items():
                has_columns = not picture_axes(port.shape) and 1 < (port.shape or (0,))[-1] <= _MOST_COLUMNS
                if has_columns and not sample.passage:
                    rows = sample.inputs[place].reshape(-1, port.shape[-1])
                    low, high = self._extremes.get((sample.entry, place), (rows[0], rows[0]))
                    self._extremes[sample.entry, place] = (
                        np.fmin(low, rows.min(0)),
                        np.fmax(high, rows.max(0)),
                    )
        self._scorer.add(at_best)

    def causes(self) -> tuple[Reason, ...]:
        return (*self._of_outputs(), *self._of_inputs())

    def _of_outputs(self) -> Iterator[Reason]:
        for figure in self._scorer.figures():
            metric, ports = figure.metric, self._coarse(figure.metric.entry, "outputs")
            coarse = [ports[place] for place in metric.places if place in ports]
            if coarse and figure.value is not None and figure.value < (metric.good + metric.poor) / 2:
                steps = text.listed(
                    [f'"{port.name}" (steps of {text.number(port.scale)})' for port in coarse]
                )
                yield Reason(
                    "output-too-coarse",
                    f"One {coarse[0].dtype.label} scale cannot hold all that matters in output "
                    f"{steps}: rounding "
                    f"the original's own values to it already leaves {figure.text}. {_way_out(coarse[0])}",
                )

    def _of_inputs(self) -> Iterator[Reason]:
        for (entry, place), (low, high) in self._extremes.items():
            port = self._coarse(entry, "inputs")[place]
            if lost := int(np.count_nonzero((high > low) & (high - low < 4 * port.scale))):
                yield Reason(
                    "input-too-coarse",
                    f'One {port.dtype.label} scale cannot hold input "{text.elided(port.name)}": '
                    f"{lost:,} of its "
                    f"{len(low):,} columns span under four steps of {text.number(port.scale)}. "
                    f"{_way_out(port)}",
                )


def _way_out(port: Port) -> str:
    wider = ", or try 16 bits (--mode int16x8 --io-type int16)" if port.dtype.bits < 16 else ""
    return f"Keep float32 inputs and outputs (--io-type float32){wider}."
