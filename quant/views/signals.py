"""Pictures with an amplified difference, waveforms with spectrograms, and a stream's error over time."""

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.metrics.metric import Batch
from quantscope.quant.metrics.signal import Signal
from quantscope.quant.numerics.error import decibels
from quantscope.quant.samples.readers.clips import USUAL_RATE
from quantscope.quant.views.parts import Chart, Pane, Part, Pictures, Saveable, Series, View
from quantscope.quant.views.pixels import as_picture, heat_map
from quantscope.quant.views.viewer import Note, Scene, Shown, Survey, Viewer, overall
from quantscope.schema.dtypes import Array

_WINDOW, _MOST_WINDOWS, _SPECTROGRAM_DB = 256, 1000, 70
_EXACT_DB = 100  # where an exact sample is plotted
_NAMES = ("Original", "Quantized", "Difference")


class SignalViewer(Viewer[Signal]):
    def _ratio(self, before: Array, after: Array) -> float:
        """PSNR for a picture, and otherwise the signal-to-noise ratio."""
        ours = np.nan_to_num(before.astype(np.float64))
        signal = self.metric.peak**2 * ours.size if self.metric.pixels else float(np.sum(ours**2))
        return decibels(signal, float(np.sum((after - ours) ** 2)))

    @property
    def _figure(self) -> str:
        return "PSNR" if self.metric.pixels else "SNR"

    def note(self, before: Batch, after: Batch, change: float) -> Note:
        ratio = self._ratio(before[0], after[0])
        return Note(text.decibels(ratio), change > 1 - self.metric.good, value=ratio)

    def badness(self, note: Note, change: float) -> float:
        return -note.value  # the figure that the browser shows

    def of_sample(self, scene: Scene) -> View:
        shown = scene.shown
        ours, theirs = (side[0] for side in shown.pair)
        said = f"{self._figure} {text.decibels(self._ratio(ours, theirs))}."
        over_time: tuple[Part, ...] = (self._over_time(shown),) if len(shown.before[0]) > 1 else ()
        if pixels := self.metric.pixels:
            pictures = self._pictures(pixels.of(ours)[0], pixels.of(theirs)[0])
            files = tuple(
                Saveable(name, pane.picture) for name, pane in zip(_NAMES, pictures.panes, strict=True)
            )
            return View(said, ((pictures,), over_time) if over_time else ((pictures,),), files=files)
        ours, theirs = (np.nan_to_num(side[0].astype(np.float64)) for side in (shown.before, shown.after))
        dims = [length for length in ours.shape[1:] if length > 1]
        if ours.min(initial=0) < 0 and (len(dims) == 1 or min(dims, default=0) == 2):
            return _sound(said, _mono(ours), _mono(theirs), shown.stored.sample_rate, over_time)
        spectra = [side.reshape(-1, dims[-1] if dims else 1) for side in (ours, theirs)]
        if len(spectra[0]) == 1:
            return View(said, ((_curves("Place", np.arange(ours.size), ours.ravel(), theirs.ravel()),),))
        low, high = float(ours.min()), float(ours.max())
        gain = _gain(error := np.abs(spectra[1] - spectra[0]), high - low)
        maps = _heat_maps([*spectra, gain * error + low], low, high, gain)
        files = tuple(Saveable(name, pane.picture) for name, pane in zip(_NAMES, maps.panes, strict=True))
        return View(said, ((maps,), over_time) if over_time else ((maps,),), files=files)

    def of_all(self, scene: Scene, survey: Survey) -> View:
        shown, x = scene.shown, survey.positions
        y = np.array([note.value for note in survey.notes]).clip(-_EXACT_DB, _EXACT_DB)
        own = x == shown.surveyed_position
        is_stream = scene.stored.all.is_stream
        series, title = (Series("after", x, y),), "Frame" if is_stream else "Sample"
        chart = Chart(title, f"{self._figure} (dB)", series, not is_stream, None, (x[own], y[own]), x)
        return View(overall(survey), ((chart,),))

    def _pictures(self, ours: Array, theirs: Array) -> Pictures:
        ours, theirs, peak = (
            np.nan_to_num(ours.astype(np.float64)),
            theirs.astype(np.float64),
            self.metric.peak,
        )
        low = -1.0 if peak == 2 else 0.0
        is_nominal = peak in (1, 2, 255) and low - peak / 2 < ours.min() and ours.max() < low + 1.5 * peak
        low, high = (low, low + peak) if is_nominal else (ours.min(), ours.max())
        error = np.nan_to_num(np.abs(theirs - ours)).max(axis=2)
        gain = _gain(error, high - low)
        panes = (
            Pane("Original", as_picture(ours, low, high)),
            Pane("Quantized", as_picture(theirs, low, high)),
            Pane(f"Difference × {gain}", heat_map(gain * error, 0, high - low)),
        )
        return Pictures(panes, can_wipe=True)

    def _over_time(self, shown: Shown) -> Chart:
        ratios = np.array(list(map(self._ratio, shown.before[0], shown.after[0]))).clip(-_EXACT_DB, _EXACT_DB)
        frames, own = np.arange(len(ratios)), [shown.frame]
        positions = frames + shown.position - shown.frame if shown.is_surveyed else None
        series = (Series("after", frames, ratios),)
        return Chart(
            "Frame", f"{self._figure} (dB)", series, marked=(frames[own], ratios[own]), positions=positions
        )


