"""How far one set of values is from another."""

import math


def decibels(signal: float, noise: float) -> float:
    """The ratio of two energies. No noise at all is infinitely good."""
    if noise == 0:
        return math.inf
    return 10 * math.log10(signal / noise) if signal > 0 and math.isfinite(noise) else -math.inf


def json_decibels(value: float | None) -> float | None:
    """JSON has no infinity: an exact result stands as 999 dB, and a wholly lost one as -999."""
    return None if value is None else round(max(-999.0, min(999.0, value)), 3)
