"""A picture, a sound or a spectrum."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.figure import figure_text
from quantscope.quant.metrics.metric import Metric, bound
from quantscope.quant.metrics.observed import Observed, Pixels
from quantscope.quant.metrics.values import Columns, Values, usual_variances
from quantscope.quant.numerics.error import decibels
from quantscope.schema.dtypes import Array

_SHORTEST = 128  # Fewer values than this are more likely a table's columns.
_LONG = 4096
_MOST_SERIES = 32
_SHIFTED = 4  # Columns whose means differ by so many deviations would pass their offsets off as signal.


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal(Values):
    kind = "signal"
    good, poor, needs_repair = 0.985, 0.8, 0.015
    fewest = 8

    pixels: Pixels | None = None
    peak: float = 1.0

    @classmethod
    def recognise(cls, outputs: Sequence[Observed], is_asked: bool) -> Iterator[Metric]:
        for output in outputs:
            if why := "it was asked for" if is_asked else _why(output):
                pixels = output.pixels if output.pixels and output.pixels.channels <= 4 else None
                axes = [
                    n - output.values.ndim for n, length in enumerate(output.values.shape) if n and length > 1
                ]
                has_channels = pixels is not None and pixels.channels > 1
                axis = axes[0 if pixels and pixels.channels_first else -1] if has_channels else None
                columns = Columns.of(output, axis)
                span = float(np.ptp(output.values.astype(np.float64))) if output.size else 1.0
                # Pictures overshoot their nominal range a little.
                peak = next((usual for usual in (1.0, 2.0, 255.0) if 0.6 * usual < span < 1.6 * usual), span)
                usual = usual_variances(columns, output)
                yield cls(**bound(why, output), columns=columns, usual=usual, pixels=pixels, peak=peak or 1.0)

    def phrase(self, value: float) -> str:
        return f"has an R² of {figure_text(value)}"

    def details(self, totals: Array) -> str:
        count, _, squares, noise = self.moments(totals).sum(axis=1)
        if self.pixels:
            return f"PSNR {text.decibels(decibels(self.peak**2 * count, noise))}"
        return f"SNR {text.decibels(decibels(squares, noise))}"


def _why(output: Observed) -> str:
    if output.facts.is_selected or output.size < _SHORTEST:
        return ""
    if output.facts.content in ("image", "audio"):
        return f"the metadata calls it {output.facts.content}"
    if output.pixels and output.pixels.channels in (1, 3, 4):
        return "it has the shape of a picture"
    if output.is_ids:
        return "it is a long run of 16-bit values" if output.values.dtype == np.int16 else ""
    has_input_size = any(math.prod(port.shape) == output.size for port in output.facts.inputs)
    if has_input_size and not output.text and _is_even(output):
        return "it has the size of an input"
    return "it is one long run of values" if len(output.dims) == 1 and output.size > _LONG else ""


def _is_even(output: Observed) -> bool:
    """A spectrum's bins may differ widely and still count together. A few series side by side may not."""
    if output.width <= _MOST_SERIES:
        return output.has_like_columns
    columns = output.values.reshape(-1, output.width)
    spreads = columns.std(axis=0)
    usual = np.median(spreads)
    is_shifted = len(columns) > 1 and columns.mean(axis=0).std() > _SHIFTED * spreads.mean()
    return bool(spreads.max() <= 100 * usual and usual <= 100 * np.quantile(spreads, 0.02) and not is_shifted)
