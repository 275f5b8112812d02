"""Numbers as uint8 RGB."""

import numpy as np

from quantscope.quant.views.parts import Colour
from quantscope.schema.dtypes import Array

# Okabe and Ito's set, and then darker and lighter forms of it.
_HUES = np.array(
    [
        (230, 159, 0),
        (86, 180, 233),
        (0, 158, 115),
        (240, 228, 66),
        (0, 114, 178),
        (213, 94, 0),
        (204, 121, 167),
    ]
)
_CLASS_COLOURS = np.concatenate([_HUES, _HUES * 0.55, _HUES * 0.45 + 140]).astype(np.uint8)
# It gets lighter all the way, so that it reads without colour too.
_RAMP = np.array([(0, 0, 8), (60, 20, 110), (170, 50, 110), (245, 130, 60), (252, 250, 190)])
CHANGED: Colour = (255, 64, 160)


def class_colours(ranks: Array) -> Array:
    return np.asarray(_CLASS_COLOURS[ranks % len(_CLASS_COLOURS)])


def dimmed(picture: Array) -> Array:
    """Grey and dark, so that marks stand out on it."""
    return np.repeat((picture.mean(axis=2, keepdims=True) * 0.55).astype(np.uint8), 3, axis=2)


def fractions(values: Array, low: float, high: float) -> Array:
    return np.asarray(np.nan_to_num((values.astype(np.float64) - low) / ((high - low) or 1)).clip(0, 1))


def as_picture(pixels: Array, low: float, high: float) -> Array:
    """From height × width × channels. Fewer than three channels are shown as the first, in grey."""
    colours = pixels[..., :3] if pixels.shape[2] >= 3 else np.repeat(pixels[..., :1], 3, axis=2)
    return np.asarray(np.rint(255 * fractions(colours, low, high)), np.uint8, order="C")


def heat_map(values: Array, low: float, high: float) -> Array:
    steps, stops = fractions(values, low, high), np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(steps, stops, channel) for channel in _RAMP.T], axis=-1).astype(np.uint8)


def resized(values: Array, height: int, width: int) -> Array:
    """By the nearest pixel, so that class ids stay ids."""
    rows, columns = (
        np.arange(new) * old // new for old, new in zip(values.shape, (height, width), strict=False)
    )
    return np.asarray(values[rows[:, None], columns])