def _gain(error: Array, span: float) -> int:
    """The power of two that brings nearly the largest errors up to the span of the values."""
    return int(2 ** np.floor(np.log2(np.clip(span / (np.quantile(error, 0.999) or np.inf), 1, 1024))))


def _mono(frames: Array) -> Array:
    """The frames one after another. Of two channels, the first."""
    stereo = [axis for axis in range(1, frames.ndim) if frames.shape[axis] == 2]
    return (frames.take(0, stereo[0]) if stereo else frames).ravel()


def _curves(x_title: str, x: Array, ours: Array, theirs: Array) -> Chart:
    series = (
        Series("before", x, ours, "original"),
        Series("after", x, theirs, "quantized"),
        Series("lost", x, theirs - ours, "difference"),
    )
    return Chart(x_title, "Value", series)


def _sound(said: str, ours: Array, theirs: Array, rate: int | None, beside: tuple[Part, ...]) -> View:
    sounds = ours, theirs, theirs - ours
    wave = _curves("Seconds" if rate else "Place", np.arange(len(ours)) / (rate or 1), ours, theirs)
    # One gain for all three, so that the difference is as loud as it really is.
    loudest = max(1.0, *(float(np.abs(sound).max()) for sound in sounds))
    files = tuple(
        Saveable(name, sound / loudest, rate or USUAL_RATE)
        for name, sound in zip(_NAMES, sounds, strict=True)
    )
    if len(ours) < 4 * _WINDOW:
        return View(said, ((wave, *beside),), files=files)
    spectra = list(map(_spectrogram, sounds))
    top = float(spectra[0].max())
    return View(said, ((wave, *beside), (_heat_maps(spectra, top - _SPECTROGRAM_DB, top),)), files=files)


def _spectrogram(sound: Array) -> Array:
    """Windows × frequencies, in decibels."""
    hop = max(_WINDOW // 4, len(sound) // _MOST_WINDOWS)
    windows = np.lib.stride_tricks.sliding_window_view(sound, _WINDOW)[::hop] * np.hanning(_WINDOW)
    return np.asarray(20 * np.log10(np.abs(np.fft.rfft(windows)) + 1e-12))


def _heat_maps(spectra: list[Array], low: float, high: float, gain: int = 1) -> Pictures:
    """Time runs to the right, and frequency upwards. All share one scale of colours."""
    names = _NAMES if gain == 1 else (*_NAMES[:2], f"Difference × {gain}")
    panes = (
        Pane(name, heat_map(values.T[::-1], low, high)) for name, values in zip(names, spectra, strict=True)
    )
    return Pictures(tuple(panes), can_wipe=True, is_stretched=True)
