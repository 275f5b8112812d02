"""Colours for values: zero fades into the background, and the largest stand out most."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from quantscope.gui.widgets.theme import Theme
from quantscope.schema.dtypes import Array

# Blue below zero and red above, which all common kinds of colour blindness tell apart.
_LIGHT = "#08306b #2171b5 #8fc1e0 #ffffff #f6ab8b #c9302c #67000d"
_DARK = "#cfe9ff #4f9fe0 #1f4a75 #0c0d10 #7a2e22 #ee6a45 #ffe0b8"
NOT_FINITE = "#19c37d"
_SHADES = 255
_TYPICAL_SHADE, _LEAST_POWER = 0.22, 0.4


class ColourScale(NamedTuple):
    low: float
    high: float
    power: float = 1.0  # below 1 it lifts small values, where outliers would leave them all blank
    is_signed: bool = True  # if not, only the size counts, in the theme's own scale

    @classmethod
    def fitted(cls, low: float, high: float, typical: float, is_signed: bool = True) -> "ColourScale":
        """`typical` is the values' root mean square."""
        low, high = min(low, 0), max(high, 0)
        share = typical / (max(-low, high) or 1)
        power = math.log(_TYPICAL_SHADE) / math.log(share) if 0 < share < _TYPICAL_SHADE else 1
        return cls(low, high, max(power, _LEAST_POWER), is_signed)

    def colours(self, values: Array, colours: Theme) -> Array:
        """Bytes of red, green and blue. The last axis of `values` has one entry, or one for each colour."""
        finite = np.isfinite(values)
        shares = np.where(finite, values, 0).astype(np.float64) / (max(-self.low, self.high) or 1)
        shares = np.copysign(np.abs(shares).clip(0, 1) ** self.power, shares)
        if not self.is_signed:
            found = _sizes(colours)[np.rint(np.abs(shares).max(axis=-1) * (_SHADES - 1)).astype(np.intp)]
        elif values.shape[-1] == 1:
            found = _signed(colours.is_dark)[np.rint((shares[..., 0] + 1) * (_SHADES // 2)).astype(np.intp)]
        else:
            found = np.rint(255 * ((shares + 1) / 2 if self.low < 0 else shares.clip(0))).astype(np.uint8)
        found[~finite.all(axis=-1)] = _bytes(NOT_FINITE)
        return np.asarray(found)


@cache
def _signed(is_dark: bool) -> Array:
    return _blended((_DARK if is_dark else _LIGHT).split())


@cache
def _sizes(colours: Theme) -> Array:
    zero = (_DARK if colours.is_dark else _LIGHT).split()[3]
    return _blended([zero, *(colours.sequential(step / 4).name() for step in range(5))])


def _blended(names: list[str]) -> Array:
    stops = np.array([_bytes(name) for name in names])
    places = np.linspace(0, len(stops) - 1, _SHADES)
    shades = [np.interp(places, np.arange(len(stops)), channel) for channel in stops.T]
    return np.array(np.transpose(shades).round(), np.uint8)


def _bytes(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
