"""How far one tensor is from another, summed over samples, with each sample's share."""

import math
from dataclasses import dataclass

import numpy as np

from quantscope.quant.numerics.error import decibels
from quantscope.schema.dtypes import Array

_VALUES_AT_ONCE = 2**18  # Two float64 copies of a language model's logits would take hundreds of megabytes.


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
        before, after = before.reshape(count, before.size // count), after.reshape(count, after.size // count)
        signal, noise = np.zeros(count), np.zeros(count)
        step = max(1, _VALUES_AT_ONCE // count)
        for start in range(0, before.shape[1], step):
            part = self._add_columns(before[:, start : start + step], after[:, start : start + step])
            signal, noise = signal + part[0], noise + part[1]
        return signal, noise

    def _add_columns(self, before: Array, after: Array) -> tuple[Array, Array]:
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
