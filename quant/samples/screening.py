"""Looks through samples for values that would spoil a calibration or a measurement."""

import math
from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from quantscope.quant.analysis.entries import Port
from quantscope.quant.base import text
from quantscope.quant.samples.ranges import Bounds
from quantscope.quant.samples.request import Remarks
from quantscope.schema.dtypes import Array

_OUTLIER_FACTOR = 1000
_LEAST_SHARE_OF_RANGE = 0.02


class _Watch:
    def __init__(self, port: Port, expected: Bounds | None, stored: Bounds | None) -> None:
        self._input, self._expected = f'input "{text.elided(port.name)}"', expected
        self._stored = stored
        self._low, self._high = math.inf, -math.inf
        self._peaks = array("d")
        self._highest = (0.0, "")
        self._not_finite, self._first_not_finite = 0, ""

    def see(self, values: Array, name: str) -> None:
        if values.dtype.kind not in "iuf" or not values.size:
            return
        low, high = float(values.min()), float(values.max())
        if not math.isfinite(high - low):
            self._not_finite += 1
            self._first_not_finite = self._first_not_finite or name
            return
        self._low, self._high = min(self._low, low), max(self._high, high)
        if peak := max(-low, high):
            self._peaks.append(peak)
            self._highest = max(self._highest, (peak, name))

    def _misfit(self, bounds: Bounds) -> str:
        (low, high), span = bounds, bounds[1] - bounds[0]
        if self._low < low - span / 2 or self._high > high + span / 2:
            return "far outside"
        return "a sliver of" if self._high - self._low < _LEAST_SHARE_OF_RANGE * span else ""

    def report(self, remarks: Remarks) -> None:
        if self._not_finite:
            remarks.warnings.append(
                f"NaN or infinity is in {text.counted(self._not_finite, 'sample')} of {self._input}, "
                f"first in {text.plain(self._first_not_finite)}. Correct or remove them."
            )
        if not self._peaks:
            return
        if self._expected and (misfit := self._misfit(self._expected)):
            said = (
                f"The samples run from {text.number(self._low)} to {text.number(self._high)}, {misfit} the "
                f"range that {self._input} expects, {text.number(self._expected[0])} to "
                f"{text.number(self._expected[1])}."
            )
            # Where a file contradicts itself, only the original's behaviour can cast a doubt.
            if self._stored and not self._misfit(self._stored):
                remarks.warnings.append(f"{said} They do fit the statistics that the file also holds.")
            else:
                remarks.doubt("data-range", f"{said} Check the mean and std.")
            return
        usual = float(np.median(self._peaks))
        if self._highest[0] > _OUTLIER_FACTOR * usual:
            remarks.warnings.append(
                f"{text.plain(self._highest[1])} reaches ±{text.number(self._highest[0])}, far outside "
                f"the range of most samples of {self._input} (±{text.number(usual)}). Correct or remove it."
            )


def screen(
    samples: Iterable[tuple[Sequence[Array], str]],
    ports: Sequence[Port],
    expected: Sequence[tuple[Bounds | None, Bounds | None]],
    remarks: Remarks,
) -> None:
    """`expected` has each input's binding range, and its stored statistics."""
    watches = [_Watch(port, *bounds) for port, bounds in zip(ports, expected, strict=True)]
    for inputs, name in samples:
        for watch, values in zip(watches, inputs, strict=True):
            watch.see(values, name)
    for watch in watches:
        watch.report(remarks)
