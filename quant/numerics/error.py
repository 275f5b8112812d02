"""How far one set of values is from another."""

import math
from dataclasses import dataclass

import numpy as np

from quantscope.schema.dtypes import Array


def decibels(signal: float, noise: float) -> float:
    """The ratio of two energies. No noise at all is infinitely good."""
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal > 0 and math.isfinite(noise) else -math.inf


def json_decibels(value: float | None) -> float | None:
    """JSON has no infinity: an exact result stands as 999 dB, and a wholly lost one as -999."""
    return None if value is None else round(max(-999.0, min(999.0, value)), 3)


@dataclass
class Error:
    """Adds up over any number of pairs. Places where the reference is not finite are left out."""

    signal: float = 0.0
    noise: float = 0.0
    largest: float = 0.0

    def add(self, reference: Array, found: Array) -> None:
        reference, found = reference.ravel().astype(np.float64), found.ravel()
        if not (finite := np.isfinite(reference)).all():
            reference, found = reference[finite], found[finite]
        difference = np.abs(reference - found)
        largest, noise = float(difference.max(initial=0)), float(np.square(difference).sum())
        self.signal += float(np.square(reference).sum())
        self.noise += math.inf if math.isnan(noise) else noise
        self.largest = max(self.largest, math.inf if math.isnan(largest) else largest)

    @property
    def sqnr_db(self) -> float:
        return decibels(self.signal, self.noise)
