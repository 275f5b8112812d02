"""Samples as sound files, on the scale of 16-bit audio whatever their own depth."""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.samples.folders import CLIP_SUFFIXES
from quantscope.quant.samples.readers.reader import Opened, Reader, Row, Source
from quantscope.quant.samples.request import DataError, Remarks
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.shapes import with_batch_of_one
from quantscope.quant.samples.storage import File, Folder
from quantscope.schema.dtypes import Array

FULL_SCALE = 32768.0
_UNKNOWN_LENGTH = 2**63 - 1
USUAL_RATE = 16000
_RATE_TOLERANCE = 0.03  # YAMNet takes 15,600 values of a second's 16,000
_RESAMPLER_REACH = 0.1  # seconds beyond the last value that still bear on it


class _Header(NamedTuple):
    channels: int
    rate: int
    frames: int

    def length_at(self, rate: int) -> int:
        return max(1, round(self.frames * rate / self.rate))


@contextmanager
def _sound(file: File) -> Iterator[Any]:
    import soundfile

    try:
        # Given a Python stream, libsndfile would read through callbacks, which swallow Ctrl-C.
        with file.open(seeking=True) as stream, soundfile.SoundFile(os.dup(stream.fileno())) as sound:
            if not sound.frames:
                raise DataError(f"The clip {file} is empty. Replace or remove it.")
            if sound.frames == _UNKNOWN_LENGTH:
                raise DataError(
                    f"The clip {file} does not state its length, as when it is cut short or written to a "
                    "pipe. Save it again."
                )
            yield sound
    except (OSError, soundfile.LibsndfileError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.error_string.rstrip(".")
        raise DataError(f"Cannot read the clip {file}: {cause}. Replace or remove it.") from error


def _header(file: File) -> _Header:
    with _sound(file) as sound:
        return _Header(sound.channels, sound.samplerate, sound.frames)


@dataclass(frozen=True, slots=True)
class ClipFiles:
    folder: Folder
    files: dict[str, int]  # the samples that each gives
    shape: tuple[int, ...]
    length: int  # -1 takes each clip whole
    channels: int
    rate: int
    whole: bool  # the input takes integers

    @property
    def count(self) -> int:
        return sum(self.files.values())

    def __iter__(self) -> Iterator[Row]:
        for name, count in self.files.items():
            frames = np.split(self._values(self.folder.file(name), count * self.length), count)
            for number, values in enumerate(frames):
                yield [values.reshape(self.shape)], name if count == 1 else f"{name}[{number}]"

    def _values(self, file: File, length: int) -> Array:
        with _sound(file) as sound:
            rate = sound.samplerate
            needed = int((length / self.rate + _RESAMPLER_REACH) * rate) + 1 if length > 0 else -1
            values: Array = sound.read(needed, "float32", always_2d=True) * np.float32(FULL_SCALE)
        if values.shape[1] != self.channels:
            values = values.mean(axis=1, keepdims=True).repeat(self.channels, axis=1)
        if rate != self.rate:
            import soxr

            values = soxr.resample(values, rate, self.rate)
        if length > 0:
            values = np.pad(values[:length], ((0, max(0, length - len(values))), (0, 0)))
        return np.rint(values).clip(-FULL_SCALE, FULL_SCALE - 1) if self.whole else values


def _open(source: Source) -> Opened:
    port, request, remarks = source.only_input("Clips"), source.request, source.remarks
    shape = with_batch_of_one(port.shape_signature)
    length, *rest = [n for n in shape if n != 1] or [1]
    headers = [_header(source.folder.file(name)) for name in source.names]
    if rest not in ([], [2]):
        raise DataError(
            f'The shape does not fit: input "{text.elided(port.name)}" takes {port.shape_text}, but a '
            f"clip is a waveform of {headers[0].frames}×{headers[0].channels}. "
            "Compute the model's features and save them as .npy."
        )
    described = source.described[port]
    stated = described.sample_rate if described else 0
    rate, channels = _common_rate(headers, stated, source), rest[0] if rest else 1
    if any(header.channels > channels for header in headers):
        remarks.notes.append("The channels of each clip are averaged.")
    lengths = [header.length_at(rate) for header in headers]
    counts = [1] * len(lengths)
    if length > 0 and request.is_stream:
        counts = [-(-found // length) for found in lengths]
        remarks.notes.append(f"Each clip is cut into frames of {length:,} values; silence pads its last.")
    elif length > 0 and (stated or not _doubt_rate(lengths, length, rate, remarks)):
        if cut := sum(found > length for found in lengths):
            remarks.warnings.append(
                f"Only the first {length:,} values ({length / rate:.3g} s at {rate:,} Hz) of "
                f"{text.counted(cut, 'longer clip')} are used. Check that the model expects that rate."
            )
        if padded := sum(found < length for found in lengths):
            remarks.notes.append(f"Silence pads {text.counted(padded, 'shorter clip')} to {length:,} values.")
    whole = port.dtype.name.startswith("INT") and not port.scale
    scaling = Scaling.of(port, request.mean, request.std or (1.0 if whole else FULL_SCALE,))
    files = dict(zip(source.names, counts, strict=True))
    rows = ClipFiles(source.folder, files, shape, length, channels, rate, whole)
    return Opened(rows, scalings=(scaling,), files=files, streams=tuple(counts))


def _common_rate(headers: list[_Header], stated: int, source: Source) -> int:
    rates = sorted({header.rate for header in headers})
    listed = " and ".join(f"{found:,}" for found in rates)
    if not stated and len(rates) > 1:
        raise DataError(
            f"The clips in {source.folder} are at {listed} Hz, and the model states no sample rate. "
            "Convert them to the rate it was trained on."
        )
    if stated and rates != [stated]:
        source.remarks.notes.append(f"Clips at {listed} Hz are resampled to the model's {stated:,} Hz.")
    return stated or rates[0]


def _doubt_rate(lengths: list[int], length: int, rate: int, remarks: Remarks) -> bool:
    """Whether the clips would just fill the input at another rate. Data sets have a few that end early."""
    for other in sorted({2 * rate, rate // 2, USUAL_RATE} - {rate}):
        shares = [found * other / rate / length for found in (max(lengths), statistics.median(lengths))]
        if all(abs(share - 1) <= _RATE_TOLERANCE for share in shares):
            fate = "the rest is silence" if other > rate else "the rest is cut off"
            remarks.doubt(
                "sample-rate",
                f"The clips are at {rate:,} Hz and have {max(lengths):,} values, but the input takes "
                f"{length:,}, so {fate}. They would fill it at {other:,} Hz. If the model was trained at "
                "that rate, convert them.",
            )
            return True
    return False


READER = Reader(CLIP_SUFFIXES, _open)
