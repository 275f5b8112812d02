"""How far one tensor is from another, summed over samples."""

import math
from dataclasses import dataclass

import numpy as np

from quantscope.schema.dtypes import Array

# JSON has no infinity, so identical values are reported as this many decibels.
EXACT_DB = 300.0


@dataclass(slots=True)
class Difference:
    """Places where the original is not finite are left out."""

    signal: float = 0.0
    noise: float = 0.0
    largest: float = 0.0
    compared: int = 0
    broken: int = 0  # values that are finite in the original only

    def add(self, before: Array, after: Array) -> tuple[Array, Array]:
        """Takes samples along the first axis, and returns the signal and the noise of each."""
        if before.dtype.kind in "SUO":  # text is either right or wrong
            before, after = np.ones(before.shape), before == after
        elif before.dtype.kind == "c":
            before, after = (np.stack([values.real, values.imag], -1) for values in (before, after))
        count = len(before)
        before, after = before.reshape(count, -1), after.reshape(count, -1)
        with np.errstate(all="ignore"):
            wide = before.astype(np.float64)
            error = after - wide
            signal, noise = np.einsum("ij,ij->i", wide, wide), np.einsum("ij,ij->i", error, error)
            self.compared += before.size
            if not math.isfinite(noise.sum()):
                usable, sound = np.isfinite(wide), np.isfinite(error)
                self.compared -= int(np.count_nonzero(~usable))
                self.broken += int(np.count_nonzero(usable & ~sound))
                wide, error = np.where(usable, wide, 0), np.where(sound, error, 0)
                signal, noise = np.einsum("ij,ij->i", wide, wide), np.einsum("ij,ij->i", error, error)
                noise[(usable & ~sound).any(axis=1)] = np.inf
        self.signal += float(signal.sum())
        self.noise += float(noise.sum())
        self.largest = max(self.largest, float(error.max(initial=0)), -float(error.min(initial=0)))
        return signal, noise

    @property
    def sqnr_db(self) -> float | None:
        """None if there was nothing to compare."""
        return decibels(self.signal, self.noise) if self.compared else None


def decibels(signal: float, noise: float) -> float:
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal / noise > 0 else -math.inf


def json_decibels(value: float | None) -> float | None:
    return None if value is None else round(max(-EXACT_DB, min(EXACT_DB, value)), 3)
