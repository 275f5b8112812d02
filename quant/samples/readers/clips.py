"""Samples as WAV files, on the scale of 16-bit audio whatever their own depth."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantscope.quant.base import text
from quantscope.quant.samples.folders import CLIP_SUFFIXES
from quantscope.quant.samples.readers.reader import Opened, Reader, Source
from quantscope.quant.samples.request import DataError
from quantscope.quant.samples.scaling import Scaling
from quantscope.quant.samples.shapes import with_batch_of_one
from quantscope.schema.dtypes import Array

FULL_SCALE = 32768.0
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE


class _Header(NamedTuple):
    is_float: bool
    channels: int
    rate: int
    width: int  # bytes for one value
    start: int
    frames: int


def _header(path: Path) -> _Header:
    """The `wave` module reads neither float nor extensible files, and editors write both."""
    chunks: dict[bytes, tuple[int, int]] = {}
    try:
        with path.open("rb") as stream:
            size = path.stat().st_size
            if struct.unpack("<4s4x4s", stream.read(12)) != (b"RIFF", b"WAVE"):
                raise ValueError("it is not a WAV file")
            while b"data" not in chunks:
                name, length = struct.unpack("<4sI", stream.read(8))
                chunks[name] = (stream.tell(), min(length, size - stream.tell()))
                stream.seek(length + length % 2, 1)
            stream.seek(chunks[b"fmt "][0])
            code, channels, rate, bits, inner = struct.unpack("<HHI6xH8xH", stream.read(26).ljust(26))
        code = inner if code == _EXTENSIBLE else code
        if bits not in {_PCM: (8, 16, 24, 32), _FLOAT: (32, 64)}.get(code, ()) or not channels or not rate:
            raise ValueError("it is compressed")
        start, length = chunks[b"data"]
        if not (frames := length // (channels * bits // 8)):
            raise ValueError("it is empty")
    except (OSError, ValueError, KeyError, struct.error) as error:
        cause = "it is truncated" if isinstance(error, KeyError | struct.error) else error
        raise DataError(
            f"Cannot read the clip {text.plain(str(path))}: {cause}. Save it as PCM WAV."
        ) from error
    return _Header(code == _FLOAT, channels, rate, bits // 8, start, frames)


def _values(path: Path, header: _Header, frames: int) -> Array:
    raw = np.fromfile(path, np.uint8, frames * header.channels * header.width, offset=header.start)
    values: Array
    if header.is_float:
        values = raw.view(f"<f{header.width}") * FULL_SCALE
    elif header.width == 1:
        values = (raw - 128.0) * 256
    else:
        padded = np.zeros((len(raw) // header.width, 4), np.uint8)
        padded[:, 4 - header.width :] = raw.reshape(-1, header.width)
        values = padded.view("<i4") / 65536
    return values.reshape(-1, header.channels)


@dataclass(frozen=True, slots=True)
class ClipFiles:
    folder: Path
    names: tuple[str, ...]
    shape: tuple[int, ...]
    length: int  # -1 takes each clip whole
    channels: int
    rate: int
    whole: bool  # the input takes integers

    @property
    def count(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[list[Array], str]]:
        return (([self._clip(self.folder / name)], name) for name in self.names)

    def _clip(self, path: Path) -> Array:
        header = _header(path)
        needed = -(-self.length * header.rate // self.rate) if self.length > 0 else header.frames
        values = _values(path, header, min(header.frames, needed))
        if header.channels != self.channels:
            values = values.mean(axis=1, keepdims=True).repeat(self.channels, axis=1)
        if header.rate != self.rate:
            frames = max(1, round(len(values) * self.rate / header.rate))
            values = np.fft.irfft(np.fft.rfft(values, axis=0), frames, axis=0) * (frames / len(values))
        if self.length > 0:
            values = np.pad(values[: self.length], ((0, max(0, self.length - len(values))), (0, 0)))
        if self.whole:
            values = np.rint(values).clip(-FULL_SCALE, FULL_SCALE - 1)
        return values.reshape(self.shape)


def _open(source: Source) -> Opened:
    folder, names, entry, described, request, remarks = source
    port, rate = entry.inputs[0], described.sample_rate if described else 0
    shape = with_batch_of_one(port.shape_signature)
    length, *rest = [n for n in shape if n != 1] or [1]
    headers = [_header(folder / name) for name in names]
    if rest not in ([], [2]):
        raise DataError(
            f'The shape does not fit: input "{text.elided(port.name)}" takes {port.shape_text}, but a '
            f"clip is a waveform of {headers[0].frames}×{headers[0].channels}. "
            "Compute the model's features and save them as .npy."
        )
    rates = sorted({header.rate for header in headers})
    listed = " and ".join(f"{found:,}" for found in rates)
    if not rate and len(rates) > 1:
        raise DataError(
            f"The clips in {folder} are at {listed} Hz, and the model states no sample rate. "
            "Convert them to the rate it was trained on."
        )
    if rate and rates != [rate]:
        remarks.notes.append(f"Clips at {listed} Hz are resampled to the model's {rate:,} Hz.")
    rate, channels = rate or rates[0], rest[0] if rest else 1
    if any(header.channels > channels for header in headers):
        remarks.notes.append("The channels of each clip are averaged.")
    lengths = [round(header.frames * rate / header.rate) for header in headers] if length > 0 else []
    if cut := sum(found > length for found in lengths):
        remarks.warnings.append(
            f"Only the first {length:,} values ({length / rate:.3g} s at {rate:,} Hz) of "
            f"{text.counted(cut, 'longer clip')} are used. Check that the model expects that rate."
        )
    if padded := sum(found < length for found in lengths):
        remarks.notes.append(f"Silence pads {text.counted(padded, 'shorter clip')} to {length:,} values.")
    whole = port.dtype.name.startswith("INT") and not port.scale
    scaling = Scaling.of(port, request.mean, request.std or (1.0 if whole else FULL_SCALE,))
    return Opened(ClipFiles(folder, names, shape, length, channels, rate, whole), scalings=(scaling,))


READER = Reader(CLIP_SUFFIXES, _open, is_media=True)
