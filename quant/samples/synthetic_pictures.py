"""Seeded pictures with the statistics of photos: overlapping shapes of every size, over a texture."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from quantscope.quant.analysis.entries import entry_points
from quantscope.quant.samples.sample import Sample
from quantscope.quant.samples.shapes import picture_axes
from quantscope.schema.dtypes import Array, DType
from quantscope.schema.model import Model

_MEAN, _SPREAD = 0.45, 0.24  # of photos, on a scale from 0 to 1
_FALL = 1.2  # A photo's amplitudes fall with about this power of the frequency.
_SHARED, _OWN = 0.92, 0.4  # The three colours rise and fall mostly together.
_SHAPES = 40
_FREE_SIDE, _LEAST_SIDE = 224, 16
_PIXELS, _FEWEST, _MOST = 2**19, 4, 32


@dataclass(frozen=True)
class SyntheticPictures:
    height: int
    width: int
    channels_first: bool
    count: int
    bounds: tuple[float, float] = (0, 1)  # of black and white

    description = "synthetic pictures"
    is_synthetic = True
    is_labelled = is_stream = False
    notes = warnings = ()

    @staticmethod
    def for_model(model: Model, most: int) -> "SyntheticPictures | None":
        """None unless all that it takes is one picture in colour. A grey one may well be a spectrogram."""
        ports = [port for entry in entry_points(model) for port in entry.inputs]
        if (
            len(ports) != 1
            or ports[0].dtype is not DType.FLOAT32
            or len(shape := ports[0].shape_signature) != 4
        ):
            return None
        axes = picture_axes(shape)
        if not axes or axes[2] is None or shape[axes[2]] != 3:
            return None
        height, width = (shape[n] if shape[n] > 0 else _FREE_SIDE for n in axes[:2])
        count = min(most, _MOST, max(_FEWEST, _PIXELS // (height * width)))
        return (
            SyntheticPictures(height, width, axes[2] == 1, count)
            if min(height, width) >= _LEAST_SIDE
            else None
        )

    @property
    def loops(self) -> dict[int, tuple[tuple[int, int], ...]]:
        return {}

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Sample]:
        return (self._sample(self._picture(number)) for number in range(len(self)))

    def typical(self) -> Sample:
        """One with just the usual brightness and contrast."""
        picture = self._picture(0)
        return self._sample(_MEAN + _SPREAD * (picture - picture.mean(axis=(0, 1))) / picture.std())

    def _sample(self, picture: Array) -> Sample:
        low, high = self.bounds
        values = (low + (high - low) * picture.clip(0, 1)).astype(np.float32)
        return Sample(
            0, ((np.moveaxis(values, 2, 0) if self.channels_first else values)[None].copy(),), None, ""
        )

    def _picture(self, number: int) -> Array:
        random, height, width = np.random.default_rng(number), self.height, self.width
        frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)).clip(
            1 / max(height, width)
        )
        noise = np.fft.rfft2(random.standard_normal((4, height, width), np.float32))
        texture = np.moveaxis(np.fft.irfft2(noise / frequency**_FALL, (height, width)), 0, 2)
        shapes, (y, x) = np.zeros_like(texture), np.ogrid[:height, :width]
        for radius in np.sort(
            max(height, width) * np.exp(random.uniform(np.log(0.02), np.log(0.5), _SHAPES))
        )[::-1]:
            top, left, stretch = (
                random.uniform(0, height),
                random.uniform(0, width),
                np.exp(random.normal(0, 0.5)),
            )
            shapes[((y - top) * stretch) ** 2 + ((x - left) / stretch) ** 2 < radius**2] = random.normal(
                size=4
            )
        both = _SPREAD * (0.6 * texture / texture.std() + 0.8 * shapes)
        return np.asarray(_MEAN + _SHARED * both[..., :1] + _OWN * both[..., 1:])
